"""Calls into the C library that Python's `os` lacks.

They go through the core of `ctypes`, since the rest of it takes a tenth of the launcher's time to import.
"""

import _ctypes
import os

O_PATH = 0o10000000
"""Some builds of Python lack it."""
_NO_NEW_PRIVILEGES, _DROP_CAPABILITY, _CAPABILITIES = 38, 24, 41
_HARMLESS_CAPABILITIES = {0, 1, 3, 4, 5, 6, 7, 10, 13, 14, 18, 23, 38}
"""Those that root needs to act as any owner of files, bind ports, lock memory and count events."""


class _Long(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "l"


class _Function(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_USE_ERRNO


class _Program:
    _handle = _ctypes.dlopen(None)  # type: ignore[arg-type]


_functions = {}  # type: dict[str, _Function]


def call(name: str, *arguments: "int | bytes | None") -> int:
    """Raises `OSError` if it fails. Memory that the function writes is given by its `address_of`."""
    if name not in _functions:
        _functions[name] = _Function((name, _Program))  # type: ignore[arg-type]
    result = int(_functions[name](*[_Long(one) if isinstance(one, int) else one for one in arguments]))
    if result < 0:
        number = _ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def address_of(memory: bytearray) -> int:
    """It must have eight bytes or more, and outlive the use of its address."""
    return _ctypes.addressof(_Long.from_buffer(memory))


def give_up_privileges() -> None:
    """No program that this process starts can gain rights, as sudo would, or undo the isolation as root."""
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    if os.getuid() != 0:
        return
    for capability in set(range(_CAPABILITIES)) - _HARMLESS_CAPABILITIES:
        try:
            call("prctl", _DROP_CAPABILITY, capability, 0, 0, 0)
        except OSError:  # The kernel has no such capability, or this root has none to drop.
            pass
