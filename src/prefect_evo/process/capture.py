"""Reading output of any size in bounded memory, into a bounded log."""

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from prefect_evo.hooks.secrets import MASK
from prefect_evo.text import plain

HEAD_BYTES = 256 * 1024
TAIL_BYTES = 768 * 1024
_CHUNK = 64 * 1024
_NOTED_LINES = 1000


class Masker:
    """Passes output on in whole lines, so that no secret is split between two chunks."""

    def __init__(self, secrets: Sequence[bytes]) -> None:
        self.held = b""
        self._secrets = secrets
        self._longest = max(map(len, secrets), default=1)

    def feed(self, chunk: bytes) -> bytes:
        held = self.held + chunk
        for secret in self._secrets:
            held = held.replace(secret, MASK.encode())
        cut = held.rfind(b"\n") + 1
        if len(held) - cut > _CHUNK + self._longest:
            cut = len(held) - self._longest
        self.held = held[cut:]
        return held[:cut]


def masked_chunks(fd: int, secrets: Sequence[bytes]) -> Iterator[bytes]:
    """Read a pipe to its end."""
    masker = Masker(secrets)
    while chunk := os.read(fd, _CHUNK):
        if lines := masker.feed(chunk):
            yield lines
    if masker.held:
        yield masker.held


class Tail:
    """The last bytes of a stream."""

    def __init__(self) -> None:
        self.total = 0
        self._data = bytearray()

    def add(self, chunk: bytes) -> None:
        self.total += len(chunk)
        self._data += chunk
        del self._data[:-TAIL_BYTES]

    def __bytes__(self) -> bytes:
        return bytes(self._data)

    def text(self) -> str:
        return plain(self._data.decode(errors="replace"))


class Log:
    """A file that shows the start of both streams as they come, and their end once they close."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.both = Tail()
        self._file = path.open("wb", buffering=0)
        self._lock = threading.Lock()
        self._error: OSError | None = None

    def add(self, chunk: bytes) -> None:
        with self._lock:
            room = HEAD_BYTES - self.both.total
            self.both.add(chunk)
            if room > 0 and not self._file.closed:
                try:
                    self._file.write(chunk[:room])
                except OSError as error:  # The pipe must still be drained; `close` reports it.
                    self._error = error

    def close(self) -> None:
        with self._lock, self._file:
            if self._error:
                raise self._error
            unwritten = self.both.total - HEAD_BYTES
            if unwritten > TAIL_BYTES:
                self._file.write(f"\n[{unwritten - TAIL_BYTES} bytes left out]\n".encode())
            if unwritten > 0:
                self._file.write(bytes(self.both)[-unwritten:])


class Stream:
    """One pipe of a command: its end, and lines with a keyword wherever they stood."""

    def __init__(self, keywords: Sequence[str], on_first_line: Callable[[str], None] | None = None) -> None:
        self.tail = Tail()
        self.noted: deque[str] = deque(maxlen=_NOTED_LINES)
        self._keywords = [keyword.encode().lower() for keyword in keywords]
        self._on_first_line = on_first_line

    def add(self, chunk: bytes) -> None:
        self.tail.add(chunk)
        if self._on_first_line and (text := plain(chunk.decode(errors="replace")).strip()):
            notify, self._on_first_line = self._on_first_line, None
            notify(text.partition("\n")[0])
        if self._keywords and self._has_keyword(chunk):
            for line in filter(self._has_keyword, re.split(rb"[\r\n]", chunk)):
                self.noted.append(plain(line[-4096:].decode(errors="replace")))

    def _has_keyword(self, data: bytes) -> bool:
        lowered = data.lower()
        return any(keyword in lowered for keyword in self._keywords)
