"""Calls into the C library that Python's `os` lacks."""

import ctypes
import os

_LIBRARY = ctypes.CDLL(None, use_errno=True)
_NO_NEW_PRIVILEGES, _DROP_CAPABILITY = 38, 24
_HARMLESS_CAPABILITIES = {0, 1, 3, 4, 5, 6, 7, 10, 13, 14, 18, 23, 38}
"""Those that root needs to act as any owner of files, bind ports, lock memory and count events."""


def call(function: str, *arguments: object) -> int:
    """Raises `OSError` if it fails."""
    wide = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    result = int(getattr(_LIBRARY, function)(*wide))
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def give_up_privileges() -> None:
    """No program that this process starts can gain rights, as sudo would, or undo the isolation as root."""
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    if os.getuid() != 0:
        return
    for capability in set(range(64)) - _HARMLESS_CAPABILITIES:
        try:
            call("prctl", _DROP_CAPABILITY, capability, 0, 0, 0)
        except OSError:  # The kernel has no such capability, or this root has none to drop.
            pass
