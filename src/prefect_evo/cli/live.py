"""Live progress on stderr: a line for each event and, on a terminal, what is in flight below them."""

import contextlib
import logging
from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from prefect_evo.progress import progress
from prefect_evo.study.store import Study
from prefect_evo.text import logged


class _Printer(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        line = Text(logged(record.getMessage()))
        if record.levelno >= logging.WARNING:
            line = Text(f"Warning: {line}", "yellow")
        line.highlight_regex(r"^exp-\d+  kept .*", "bold green")
        line.highlight_regex(r"^exp-\d+  held .*", "bold magenta")
        line.highlight_regex(r"^exp-\d+  discarded .*", "dim")
        self._console.print(line, soft_wrap=True)


@contextlib.contextmanager
def showing_progress(study: Study | None = None) -> Iterator[None]:
    console = Console(stderr=True)
    printer = _Printer(console)

    def in_flight() -> RenderableType:
        running = study.unfinished()[:16] if study else []
        rows = [
            f"{one.id}  {'editing' if one.phase.awaits_edit else 'measuring':<9}  {one.hypothesis}"
            for one in running
        ]
        return Group(*(Spinner("dots", Text(row, no_wrap=True, overflow="ellipsis")) for row in rows or [""]))

    live = Live(console=console, get_renderable=in_flight, transient=True, refresh_per_second=2)
    progress.addHandler(printer)
    progress.propagate = False
    try:
        with live if console.is_terminal else contextlib.nullcontext():
            yield
    finally:
        progress.propagate = True
        progress.removeHandler(printer)
