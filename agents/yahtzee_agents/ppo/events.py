"""TensorBoard event files that a run can take up again exactly where its checkpoint was.

SummaryWriter writes from a thread, so it cannot say how much is on disk, and a full disk kills
that thread and not the run.
"""

import os
import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from yahtzee_agents.runs import is_run

_PREFIX = "events.out.tfevents."
_OUR_FILES = _PREFIX + "[0-9]" * 6 + ".*"


class EventLog:
    """The events of one folder, and of the sub-folders that are lines on a shared chart."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, Path] = {}

    def write(self, step: int, summaries: list[Any], line: str = "") -> None:
        events = [Event(wall_time=time.time(), step=step, summary=one) for one in summaries]
        if line not in self._files:
            self._files[line] = self._new_file(self._folder / line)
            events.insert(0, Event(wall_time=time.time(), file_version="brain.Event:2"))
        with self._files[line].open("ab") as file:
            records = RecordWriter(file)
            for event in events:
                records.write(event.SerializeToString())

    def sizes(self) -> dict[str, int]:
        """How long each file is now. Users' own event files, and other runs', are not ours."""
        files = [
            path
            for path in self._folder.rglob(_OUR_FILES)
            if not path.is_symlink()
            and not any(
                is_run(self._folder / up) for up in path.relative_to(self._folder).parents[:-1]
            )
        ]
        return {path.relative_to(self._folder).as_posix(): path.stat().st_size for path in files}

    def rewind(self, sizes: dict[str, int]) -> None:
        """Drop what was written after `sizes` was taken, so that no step is there twice."""
        for name, size in self.sizes().items():
            if name not in sizes:
                (self._folder / name).unlink()
            elif size > sizes[name]:
                os.truncate(self._folder / name, sizes[name])

    @staticmethod
    def _new_file(folder: Path) -> Path:
        # TensorBoard reads files in name order. One that is running would lose its place in a
        # file that was cut and then grew, so each start writes files of its own.
        folder.mkdir(parents=True, exist_ok=True)
        earlier = len(list(folder.glob(_OUR_FILES)))
        return folder / f"{_PREFIX}{earlier:06}.{time.time_ns()}"
