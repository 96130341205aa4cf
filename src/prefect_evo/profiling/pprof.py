"""pprof's format: a protocol buffer, mostly compressed. The numbers are those of its profile.proto."""

import gzip
import io
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

_LARGEST = 256 * 1024 * 1024
_Message = defaultdict[int, list[Any]]


def read_pprof(content: bytes) -> list[tuple[list[tuple[str, str, int]], float]]:
    """Each sample's function, file and line from the outermost call on, with its weight."""
    try:
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_LARGEST)
        return list(_samples(_message(content)))
    except (LookupError, TypeError, AttributeError, EOFError, OSError, zlib.error):
        raise ValueError("it is not a whole pprof profile") from None


def _samples(profile: _Message) -> Iterator[tuple[list[tuple[str, str, int]], float]]:
    strings = [text.decode(errors="replace") for text in profile[6]]
    kinds = [strings[_first(_message(kind), 1)] for kind in profile[1]]
    column = next((kinds.index(kind) for kind in ("samples", "alloc_space") if kind in kinds), -1)
    functions = {_first(one, 1): one for one in map(_message, profile[5])}
    places = {}
    for location in map(_message, profile[4]):
        frames = []
        for line in map(_message, location[4]):  # Several, innermost first, where calls were inlined.
            function = functions[_first(line, 1)]
            frames.append((strings[_first(function, 2)], strings[_first(function, 4)], _first(line, 2)))
        places[_first(location, 1)] = frames
    for sample in map(_message, profile[2]):
        stack = [frame for place in _numbers(sample[1]) for frame in places[place]]
        yield stack[::-1], _numbers(sample[2])[column]


def _message(data: bytes) -> _Message:
    message, at = _Message(list), 0
    while at < len(data):
        key, at = _varint(data, at)
        if key & 7 not in (0, 2):
            raise LookupError
        value, at = _varint(data, at)
        if key & 7 == 0:
            message[key >> 3].append(value)
        else:
            message[key >> 3].append(data[at : at + value])
            at += value
    return message


def _first(message: _Message, field: int) -> int:
    return int(message[field][0]) if message[field] else 0


def _numbers(values: list[Any]) -> list[int]:
    """A repeated number, packed or not."""
    numbers = []
    for value in values:
        if isinstance(value, int):
            numbers.append(value)
            continue
        at = 0
        while at < len(value):
            number, at = _varint(value, at)
            numbers.append(number)
    return numbers


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        byte, at = data[at], at + 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, at
    raise LookupError
