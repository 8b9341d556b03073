"""Ctrl-C in the `yahtzee` command, from its first import on. Nothing here is slow to load."""

import os
import signal
import sys
from types import FrameType

INTERRUPTED = 130
_SHOW_CURSOR = b"\x1b[?25h"  # a progress bar hides it

pressed = False  # compiled code can turn a KeyboardInterrupt into any other error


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
