"""The part of a Makefile, a justfile or package.json that a command runs."""

import re
from collections.abc import Iterable

from prefect_evo.repo.git import Repo

_RULE = r"(?m)^{}(?: [^:\n]*)?:(?!=).*(?:\n[ \t].*)*"
_SCRIPT = r'"{}"\s*:\s*"(?:\\.|[^"\\])*"'
_FORMS = {
    **dict.fromkeys(("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile"), _RULE),
    "package.json": _SCRIPT,
}


def recipes_for(repo: Repo, base: str, targets: Iterable[str]) -> list[str]:
    """The text of each of these targets, as it stands in its file."""
    patterns, found = [re.escape(target) for target in targets], []
    for form, data in zip(_FORMS.values(), repo.read(f"{base}:{name}" for name in _FORMS), strict=True):
        for pattern in patterns:
            found += re.findall(form.format(pattern), data.decode(errors="replace"))
    return found
