"""Pages of a project's documentation."""

import random

TEXT = "the a request server cache returns each value when file option default is set to and from with client"
WORDS = TEXT.split()


def inputs(seed):
    rng = random.Random(seed)

    def words(count):
        return " ".join(rng.choices(WORDS, k=count))

    def sentence():
        marked = rng.choice(
            [
                f"*{words(2)}*",
                f"**{words(2)}**",
                f"`{words(1)}_{rng.randrange(99)}()`",
                f"[{words(2)}](https://example.com/{words(1)})",
                f"[{words(2)}][guide]",
                f"{words(1)} & {words(1)}",
                words(3),
            ]
        )
        return f"{words(rng.randint(3, 8)).capitalize()} {marked} {words(rng.randint(2, 6))}."

    def block():
        rows = "\n".join(f"| `{words(1)}` | {words(4)} |" for _ in range(3))
        return rng.choice(
            [
                "\n".join(f"- {sentence()}" for _ in range(rng.randint(2, 5))),
                "\n".join(f"{number}. {sentence()}" for number in range(1, 4)),
                f"```python\nif {words(1)} < {rng.randrange(99)}:\n    print('{words(3)}')\n```",
                f"| Name | Meaning |\n|---|---|\n{rows}",
                f"> {sentence()}",
            ]
        )

    def page():
        blocks = [f"# {words(3).title()}"]
        for _ in range(rng.randint(3, 5)):
            paragraph = "\n".join(sentence() for _ in range(rng.randint(2, 5)))
            blocks += [f"## {words(2).capitalize()}", paragraph, block()]
        return "\n\n".join([*blocks, f'[guide]: https://example.com/{rng.randrange(99)} "The guide"\n'])

    return [page() for _ in range(70)]
