"""Training runs on this machine, each in its own process, so that one crash stops no other."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import yahtzee_agents
from yahtzee_agents.support.run_folder import RECIPE_FILE

COMMAND = [sys.executable, "-m", __name__]
POLL_SECONDS = 0.1
SAVE_SECONDS = 30  # a run that has not stopped by then goes back to its last checkpoint
STOPPING = "Stopping once the runs are saved. Ctrl-C again stops at once."

Tell = Callable[[str], object]  # a callback for each line of progress
OnEnd = Callable[[Path, str | None], None]  # a run's folder, and why it failed if it did


class RunProcess:
    """Trains the run in `folder` until it ends, or its standard input closes."""

    def __init__(self, folder: Path, trust_code: bool) -> None:
        self._child = subprocess.Popen(
            [*COMMAND, str(folder), *["--trust-code"] * trust_code],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"OMP_NUM_THREADS": "1"},  # the runs share the cores
        )
        self._last_error = ""
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        assert self._child.stderr is not None
        with self._child.stderr as lines:
            for line in lines:
                self._last_error = line.decode(errors="replace").strip() or self._last_error

    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def ask_to_stop(self) -> None:
        assert self._child.stdin is not None
        self._child.stdin.close()

    def end(self) -> str | None:
        """End it now, if it has not ended. Returns why it failed, if it did."""
        self._child.kill()
        status = self._child.wait()
        self.ask_to_stop()
        self._listener.join()
        if status == 0:
            return None
        return (status == 1 and self._last_error) or f"its process ended with {status}"


def stop(processes: Collection[RunProcess]) -> None:
    """Stop the processes, giving them time to save. All end, even if this call is interrupted."""
    try:
        for process in processes:
            process.ask_to_stop()
        deadline = time.monotonic() + SAVE_SECONDS
        while time.monotonic() < deadline and not all(p.has_ended() for p in processes):
            time.sleep(POLL_SECONDS)
    finally:
        for process in processes:
            process.end()


def run_locally(
    folders: Sequence[Path], jobs: int, on_end: OnEnd, tell: Tell, trust_code: bool
) -> None:
    waiting = deque(folders)
    running: dict[Path, RunProcess] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                folder = waiting.popleft()
                running[folder] = RunProcess(folder, trust_code)
            time.sleep(POLL_SECONDS)  # on Windows, Ctrl-C cuts short no other kind of wait
            for folder in [folder for folder, process in running.items() if process.has_ended()]:
                on_end(folder, running.pop(folder).end())
    except KeyboardInterrupt:
        tell(STOPPING)
        raise
    finally:
        stop(running.values())


def stop_with_parent() -> None:
    """In the child process: raise SIGTERM when the parent closes the pipe or dies."""
    # On Windows, a library that looks at standard input as it loads would wait behind our read.
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def watch() -> None:
        os.read(pipe, 1)
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    stop_with_parent()
    from yahtzee_agents.training.recipes import load_recipe

    # The sweep has checked that this is the class which its own file names.
    trusted = load_recipe(Path(sys.argv[1], RECIPE_FILE)).code or False
    yahtzee_agents.resume(sys.argv[1], trust_code="--trust-code" in sys.argv[2:] or trusted)
