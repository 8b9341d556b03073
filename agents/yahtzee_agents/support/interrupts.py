"""Ctrl-C and other signals. The command needs this first, so nothing here is slow to load."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import FrameType

INTERRUPTED = 130
_SHOW_CURSOR = b"\x1b[?25h"  # a progress bar hides it

pressed = False  # compiled code can turn a KeyboardInterrupt into any other error
cleanups: list[Callable[[], None]] = []  # to call if Ctrl-C exits at once, where no `finally` runs


@contextlib.contextmanager
def _handling(
    numbers: Iterable[int], handler: Callable[[int, FrameType | None], object]
) -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for number in numbers:
                restore.callback(signal.signal, number, signal.signal(number, handler))
        yield


def kill_as_ctrl_c() -> contextlib.AbstractContextManager[None]:
    """Raise KeyboardInterrupt for a signal that would kill the process, so that it can clean up.

    Slurm and `kill` send SIGTERM, and a closed terminal sends SIGHUP, which Windows lacks.
    """
    kills = (getattr(signal, name, signal.SIGTERM) for name in ("SIGTERM", "SIGHUP"))
    unhandled = {number for number in kills if signal.getsignal(number) == signal.SIG_DFL}
    return _handling(unhandled, signal.default_int_handler)


@contextlib.contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """An event that Ctrl-C or SIGTERM sets. A second Ctrl-C interrupts as usual."""
    stop = threading.Event()

    def handle(number: int, frame: FrameType | None) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    with _handling((signal.SIGINT, signal.SIGTERM), handle):
        yield stop


def _is_importing(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__name__") != "importlib._bootstrap":
        frame = frame.f_back
    return frame is not None


def _interrupt(number: int, frame: FrameType | None) -> None:
    global pressed
    pressed = True
    if _is_importing(frame):
        # A library that is loading may swallow an exception, or abort. Files are replaced
        # atomically, so exiting at once is safe.
        for cleanup in cleanups:
            cleanup()
        if os.isatty(2):
            os.write(2, _SHOW_CURSOR + b"\n")
        os._exit(INTERRUPTED)
    raise KeyboardInterrupt


def guard_the_command() -> None:
    """Take over Ctrl-C if this process is the command, and not a program that imports us."""
    program = os.path.basename(sys.argv[0]) if sys.argv else ""  # noqa: PTH119 - pathlib is slow
    as_module = program == "-m" and sys.orig_argv[-len(sys.argv)] == "yahtzee_agents"
    is_command = as_module or program in ("yahtzee", "yahtzee.exe")
    if is_command and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
