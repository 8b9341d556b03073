"""Training a sweep's runs on this machine."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from yahtzee_agents.sweeps.process import POLL_SECONDS, RunProcess, stop

Tell = Callable[[str], object]
OnEnd = Callable[[Path, str | None], None]  # a run's folder, and why it failed if it did
STOPPING = "Stopping once the runs are saved. Ctrl-C again stops at once."


def run_locally(folders: Sequence[Path], jobs: int, on_end: OnEnd, tell: Tell) -> None:
    waiting = deque(folders)
    running: dict[Path, RunProcess] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                folder = waiting.popleft()
                running[folder] = RunProcess(folder)
            time.sleep(POLL_SECONDS)  # on Windows, Ctrl-C cuts short no other kind of wait
            for folder in [folder for folder, process in running.items() if process.has_ended()]:
                on_end(folder, running.pop(folder).end())
    except KeyboardInterrupt:
        tell(STOPPING)
        raise
    finally:
        stop(running.values())
