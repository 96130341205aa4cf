"""What a project says of contributions that a model wrote. Its sentences are matched, not understood."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prefect_evo.conventions.files import CONTRIBUTING, FOR_AGENTS, PROSE, TEMPLATE, Files
from prefect_evo.repo.git import Repo
from prefect_evo.text import one_line


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})", re.IGNORECASE)


_POLICY = rf"(no|gen|generative)?[-_]?(ai|llm)[-_](\w+[-_])?(policy|covenant|contributions?){PROSE}"
_ON_OTHER_MATTERS = (FOR_AGENTS, rf"(ai|ai[-_]usage|howtoai|code[-_]of[-_]conduct|readme){PROSE}")
_LONGEST_SENTENCE, _LONGEST_QUOTE = 700, 300

_AI = r"((gen)?AI|A\.I|LLMs?|artificial intelligence|(large )?language models?|chatgpt|copilot)\b"
_OF_A_PROGRAM = "(call|api|key|provider|client)"
_WRITTEN = "generated|assisted|written|authored|created|produced|made"
_BY_A_MODEL = _any_of(
    rf"{_AI}\)?[ -]({_WRITTEN}|tool|contribut|code\b|coding|output|assist|usage|use\b|powered|based)",
    rf"({_WRITTEN}|help|assistance|output|arise)\b[^.]{{0,40}}\b(by|with|using|from|of) [^.]{{0,30}}{_AI}",
    rf"(us(e|ed|ing|age)( of)?|no) ((an?|any|and|all|generative|github) )*{_AI}(?! {_OF_A_PROGRAM})",
    rf"{_AI} [\w ]{{0,20}}be used",
    r"vibe.cod",
)
_AUTOMATED = _any_of(
    r"(automated|automatically generated|bot.generated) (pull.requests?|PRs?|contributions?|submissions?)\b",
    r"(fully.automated|autonomous|unsupervised) (AI |LLM |coding )?(tool|agent|bot)|automated agent",
    rf"({_WRITTEN}|opened|submitted) (by|with|using) (an )?automated",
    r"(purely|fully) agentic|(pull requests?|PRs?) (autonomously|automatically)",
)
_CONTRIBUTION = _any_of(r"contribut|(pull|merge).requests?|[PM]Rs?\b|patch")
_WORK = _any_of(_CONTRIBUTION.pattern, r"code\b|submi|project|repositor|content")
_NOT = r"(\w+n't|not|cannot|never|no longer)( \w+){0,2}?"
_REFUSES = _any_of(
    rf"{_NOT} (accept|allow|permit|welcome|tolerate|authori[sz]ed|merge|submit|contribute|send|open\b)",
    r"not be considered|you have not used",
    r"(don't|do not|(must|may|shall|should) not|cannot|never)( \w+)? (use|inc[lo]|contain|generate|written)",
    r"(PR|request|contribution) does not contain|refrain from|forbid|prohibit|banned|unacceptable|unwelcome",
    r"(will be|are|is|will)( \w+ly)? (close|reject|refuse|decline)|we (reject|refuse|ban)\b",
    rf"no {_AI}.{{0,30}}(for|allowed|accepted|permitted|policy|contributions)",
)
_CONDITION = _any_of(
    r"unless|until|\w*disclos|reserve the right|may be|unsure|uncertain\b|doubt",
    r"without (?!further|review\.|warning|exception|notice|discussion|comment|recourse|appeal)",
    r"understand|understood|explain|unreviewed|untested|unverified|unchecked|blindly|raw\b|slop|spam|low.|bulk",
    r"(that|which|if|where|when) (?!you have not used)(\w+ ){0,3}(\w*not|\w+n't|no|little|fails?)\b",
    r"with (no|little)\b",
)
_IN_PART = _any_of(
    r"(entirely|fully|purely|solely|wholly|primarily|largely|substantial\w*)\b(?! or (in )?part)"
)
_OTHER_THAN_CODE = _any_of(
    r"descriptions?|comments?|co-?author|messages?|translat|grammar|report|text\b|speak|communicat",
    r"train|art(work)?\b|images?|assets?|documentation|sign|reviews|review (tool|respon)|code review",
)
_CODE = _any_of(r"code\b(?! (review|of conduct))|patch|(other|all|any) contributions")
_SOME_ISSUES = _any_of(r"first.issue|easy|beginner")
_WELCOMES = _any_of(
    r"(is|are)( \w+ly)? (welcome|allowed|permitted|fine|okay|acceptable|encouraged)",
    r"(may|free to|welcome to) use|we (welcome|allow|accept)|accepts",
)
_RULE = _any_of(r"disclos|understand|responsib|accountab|human|must|state\b|mention|discourag|identif|policy")
_MARKUP = re.compile(
    r"^```(?s:.*?)^```|^.*\|.*\|.*$|\]\([^)\s]*\)|https?://\S+|<!--+|--+>|^[ \t]*>+|^[=~^-]{3,}$|\b_+|_+\b"
    r"|\[![A-Z]+\]",
    re.MULTILINE,
)
_BETWEEN_BLOCKS = re.compile(r"\n[ \t]*\n|\n(?=[ \t]*(?:[-*+]|\d+\.) )|^#+ (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Policy:
    bans: bool
    """Whether it refuses what a model wrote, or automated pull requests. If not, it has a rule for them."""
    file: str
    quote: str


def ai_policy(repo: Repo, commit: str) -> Policy | None:
    """A ban in the project's files, or else a rule."""
    files, found = Files(repo, commit), list[Policy]()
    elsewhere = files.named(*_ON_OTHER_MATTERS)
    for path, text in files.texts(_POLICY, CONTRIBUTING, TEMPLATE, *_ON_OTHER_MATTERS).items():
        on_topic = _CONTRIBUTION if path in elsewhere else _WORK
        sentences = [one for one in _sentences(text) if _BY_A_MODEL.search(one) or _AUTOMATED.search(one)]
        is_welcome = any(map(_welcomes, sentences))
        for sentence in filter(on_topic.search, sentences):
            bans = _refuses(sentence) and (bool(_AUTOMATED.search(sentence)) or not is_welcome)
            if bans or _RULE.search(sentence) or _REFUSES.search(sentence):
                found.append(Policy(bans, path, one_line(sentence, _LONGEST_QUOTE)))
    return max(found, key=_weight, default=None)


