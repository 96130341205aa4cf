"""How a project words its commits."""

import re
from collections import Counter
from dataclasses import dataclass

from prefect_evo.conventions.files import CONTRIBUTING, TEMPLATE, Files
from prefect_evo.repo.git import Repo
from prefect_evo.text import one_line

_MOST_READ, _MOST_JUDGED, _MOST_EXAMPLES = 300, 50, 8
_MACHINE = re.compile(r"(?i)\bbot\b|dependabot|renovate|github-actions|pre-commit-ci|<pevo@localhost>")
_OURS = re.compile(r"^\s*Pevo-Experiment: ", re.MULTILINE)
_ROUTINE = re.compile(r'(?i)merge |revert "|(fixup|squash)! |((chore\S*|release|version|bump) )*v?\d+\.\d+')
_TYPES = "feat|fix|perf|refactor|docs?|tests?|chore|build|ci|style|revert"
_FORMS = {
    "perf: ": re.compile(rf"({_TYPES})(\([^)]*\))?!?: +"),
    "PERF: ": re.compile(r"(ENH|BUG|MAINT|MNT|DOC|TST|PERF|API|BLD|CI|DEP|STY|FIX|CLN|REF)(\([^)]*\))?: +"),
    "[Perf] ": re.compile(r"(\[[A-Za-z][A-Za-z /_-]*\] ?)+:? *"),
}
"""Each style's prefix for a gain in speed, and what the prefixes of that style look like."""
_ASKS_FOR_SIGN_OFF = re.compile(r"(?i:signed-off-by|certificate of origin|--signoff)|\bDCO\b")


@dataclass(frozen=True)
class CommitStyle:
    examples: list[str]
    """Recent subjects by people."""
    prefix: str = ""
    starts_small: bool = False
    wants_sign_off: bool = False

    def subject(self, title: str) -> str:
        """A plain title in this style. One that has such a prefix already stays as it is."""
        form = _form_of(self.prefix)
        if form and form == _form_of(title):
            return title
        if self.starts_small and re.match(r"[A-Z][a-z]*(-[a-z]+)*( |$)", title):  # Not a name such as JSON.
            title = title[0].lower() + title[1:]
        return self.prefix + title


def commit_style(repo: Repo, commit: str) -> CommitStyle:
    files, messages = Files(repo, commit), _messages_by_people(repo, commit)
    subjects = [one_line(message.partition("\n")[0]) for message in messages]
    forms = [_form_of(subject) for subject in subjects]
    usual = next((form for form in _FORMS if _is_usual([one == form for one in forms])), "")
    is_enforced = bool(files.named(r"\.commitlintrc.*|commitlint\.config\..*"))
    if is_enforced and not usual:
        usual = "perf: "
    alike = [subject for subject, form in zip(subjects, forms, strict=True) if form == usual]
    texts = [_FORMS[usual].sub("", subject, count=1) for subject in alike] if usual else alike
    starts_small = _is_usual([text[:1].islower() for text in texts if not re.match(r"\S+: ", text)])
    is_signed = _is_usual(["\nSigned-off-by: " in message for message in messages])
    asks = any(map(_ASKS_FOR_SIGN_OFF.search, files.texts(CONTRIBUTING, TEMPLATE).values()))
    return CommitStyle(
        examples=list(dict.fromkeys(subjects))[:_MOST_EXAMPLES],
        prefix=_prefix(usual, alike),
        starts_small=starts_small or is_enforced,
        wants_sign_off=is_signed or asks or bool(files.named(r"dco(\.\w+)?")),
    )


def _messages_by_people(repo: Repo, commit: str) -> list[str]:
    options = "-z", "--no-merges", "--no-show-signature", "--encoding=UTF-8", f"-{_MOST_READ}"
    log = repo.git("log", *options, "--format=%an <%ae>%n%B", "--end-of-options", commit, "--")
    messages = list[str]()
    for entry in log.decode(errors="replace").split("\0"):
        author, _, message = entry.partition("\n")
        is_by_person = not (_MACHINE.search(author) or _OURS.search(message))
        if is_by_person and message.strip() and not _ROUTINE.match(message):
            messages.append(message)
    return messages[:_MOST_JUDGED]


def is_written_by_bots(repo: Repo, commit: str, path: str) -> bool:
    """Whether bots made most of a file's latest commits."""
    options = "-10", "--no-merges", "--no-show-signature", "--format=%an <%ae>"
    authors = repo.text("log", *options, "--end-of-options", commit, "--", f":(literal){path}", check=False)
    return _is_usual([bool(_MACHINE.search(author)) for author in authors.splitlines()])


def _is_usual(votes: list[bool]) -> bool:
    return sum(votes) >= 3 and sum(votes) > len(votes) / 2


def _form_of(subject: str) -> str:
    return next((form for form, pattern in _FORMS.items() if pattern.match(subject)), "")


def _prefix(form: str, subjects: list[str]) -> str:
    """The form's prefix, spelt as these subjects spell theirs."""
    if form == "PERF: " and not any(subject.startswith("PERF") for subject in subjects):
        return "ENH: "
    if form != "[Perf] ":
        return form
    tags = [subject[1:].partition("]")[0] for subject in subjects]
    if own := Counter(tag for tag in tags if re.fullmatch(r"(?i)perf(ormance)?|optimi[sz]\w+", tag)):
        return f"[{own.most_common(1)[0][0]}] "
    if _is_usual([tag.islower() for tag in tags]):
        return form.lower()
    return form.upper() if _is_usual([tag.isupper() for tag in tags]) else form
