"""A run on a Dask worker. Its files come with the task and go back with the result."""

import os
import tempfile
import time
from pathlib import Path

from yahtzee_agents.support.run_folder import RESULT_FILE
from yahtzee_agents.training.sweeps.local import POLL_SECONDS, RunProcess, stop
from yahtzee_env import InputError
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.storage import write_atomically

Files = dict[str, bytes]
_stopped_sweeps: set[str] = set()


def pack(folder: Path) -> Files:
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def unpack(files: Files, folder: Path) -> None:
    for name in sorted(files, key=lambda name: name == RESULT_FILE):  # that one marks the run done
        if Path(name).anchor or os.pardir in Path(name).parts:
            raise InputError(f"The cluster sent a file from outside the run: {quoted(name)}.")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, files[name])


def stop_sweep(sweep_id: str) -> None:
    """Make this worker's runs of that sweep save and return their files."""
    _stopped_sweeps.add(sweep_id)


def train(files: Files, sweep_id: str) -> tuple[Files, str | None]:
    """Train one run, and return its files and the cause of any failure."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def is_wanted() -> bool:
        # Dask never stops a running task. It only marks it cancelled, as when its client dies.
        is_dropped = task.state == "cancelled" or worker.status.name in ("closing", "closed")
        return not is_dropped and sweep_id not in _stopped_sweeps

    if not is_wanted():
        return {}, "it was stopped"
    # Dask clears this place even after a kill.
    with tempfile.TemporaryDirectory(dir=worker.local_directory) as scratch:
        folder = Path(scratch, "run")
        unpack(files, folder)
        process = RunProcess(folder)
        try:
            while not process.has_ended() and is_wanted():
                time.sleep(POLL_SECONDS)
        finally:
            stop([process])
        return pack(folder), process.end()
