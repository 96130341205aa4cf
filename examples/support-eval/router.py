"""Routes a ticket by the most similar of some solved ones.

It stands where a prompt and a model would, so that the example needs no key. Like a model, it does better
and costs more when it is shown more examples and more of the ticket.
"""

EXAMPLES = 8  # pevo-tune: 4..64 log
WORDS_READ = 12  # pevo-tune: 2..16


def route(ticket: str, solved: list[tuple[str, str]]) -> tuple[str, int]:
    """The team, and how many words a model would have been paid to read."""
    words = set(ticket.split()[:WORDS_READ])
    shown = [(set(text.split()[:WORDS_READ]), team) for text, team in solved[:EXAMPLES]]
    _, team = max(shown, key=lambda example: len(words & example[0]))
    return team, WORDS_READ * (EXAMPLES + 1)
