"""Where a sweep's runs are trained. Each runner yields a folder, and why it failed if it did."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from yahtzee_agents.runs import RESULT_FILE
from yahtzee_agents.sweeps.process import train_in_process
from yahtzee_env.errors import InputError, quoted
from yahtzee_env.storage import write_atomically

Outcomes = Iterator[tuple[Path, str | None]]
Files = dict[str, bytes]
CONNECT_SECONDS = 10


def run_locally(folders: Sequence[Path], jobs: int) -> Outcomes:
    pool = ThreadPoolExecutor(jobs)
    try:
        running = {pool.submit(train_in_process, folder): folder for folder in folders}
        for done in as_completed(running):
            yield running[done], done.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _pack(folder: Path) -> Files:
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def _unpack(files: Files, folder: Path) -> None:
    for name in sorted(files, key=lambda name: name == RESULT_FILE):  # that one marks the run done
        path = folder / name
        if not path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"The cluster sent a file from outside the run: {quoted(name)}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, files[name])


def _train_on_worker(files: Files) -> tuple[Files, str | None]:
    with tempfile.TemporaryDirectory(prefix="yahtzee-run-") as scratch:
        _unpack(files, Path(scratch))
        failure = train_in_process(Path(scratch))
        return _pack(Path(scratch)), failure


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. In the project\'s folder, run: pip install ".[cluster]"'
        ) from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {quoted(address)}: {error}. Check that it is running."
        ) from None


def run_on_cluster(folders: Sequence[Path], client: Any) -> Outcomes:
    """A run's files travel with its task and come back with the result: no disk is shared."""
    from distributed import as_completed as as_finished

    running = {client.submit(_train_on_worker, _pack(f), pure=False): f for f in folders}
    for done in as_finished(running, loop=client.loop):
        folder = running.pop(done)
        try:
            files, failure = done.result()
        except Exception as error:  # whatever befell this task must not stop the others
            files, failure = {}, f"{type(error).__name__}: {error}"
        done.release()
        _unpack(files, folder)
        yield folder, failure
