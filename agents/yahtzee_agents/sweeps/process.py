"""One run in a process of its own, so that its end, however it comes, takes no other with it."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import yahtzee_agents


def train_in_process(folder: Path) -> str | None:
    """Finish the run in `folder`. Returns why it failed, if it did."""
    command = [sys.executable, "-m", __name__, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.stderr is not None
        said = child.stderr.read().decode(errors="replace").strip()
        status = child.wait()
    if status == 0:
        return None
    return said.splitlines()[-1] if status == 1 and said else f"its process ended with {status}"


def _stop_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    yahtzee_agents.resume(sys.argv[1])