def _weight(policy: Policy) -> tuple[bool, bool, bool]:
    is_whole_sentence = policy.quote.endswith((".", "!", "…"))
    is_demand = not policy.bans and bool(re.search(r"disclos|\bmust\b", policy.quote))
    return policy.bans, is_whole_sentence, is_demand


def _refuses(sentence: str) -> bool:
    """Whether it refuses code outright, and not only on a condition or of a kind."""
    if not _REFUSES.search(sentence) or _CONDITION.search(sentence) or _SOME_ISSUES.search(sentence):
        return False
    if _IN_PART.search(sentence) and not _AUTOMATED.search(sentence):
        return False
    return _is_about_code(sentence)


def _welcomes(sentence: str) -> bool:
    return bool(_WELCOMES.search(sentence)) and _is_about_code(sentence) and not _REFUSES.search(sentence)


def _is_about_code(sentence: str) -> bool:
    return bool(_CODE.search(sentence) or not _OTHER_THAN_CODE.search(sentence))


def _sentences(text: str) -> Iterator[str]:
    """Without markup. A list's items follow the words that introduce them, if those refuse something."""
    lead_in = ""
    for block in _BETWEEN_BLOCKS.split(_MARKUP.sub("", text)):
        if not (block and block.strip()):
            continue
        item = re.match(r"\s*([-*+]|\d+\.) +(\[.\] )?", block)
        prose = block.removeprefix(item[0]) if item else block
        words = re.sub(r'[*`"“”\[\]]', "", prose).replace("\u2019", "'").split()
        sentences = re.split(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?]) ", " ".join(words))
        if item:
            sentences[0] = f"{lead_in} {sentences[0]}".strip()
        else:
            introduces = _REFUSES.search(sentences[-1]) and not sentences[-1].endswith(".")
            lead_in = sentences[-1] if introduces else ""
        yield from (sentence[:_LONGEST_SENTENCE] for sentence in sentences)
