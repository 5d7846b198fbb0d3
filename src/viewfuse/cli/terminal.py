"""Standard error: progress and warnings. And text that is safe to print."""

import re
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from viewfuse.progress import Advance, Listener, listening

# Where no bar can be drawn, as in a log file, a stage gets a line once it has run this long.
_LONG_SECONDS = 10.0
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spell out control characters, with which a name from a file could command the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def tell(message: str) -> None:
    """Write to standard error. If nobody reads it any more, the work goes on."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(printable(message), file=sys.stderr)


def aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    """A table as lines, never cut or wrapped. Whole numbers are grouped and set to the right."""
    cells = [[f"{x:,}" if isinstance(x, int) else printable(str(x)) for x in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = [">" if isinstance(x, int) else "<" for x in rows[-1]]
    return [
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


@contextmanager
def reporting(*, quiet: bool = False) -> Iterator[None]:
    """Show the block's warnings as plain sentences, and its progress unless `quiet`."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
        if not quiet:
            on_terminal = sys.stderr is not None and sys.stderr.isatty()
            listener = stack.enter_context(_bars()) if on_terminal else partial(_line, set())
            stack.enter_context(listening(listener))
        yield


@contextmanager
def _bars() -> Iterator[Listener]:
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.SpinnerColumn("line"),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[caption]}"),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
    )

    @contextmanager
    def bar(description: str, total: int | None) -> Iterator[Advance]:
        # A stage may converge before its last step.
        caption = "" if total is None else "left at most"
        task: Any = bars.add_task(printable(description), total=total, caption=caption)
        try:
            yield partial(bars.advance, task)
        finally:
            bars.remove_task(task)

    with bars:
        yield bar


@contextmanager
def _line(told: set[str], description: str, total: int | None) -> Iterator[Advance]:
    def announce() -> None:
        if description not in told:
            told.add(description)
            tell(f"{description} ...")

    timer = threading.Timer(_LONG_SECONDS, announce)
    timer.daemon = True
    timer.start()
    try:
        yield lambda: None
    finally:
        timer.cancel()
