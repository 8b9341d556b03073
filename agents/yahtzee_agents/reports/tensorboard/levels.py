"""The baselines as horizontal lines in TensorBoard, shared by all the runs in a folder."""

from collections.abc import Mapping
from pathlib import Path

from yahtzee_agents.reports.tensorboard import summaries
from yahtzee_agents.reports.tensorboard.events import whole_file
from yahtzee_agents.support.run_folder import EVENTS_PREFIX, LEVELS_FOLDER, RUNS_FOLDER, locked
from yahtzee_env.support.storage import is_writable, write_atomically

_MARKER = Path(LEVELS_FOLDER, ".levels")  # shows that this package made the folder
_DIGITS = 15
_WAIT_SECONDS = 60  # for other runs, which each draw for a fraction of a second
_POINTS = 40  # as many as a curve has, or the charts' scales would drop a line as an outlier


def levels_home(folder: Path) -> Path:
    """The folder for TensorBoard to show: `runs/` or a sweep's if `folder` is in one."""
    for above in folder.resolve().parents:
        ours = above == RUNS_FOLDER.resolve() or (above / _MARKER).exists()
        if ours and is_writable(above / LEVELS_FOLDER):
            return above
    return folder


def draw_levels(home: Path, group: str, lines: Mapping[str, Mapping[str, float]], end: int) -> None:
    """Extend each baseline to the step `end`. `lines` gives its value on each chart.

    Each extension is a new file, named for its last step. No file is rewritten, so a running
    TensorBoard keeps following the line.
    """
    (home / LEVELS_FOLDER).mkdir(parents=True, exist_ok=True)
    with locked(home / LEVELS_FOLDER, _WAIT_SECONDS):
        (home / _MARKER).touch()
        for name, heights in lines.items():
            folder = home / LEVELS_FOLDER / group / name
            folder.mkdir(parents=True, exist_ok=True)
            files = folder.glob(EVENTS_PREFIX + "[0-9]" * _DIGITS)
            reached = max((int(path.name[-_DIGITS:]) for path in files), default=-1)
            steps = sorted({end * point // _POINTS for point in range(_POINTS + 1)})
            summary = summaries.scalars(heights)
            if points := [(step, summary) for step in steps if step > reached]:
                write_atomically(folder / f"{EVENTS_PREFIX}{end:0{_DIGITS}}", whole_file(points))
