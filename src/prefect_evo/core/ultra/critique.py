"""Reading a critic's verdict."""

import contextlib
import json
import re

_APPROVAL = re.compile(r"\W*(verdict\W*)?approved?([\W_]*$|[*_]*\s*[.:!\u2013\u2014-]\s)", re.I)
_OBJECTION = re.compile(r"^\W*(verdict\W*)?(revise|reject)", re.I | re.M)


def approves(answer: str) -> bool:
    """A verdict in JSON, or the word APPROVE as the first or the last line. A mention of it is not enough."""
    with contextlib.suppress(ValueError):
        fields = json.loads(answer[answer.index("{") : answer.rindex("}") + 1].lower())
        for key in ("verdict", "approved", "approve"):
            if key in fields:
                return fields[key] in (True, "approve", "approved")
    lines = answer.strip().splitlines() or [""]
    return any(_APPROVAL.match(line) for line in (lines[0], lines[-1])) and not _OBJECTION.search(answer)
