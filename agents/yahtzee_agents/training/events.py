"""What the charts are made of: TensorBoard's summaries, event files and baseline lines.

Charts must work without torch, so only `hparams` uses torch's builders. TensorBoard's own builders
need TensorFlow for a picture, and store a scalar or a histogram as a tensor, which
`EventAccumulator.Scalars` and `.Histograms` do not list.
"""

import html
import io
import os
import re
import time
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer import event_file_writer
from tensorboard.summary.writer.record_writer import RecordWriter

from yahtzee_agents.evaluation.evaluate import deal_batches
from yahtzee_agents.evaluation.statistics import bin_width
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.support.run_folder import (
    BASELINES_FOLDER,
    EVENTS_PREFIX,
    RUNS_FOLDER,
    is_run,
    locked,
)
from yahtzee_env import Rules, describe_move
from yahtzee_env.game.names import dice_words
from yahtzee_env.game.rng import Purpose
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.storage import append_whole, is_writable, write_atomically
from yahtzee_env.support.strings import printable
from yahtzee_env.text.rendering import paint_table

_MARK = ".yahtzee-"  # in the names of our event files
# Stored runs have files with a serial number in place of the time, and without the mark.
_OUR_FILES = re.compile(rf"{re.escape(EVENTS_PREFIX)}(\d{{6}}\.|.*{re.escape(_MARK)})")
_MARKER = Path(BASELINES_FOLDER, ".levels")  # shows that this package made the folder
_DIGITS = 15
_WAIT_SECONDS = 60  # for other runs, which each draw for a fraction of a second
_POINTS = 40  # on a baseline. With fewer than a curve has, a chart would drop it as an outlier.


def _summary(tag: str, **content: Any) -> Any:
    return Summary(value=[Summary.Value(tag=tag, **content)])


def scalars(values: Mapping[str, float]) -> list[Any]:
    return [_summary(tag, simple_value=float(value)) for tag, value in values.items()]


