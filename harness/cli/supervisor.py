"""Run a long command in a child process, and start that again when the GPU aborts it.

Metal's watchdog ends a process with an uncaught C++ exception, so only a parent can notice it and resume. The worker
has the parent's terminal, input and output, and the parent ends as the worker did.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import IO, Any, NoReturn

from harness.backends.machine import RESUME, launched_rank, launcher
from harness.progress import STARTED, say

SUPERVISED = ("run", "demo", "train")
RESTARTS = 5
LIFELINE = "HARNESS_LIFELINE"
"""In a worker: the descriptor of a pipe that closes when its parent dies."""
WATCHDOG = re.compile(r"Impacting ?Interactivity|Command buffer execution failed")
TRY_AGAIN = 75
"""The worker's exit code when the watchdog's abort reached it as an exception."""
CRASHES = ("SIGABRT", "SIGSEGV", "SIGBUS", "SIGKILL")
STOPS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")


def supervised(command: Callable[[], object]) -> object:
    """Call `command`, which does what the command line says: in a worker if that is long work, and otherwise here."""
    if lifeline := os.environ.pop(LIFELINE, None):
        return _work(command, int(lifeline))
    words = sys.argv[1:]
    is_long = words and words[0] in SUPERVISED and {"-h", "--help"}.isdisjoint(words)
    if not (is_long and os.name == "posix" and sys.orig_argv[-len(words) :] == words):
        return command()
    os.environ[STARTED] = repr(time.monotonic())
    if sys.platform == "darwin":
        keep_mac_working()
    with _replayable_input(words) as data:
        code = _supervise(data)
    return _end_like(code)


def on_all_ranks(command: Callable[..., None]) -> Callable[..., None]:
    """Under `mlx.launch` or `torchrun`, the command shares its work with the other ranks."""

    @wraps(command)
    def run(**options: Any) -> None:
        from harness.experiment.ranks import joined

        with joined():
            command(**options)

    return run


def keep_mac_working() -> None:
    """Relax the GPU's watchdog, and hold off sleep for as long as this process lives. The display may sleep."""
    os.environ.setdefault("AGX_RELAX_CDM_CTXSTORE_TIMEOUT", "1")
    if caffeinate := shutil.which("caffeinate"):
        nowhere = subprocess.DEVNULL
        subprocess.Popen([caffeinate, "-is", "-w", str(os.getpid())], stdin=nowhere, stdout=nowhere, stderr=nowhere)


def _supervise(data: IO[bytes] | None) -> int:
    """The return code of the last worker."""
    lifeline, _held = os.pipe()
    os.set_inheritable(lifeline, True)
    worker: subprocess.Popen[bytes] | None = None
    stops: list[int] = []

    def forward(number: int, _: object) -> None:
        stops.append(number)
        if worker:
            worker.send_signal(number)

    for name in STOPS:
        if signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:  # As under nohup, which the worker inherits.
            signal.signal(signal.Signals[name], forward)
    restarts = 0
    while True:
        if data:
            os.lseek(data.fileno(), 0, os.SEEK_SET)
        command, environment = [sys.executable, *sys.orig_argv[1:]], os.environ | {LIFELINE: str(lifeline)}
        worker = subprocess.Popen(command, stdin=data, env=environment, close_fds=False)
        if stops:
            worker.send_signal(stops[0])
        code = worker.wait()
        cause = _crash(code)
        if launcher() and (cause or code == -signal.SIGTERM):  # A rank cannot join its group again.
            why = f"was ended by {cause}" if cause else "stops, because another rank or the launcher did"
            say(f"Rank {launched_rank()} {why}. {RESUME}")
        if stops or launcher() or not cause:
            return code
        if sys.stderr.isatty():
            print("\x1b[?25h", file=sys.stderr)  # A progress bar hid the cursor.
        if (restarts := restarts + 1) > RESTARTS:
            say(f"The work was ended by {cause}, after {RESTARTS} restarts. The same command goes on from here.")
            return code
        say(f"The work was ended by {cause}. Going on from the last checkpoint (restart {restarts} of {RESTARTS}).")


def _crash(code: int) -> str | None:
    if code == TRY_AGAIN:
        return "the GPU's watchdog"
    return next((name for name in CRASHES if code == -signal.Signals[name]), None)


@contextmanager
def _replayable_input(words: list[str]) -> Iterator[IO[bytes] | None]:
    """Where standard input is the data, a nameless copy that each worker can read from the start."""
    if "-" not in words or sys.stdin.isatty():
        yield None
        return
    with tempfile.TemporaryFile() as copy:
        try:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        except KeyboardInterrupt:
            sys.exit(130)
        copy.flush()
        yield copy


def _end_like(code: int) -> NoReturn:
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to remove.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code)


def _work(command: Callable[[], object], lifeline: int) -> object:
    def die_with_parent() -> None:
        os.read(lifeline, 1)
        os.kill(os.getpid(), signal.SIGKILL)

    interrupted = -1.0

    def interrupt(*_: object) -> None:
        """One Ctrl-C arrives twice: from the terminal, and through the parent."""
        nonlocal interrupted
        if time.monotonic() > interrupted + 1:
            interrupted = time.monotonic()
            raise KeyboardInterrupt

    threading.Thread(target=die_with_parent, daemon=True).start()
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    try:
        return command()
    except SystemExit as end:
        if launcher() and isinstance(end.code, int):  # The transport's threads may abort an orderly exit.
            sys.stdout.flush()
            os._exit(end.code)
        raise
    except RuntimeError as error:
        if not WATCHDOG.search(str(error)):
            raise
        say(str(error))
        sys.exit(TRY_AGAIN)
