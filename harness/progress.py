"""Progress and notices on stderr: bars with the time left on a terminal, plain lines elsewhere."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SECONDS_BETWEEN_LINES = 20
STARTED = "HARNESS_STARTED"


def command_started() -> float:
    """When the command began, by `time.monotonic`: before any restart of its worker, or else now."""
    return float(os.environ.get(STARTED) or time.monotonic())


def printable(text: str) -> str:
    """Text that cannot drive a terminal: control characters are written as escapes, and line ends are kept."""
    return "".join(c if c.isprintable() or c == "\n" else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes how much is done, and a remark."""
    title = printable(title)
    if sys.stderr.isatty():
        from rich import progress as bars
        from rich.console import Console

        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(elapsed_when_finished=True),
            bars.TextColumn("{task.fields[remark]}", markup=False),
        )
        with bars.Progress(
            *columns, console=Console(stderr=True), refresh_per_second=2, speed_estimate_period=600
        ) as bar:
            task = bar.add_task(title, total=total, completed=done, remark="")
            yield lambda now, remark: bar.update(task, completed=now, remark=remark)
        return
    started = printed = time.monotonic()

    def update(now: float, remark: str) -> None:
        nonlocal printed
        if now > done and time.monotonic() - printed > SECONDS_BETWEEN_LINES:
            printed = time.monotonic()
            left = (printed - started) * (total - now) / (now - done)
            say(f"{title}: {now / total:.0%}, {remark}, about {left:.0f} s left")

    say(f"{title}...")
    yield update
    say(f"{title}: done in {time.monotonic() - started:.0f} s")
