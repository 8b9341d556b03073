"""TensorBoard event files that can be truncated to match a checkpoint when a run resumes.

TensorBoard's writer only starts each file, which is how trackers such as Weights & Biases find it.
It writes from a thread, so it could not say how much is on disk, nor stop a run when that is full.
"""

import io
import os
import re
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer import event_file_writer
from tensorboard.summary.writer.record_writer import RecordWriter

from yahtzee_agents.support.run_folder import EVENTS_PREFIX, is_run
from yahtzee_env.support.storage import append_whole

_MARK = ".yahtzee-"
# Stored runs have files with a serial number in place of the time, and without the mark.
_OUR_FILES = re.compile(rf"{re.escape(EVENTS_PREFIX)}(\d{{6}}\.|.*{re.escape(_MARK)})")
_HEADER = {"file_version": "brain.Event:2"}


def _records(events: Iterable[dict[str, Any]]) -> bytes:
    content = io.BytesIO()
    records = RecordWriter(content)
    for fields in events:
        records.write(Event(wall_time=time.time(), **fields).SerializeToString())
    return content.getvalue()


def _events(step: int, summaries: list[Any]) -> list[dict[str, Any]]:
    return [{"step": step, "summary": summary} for summary in summaries]


def whole_file(points: Iterable[tuple[int, list[Any]]]) -> bytes:
    """An event file that holds the summaries of each step."""
    return _records([_HEADER, *(event for point in points for event in _events(*point))])


def has_events(folder: Path) -> bool:
    """Whether an `EventLog` has written in this very folder."""
    return any(_OUR_FILES.match(path.name) for path in folder.glob(f"{EVENTS_PREFIX}*"))


class EventLog:
    """The events of one folder, and of its sub-folders, which TensorBoard shows as runs."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[Path, Path] = {}

    def write(self, step: int, summaries: list[Any], line: str = "") -> None:
        self._append(self._folder / line, _events(step, summaries))

    def sizes(self) -> dict[str, int]:
        """The size of each of this log's files. Users' files and other runs' are left out."""
        files = [
            path
            for path in self._folder.rglob(f"{EVENTS_PREFIX}*")
            if _OUR_FILES.match(path.name)
            and not path.is_symlink()
            and not any(
                is_run(self._folder / up) for up in path.relative_to(self._folder).parents[:-1]
            )
        ]
        return {path.relative_to(self._folder).as_posix(): path.stat().st_size for path in files}

    def rewind(self, sizes: dict[str, int], next_step: int = 0) -> None:
        """Drop what was written after `sizes` was taken, which was before `next_step`.

        Files are truncated, not deleted: TensorBoard stops following a folder if its file goes.
        """
        cut = [name for name, size in self.sizes().items() if size > sizes.get(name, 0)]
        # A running TensorBoard has read those events. It drops them at a START event, but ignores
        # the first START, so two are written. They go first, so that a crash cannot skip them.
        start = {"step": next_step, "session_log": SessionLog(status=SessionLog.START)}
        self._files.clear()
        for folder in {(self._folder / name).parent for name in cut}:
            self._append(folder, [start, start])
        for name in cut:
            os.truncate(self._folder / name, sizes.get(name, 0))

    def _append(self, folder: Path, events: list[dict[str, Any]]) -> None:
        if folder not in self._files:
            self._files[folder] = _new_file(folder)
        append_whole(self._files[folder], _records(events))


def _new_file(folder: Path) -> Path:
    """A running TensorBoard loses its place in a file that is truncated and then grows, so each
    start writes new files."""
    folder.mkdir(parents=True, exist_ok=True)
    names = (path.name for path in folder.iterdir())
    last, suffix = max(filter(_OUR_FILES.match, names), default=""), _MARK + uuid.uuid4().hex[:8]
    # Trackers replace this class in its module, so it is looked up only now.
    event_file_writer.EventFileWriter(str(folder), filename_suffix=suffix).close()
    (path,) = folder.glob(f"*{suffix}")
    # TensorBoard reads files in name order, which a clock that was set back would upset.
    return path if path.name > last else path.rename(folder / f"{last}0")
