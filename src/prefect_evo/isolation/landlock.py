"""Isolating with Landlock, which needs no namespace. So it works in containers and on stock Ubuntu."""

import os
from _struct import pack

from .files import ancestors_of, is_within, parent_of
from .kernel import O_PATH, call, give_up_privileges
from .policy import Policy

_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446
_WRITE_FILE, _READ_FILE, _TRUNCATE, _CONNECT = 1 << 1, 1 << 2, 1 << 14, 1 << 16
_CHANGE_FOLDER = 0b11_1111_1111 << 4
"""Removing, making and moving each kind of entry."""
_SIGNALS = 1 << 1
_KNOWS_TRUNCATE, _KNOWS_SIGNALS, _KNOWS_CONNECT = 3, 6, 9
"""The versions of Landlock that came with Linux 6.2, 6.12 and 7.1."""


def enter(policy: Policy) -> None:
    version = _version()
    if version < _KNOWS_TRUNCATE:
        raise OSError("it needs Linux 6.2 or later, with Landlock turned on")
    writing = _WRITE_FILE | _TRUNCATE | _CHANGE_FOLDER
    reading = _READ_FILE | (_CONNECT if version >= _KNOWS_CONNECT else 0)
    rules = _new_rules(writing | reading, version)
    rights = dict.fromkeys(_granted(policy.writes), writing)
    in_dev = [path for path in (*policy.writes, *policy.reads) if is_within(path, "/dev")]
    for path in _granted({"/dev": True, **{one: policy.may_write(one) for one in in_dev}}):
        rights[path] = rights.get(path, 0) | _WRITE_FILE | _TRUNCATE
    for path in _granted({one: allowed for one, allowed in policy.reads.items() if _can_hide(one, policy)}):
        rights[path] = rights.get(path, 0) | reading
    for path, granted in rights.items():
        _allow(rules, path, granted)
    for stream in range(3):  # A command may open /dev/stdout, which can be a file of ours.
        _add(rules, stream, _READ_FILE | _WRITE_FILE | _TRUNCATE)
    _restrict(rules)


def keep_signals_inside() -> None:
    """Where the kernel can, let a command signal only the processes that it has started."""
    version = _version()
    if version >= _KNOWS_SIGNALS:
        _restrict(_new_rules(0, version))


def _version() -> int:
    try:
        return call("syscall", _CREATE, None, 0, 1)
    except OSError:
        return 0


def _new_rules(rights: int, version: int) -> int:
    handled = pack("QQQ", rights, 0, _SIGNALS if version >= _KNOWS_SIGNALS else 0)
    return call("syscall", _CREATE, handled, len(handled), 0)


def _restrict(rules: int) -> None:
    give_up_privileges()
    call("syscall", _RESTRICT, rules, 0)
    os.close(rules)


def _granted(rules: "dict[str, bool]") -> "list[str]":
    """Landlock can only allow. So where a folder holds something forbidden, its other entries are allowed.

    So if the checkout or the home lies in /tmp, a command can make no new file directly in /tmp.
    """
    split = {above for path, allowed in rules.items() if not allowed for above in ancestors_of(path)}
    found, waiting = [], [path for path, allowed in rules.items() if allowed]
    while waiting:
        path = waiting.pop()
        if path in split:
            inner = _entries_of(path) or [one for one in split if parent_of(one) == path]
            waiting += [one for one in inner if one not in rules]
        else:
            found.append(path)
    return found


def _entries_of(folder: str) -> "list[str]":
    """A link needs no rule: that of its target counts."""
    try:
        return [entry.path for entry in os.scandir(folder) if not entry.is_symlink()]
    except OSError:  # It may be entered, but not listed.
        return []


def _allow(rules: int, path: str, rights: int) -> None:
    try:
        opened = os.open(path, O_PATH | os.O_NOFOLLOW)
    except OSError:  # It is gone, or was out of reach anyway.
        return
    if rights & _CHANGE_FOLDER and not os.path.isdir(opened):
        rights &= ~_CHANGE_FOLDER
    _add(rules, opened, rights)
    os.close(opened)


def _add(rules: int, opened: int, rights: int) -> None:
    try:
        call("syscall", _ADD_RULE, rules, 1, pack("=Qi", rights, opened), 0)
    except OSError:  # A pipe takes no rule, and needs none.
        pass


def _can_hide(path: str, policy: Policy) -> bool:
    """To hide one socket in /tmp, all files that a command makes there would have to be hidden too."""
    if os.path.isdir(path) or os.path.isfile(path):
        return True
    return not policy.may_write(path) and not is_within(path, "/dev")
