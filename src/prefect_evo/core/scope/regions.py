"""EVOLVE-BLOCK markers: in a file that has them, only the lines between them may change."""

_START, _END = b"EVOLVE-BLOCK-START", b"EVOLVE-BLOCK-END"


def open_lines(content: bytes) -> list[bool]:
    """For each line, whether it may change. A block that is never closed opens nothing."""
    lines = content.splitlines()
    if _START not in content or _END not in content:
        return [True] * len(lines)
    allowed = [False] * len(lines)
    start = None
    for number, line in enumerate(lines):
        if _START in line and start is None:
            start = number + 1
        elif _END in line and start is not None:
            allowed[start:number] = [True] * (number - start)
            start = None
    return allowed


def fixed_lines(content: bytes) -> list[bytes]:
    return [line for line, free in zip(content.splitlines(), open_lines(content), strict=True) if not free]