def histogram(tag: str, scores: Array) -> Any:
    """The scores in buckets of a round width."""
    values, width = scores.astype(np.float64), bin_width(int(scores.max()))
    counts = np.bincount(scores // width)
    fields = {
        "min": values.min(),
        "max": values.max(),
        "num": len(values),
        "sum": values.sum(),
        "sum_squares": values @ values,
    }
    # Only right edges are stored, so an empty first bucket marks the left edge of the next.
    first = int(scores.min()) // width
    edges = width * np.arange(first, len(counts) + 1)
    buckets = {"bucket_limit": edges.tolist(), "bucket": [0, *counts[first:].tolist()]}
    return _summary(tag, histo=fields | buckets)


def _picture(tag: str, pixels: Array) -> Any:
    png, (height, width, colours) = io.BytesIO(), pixels.shape
    Image.fromarray(pixels).save(png, "PNG")
    fields = {"height": height, "width": width, "colorspace": colours}
    return _summary(tag, image=fields | {"encoded_image_string": png.getvalue()})


def hparams(settings: dict[str, Any], finals: dict[str, float]) -> list[Any]:
    """One row of the HParams page. TensorBoard finds the columns from the rows."""
    from torch.utils.tensorboard import summary

    _, start, end = summary.hparams(settings, finals)  # type: ignore[no-untyped-call]
    return [start, end, *scalars(finals)]


def _escaped(value: object) -> str:
    """`value` as text, escaped because TensorBoard renders Markdown and HTML."""
    escaped = html.escape(printable(str(value)), quote=False)
    return re.sub(r"[\\`*_\[\]()|!#~]", lambda match: f"&#{ord(match[0])};", escaped)


def as_tag(name: str) -> str:
    """`name` as part of a tag, in which a slash would start a new section."""
    return printable(name).replace("/", "\N{DIVISION SLASH}")


def table(tag: str, heads: list[str], rows: list[list[object]]) -> Any:
    lines = [heads, ["---"] * len(heads), *([_escaped(cell) for cell in row] for row in rows)]
    return text_pb(f"{tag}/text_summary", "\n".join(f"| {' | '.join(line)} |" for line in lines))


def sample_game(player: Player, rules: Rules, seed: int, target: int | None) -> list[Any]:
    """The first validation game, move by move, and a picture of its card."""
    _, games = next(deal_batches(1, rules, seed, Purpose.VALIDATION, target=target))
    rows: list[list[object]] = []
    while not games.finished()[0]:
        before, actions = games.positions()[0], player.choose(games)
        games.move(actions)
        move = describe_move(actions.item(), before)
        rows.append(
            [len(before.card) + 1, dice_words(before.dice), move, games.positions()[0].score]
        )
    card = paint_table(games.positions(), ["Agent"])
    return [
        table("sample_game/moves", ["Turn", "Dice", "Move", "Score"], rows),
        _picture("sample_game/card", card),
    ]


def _records(events: Iterable[dict[str, Any]]) -> bytes:
    content = io.BytesIO()
    records = RecordWriter(content)
    for fields in events:
        records.write(Event(wall_time=time.time(), **fields).SerializeToString())
    return content.getvalue()


def has_events(folder: Path) -> bool:
    """Whether an `EventLog` has written in this very folder."""
    return any(_OUR_FILES.match(path.name) for path in folder.glob(f"{EVENTS_PREFIX}*"))


class EventLog:
    """The events of one folder, and of its sub-folders, which TensorBoard shows as runs.

    TensorBoard's writer only starts each file, which is how trackers such as Weights & Biases find
    it. It writes from a thread, so it cannot say how much is on disk, nor stop a run on a full one.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[Path, Path] = {}

    def write(self, step: int, summaries: list[Any], subfolder: str = "") -> None:
        self._append(self._folder / subfolder, [{"step": step, "summary": s} for s in summaries])

    def sizes(self) -> dict[str, int]:
        """The size of each of this log's files. Users' files and other runs' are left out."""
        sizes = {}
        for path in self._folder.rglob(f"{EVENTS_PREFIX}*"):
            name = path.relative_to(self._folder)
            in_other_run = any(is_run(self._folder / folder) for folder in name.parents[:-1])
            if _OUR_FILES.match(path.name) and not path.is_symlink() and not in_other_run:
                sizes[name.as_posix()] = path.stat().st_size
        return sizes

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


def shared_logdir(folder: Path) -> Path:
    """The folder for TensorBoard to show: `runs/` or a sweep's if `folder` is in one."""
    for above in folder.resolve().parents:
        ours = above == RUNS_FOLDER.resolve() or (above / _MARKER).exists()
        if ours and is_writable(above / BASELINES_FOLDER):
            return above
    return folder


def extend_baselines(
    home: Path, group: str, lines: Mapping[str, Mapping[str, float]], end: int
) -> None:
    """Extend each baseline to the step `end`. `lines` gives its value on each chart.

    Each extension is a new file, named for its last step. No file is rewritten, so a running
    TensorBoard keeps following the line.
    """
    (home / BASELINES_FOLDER).mkdir(parents=True, exist_ok=True)
    with locked(home / BASELINES_FOLDER, _WAIT_SECONDS):
        (home / _MARKER).touch()
        for name, heights in lines.items():
            folder = home / BASELINES_FOLDER / group / name
            folder.mkdir(parents=True, exist_ok=True)
            files = folder.glob(EVENTS_PREFIX + "[0-9]" * _DIGITS)
            reached = max((int(path.name[-_DIGITS:]) for path in files), default=-1)
            steps = sorted({end * point // _POINTS for point in range(_POINTS + 1)})
            summaries = scalars(heights)
            if new := [{"step": n, "summary": s} for n in steps if n > reached for s in summaries]:
                content = _records([{"file_version": "brain.Event:2"}, *new])
                write_atomically(folder / f"{EVENTS_PREFIX}{end:0{_DIGITS}}", content)
