"""Ctrl-C and other signals. The command needs this first, so nothing here is slow to load."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Iterator
from types import FrameType

INTERRUPTED = 130
_SHOW_CURSOR = b"\x1b[?25h"  # a progress bar hides it

pressed = False  # compiled code can turn a KeyboardInterrupt into any other error
_cleanups: list[Callable[[], None]] = []


@contextlib.contextmanager
def handling(number: int, handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Handle a signal that would kill the process, unless the program has its own handler."""
    with contextlib.ExitStack() as stack:
        if signal.getsignal(number) == signal.SIG_DFL:
            with contextlib.suppress(ValueError):  # only the main thread may set a handler
                signal.signal(number, handler)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _clean_up() -> None:
    for cleanup in _cleanups[:]:
        with contextlib.suppress(OSError):
            cleanup()


def _clean_up_and_die(number: int, frame: FrameType | None) -> None:
    _clean_up()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process outlives its own signals


@contextlib.contextmanager
def if_killed(cleanup: Callable[[], None]) -> Iterator[None]:
    """Call `cleanup` if a signal ends the process within the block, where no `finally` runs."""
    with contextlib.ExitStack() as stack:
        _cleanups.append(cleanup)
        stack.callback(_cleanups.remove, cleanup)
        for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):  # Windows has no SIGHUP
            stack.enter_context(handling(getattr(signal, name), _clean_up_and_die))
        yield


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
        _clean_up()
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
