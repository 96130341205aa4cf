"""Live progress on stderr: a line for each event and, on a terminal, what is in flight and its bars."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress import BarColumn, Progress, TextColumn
from rich.spinner import Spinner
from rich.table import Column
from rich.text import Text

from prefect_evo.progress import REMINDER, Shown, progress, under_way
from prefect_evo.study.store import Study
from prefect_evo.text import logged

_MOST_ROWS = 16
_SHOWN_AFTER_SECONDS = 1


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


def bars_of(steps: Sequence[Shown], width: int) -> Progress:
    """A bar pulses while nothing is known. On a narrow terminal it is short, and the titles are cut."""

    def text(field: str, most: int | None = None, style: str = "none") -> TextColumn:
        column = Column(no_wrap=True, max_width=most)
        return TextColumn(f"{{task.fields[{field}]}}", style, markup=False, table_column=column)

    clocks = [str(timedelta(seconds=int(one.passed))).removeprefix("0:") for one in steps]
    bar = 20 if width >= 110 else 8
    taken = max(
        (len(f"{clock}   {one.standing}") for clock, one in zip(clocks, steps, strict=True)), default=0
    )
    title = text("title", max(width - taken - bar, width // 3))
    bars = Progress(title, BarColumn(bar), text("clock", style="dim"), text("standing"))
    for clock, (step, _, standing) in zip(clocks, steps, strict=True):
        total, done = (None, 0) if standing.share is None else (100, int(100 * standing.share))
        bars.add_task("", total=total, completed=done, title=step.title, clock=clock, standing=str(standing))
    return bars


@contextlib.contextmanager
def showing_progress(study: Study | None = None) -> Iterator[None]:
    console = Console(stderr=True)
    printer = _Printer(console)

    def in_flight() -> RenderableType:
        most = min(_MOST_ROWS, console.height // 3)
        running = study.unfinished()[:most] if study else []
        rows = [
            f"{one.id}  {'editing' if one.phase.awaits_edit else 'measuring':<9}  {one.hypothesis}"
            for one in running
        ]
        spinners = (Spinner("dots", Text(row, no_wrap=True, overflow="ellipsis")) for row in rows)
        steps = under_way(time.monotonic(), for_seconds=_SHOWN_AFTER_SECONDS)[:most]
        return Group(*spinners, bars_of(steps, console.width))

    live = Live(console=console, get_renderable=in_flight, transient=True, refresh_per_second=2)
    is_live = sys.stderr.isatty() and console.is_interactive
    if is_live:
        printer.addFilter(lambda record: not hasattr(record, REMINDER))
    progress.addHandler(printer)
    progress.propagate = False
    try:
        with live if is_live else contextlib.nullcontext():
            yield
    finally:
        progress.propagate = True
        progress.removeHandler(printer)
