"""Training a sweep's runs on a Dask cluster. A run's files travel with its task."""

import contextlib
import logging
import os
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from yahtzee_agents.experiments import local
from yahtzee_agents.experiments.local import POLL_SECONDS, SAVE_SECONDS, OnEnd, Tell
from yahtzee_agents.support.run_folder import RESULT_FILE
from yahtzee_env import InputError
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.storage import write_atomically

_CONNECT_SECONDS = 10
_SILENT_SECONDS = 60  # a scheduler that gives no answer for so long is lost
_WORKER_CHECK_SECONDS = 1
_ENDED = ("finished", "error", "cancelled")  # Dask computes a "lost" result again
# These log a traceback for each broken connection, which the sweep reports in its own words.
_CLIENT_LOGS = ("distributed.client", "distributed.batched")

Files = dict[str, bytes]  # by path within a run's folder

_stopped_sweeps: set[str] = set()  # on a worker


class _SchedulerLostError(Exception):
    pass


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
    """On a worker: make the runs of that sweep save and return their files."""
    _stopped_sweeps.add(sweep_id)


def train(files: Files, sweep_id: str, trust_code: bool) -> tuple[Files, str | None]:
    """On a worker: train one run, and return its files and the cause of any failure."""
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
        process = local.RunProcess(folder, trust_code)
        try:
            while not process.has_ended() and is_wanted():
                time.sleep(POLL_SECONDS)
        finally:
            local.stop([process])
        return pack(folder), process.end()


@contextlib.contextmanager
def connect(scheduler: object) -> Iterator[Any]:
    """A Dask client for a scheduler's address, or for a cluster object."""
    address = getattr(scheduler, "scheduler_address", scheduler)
    if not (isinstance(address, str) and (address := address.strip())):
        raise InputError(f"scheduler must be an address or a cluster, not {quoted(scheduler)}.")
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. In the project\'s folder, run: pip install ".[cluster]"'
        ) from None
    with contextlib.ExitStack() as stack:
        for log in map(logging.getLogger, _CLIENT_LOGS):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {quoted(address)}: {error}. "
                "Check that it is running."
            ) from None
        try:
            yield client
        finally:
            with contextlib.suppress(OSError):
                client.close()


def run_on_cluster(
    folders: Sequence[Path], client: Any, on_end: OnEnd, tell: Tell, trust_code: bool
) -> None:
    sweep_id = uuid.uuid4().hex
    running: dict[Any, Path] = {}  # by future
    unsent = deque(folders)
    try:
        while unsent:
            files = pack(unsent[0])
            with _asking(client):
                future = client.submit(
                    train, files, sweep_id, trust_code, pure=False, priority=-len(running)
                )
            running[future] = unsent.popleft()
        _wait(client, running, on_end, tell)
    except _SchedulerLostError:
        tell("The scheduler was lost. The runs that had come back are kept.")
        for folder in (*running.values(), *unsent):
            on_end(folder, "the scheduler was lost")
    except KeyboardInterrupt:
        tell(local.STOPPING)
        with contextlib.suppress(_SchedulerLostError):
            _stop_and_fetch(client, running, sweep_id)
        raise


@contextlib.contextmanager
def _asking(client: Any) -> Iterator[None]:
    """Wrap a request, and turn Dask's many errors for a lost scheduler into one."""
    if client.status != "running":
        raise _SchedulerLostError
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) or client.status != "running":
            raise _SchedulerLostError from error
        raise


def _wait(client: Any, running: dict[Any, Path], on_end: OnEnd, tell: Tell) -> None:
    had_workers, next_check = True, 0.0
    while running:
        if time.monotonic() >= next_check:
            with _asking(client):
                has_workers = bool(client.nthreads(callback_timeout=_SILENT_SECONDS))
            if has_workers != had_workers:
                waiting = "The cluster has no workers. Waiting for one; Ctrl-C stops."
                tell("A worker has joined." if has_workers else waiting)
            had_workers, next_check = has_workers, time.monotonic() + _WORKER_CHECK_SECONDS
        time.sleep(POLL_SECONDS)
        _collect(client, running, on_end)


def _collect(client: Any, running: dict[Any, Path], on_end: OnEnd) -> None:
    """Bring back the runs that have ended."""
    for future in [future for future in running if future.status in _ENDED]:
        try:
            with _asking(client) if future.status != "error" else contextlib.nullcontext():
                files, failure = future.result()
        except _SchedulerLostError:
            raise
        except Exception as error:  # one task's failure must not stop the others
            files, failure = {}, f"{type(error).__name__}: {error}"
        unpack(files, running[future])
        future.release()
        on_end(running.pop(future), failure)


def _stop_and_fetch(client: Any, running: dict[Any, Path], sweep_id: str) -> None:
    """Stop the runs, and fetch the checkpoints of those that had begun."""
    with _asking(client):
        busy = client.sync(client.scheduler.processing, callback_timeout=_CONNECT_SECONDS)
        client.run(stop_sweep, sweep_id, on_error="ignore", callback_timeout=SAVE_SECONDS)
    begun = {key for keys in busy.values() for key in keys}
    expected = {f: folder for f, folder in running.items() if f.key in begun or f.done()}
    deadline = time.monotonic() + SAVE_SECONDS + _CONNECT_SECONDS
    while expected and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        _collect(client, expected, lambda folder, failure: None)
