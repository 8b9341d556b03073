"""Finding the curves in the files and folders that a user names."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from yahtzee_agents.evaluation.tracks import Track
from yahtzee_agents.reports.curves.curve import Curve
from yahtzee_agents.reports.curves.files import CURVE_FILE, read_curves
from yahtzee_agents.support.run_folder import (
    CHECKPOINT_FILE,
    LEVELS_FOLDER,
    RECIPE_FILE,
    RESULT_FILE,
    RUN_FILE,
)
from yahtzee_env import InputError
from yahtzee_env.support.storage import real_path

MAX_CURVES = 2000


def _search(source: Path) -> Iterator[Path]:
    """The run folders and curve files in `source`, at any depth."""
    if source.is_file():
        yield source
    for folder, below, files in os.walk(source):
        below[:] = sorted(name for name in below if not name.startswith("."))
        # A user's own loop may keep a recipe.yaml too, and a run may have lost any one file.
        if RECIPE_FILE in files and {RUN_FILE, CHECKPOINT_FILE, RESULT_FILE} & {*files}:
            yield Path(folder)
        elif CURVE_FILE in files:
            yield Path(folder, CURVE_FILE)


def _own_name(source: Path) -> str:
    whole = Path(os.path.abspath(source))  # noqa: PTH100 - `resolve` would follow a link's name
    if whole.name == CURVE_FILE:
        return whole.parent.name
    return whole.stem if whole.is_file() else whole.name


def _check_count(count: int) -> None:
    if count > MAX_CURVES:
        raise InputError(f"These are more runs than the limit of {MAX_CURVES:,}.")


def find_curves(
    sources: Sequence[Path], track: Track | None, columns: Mapping[str, str]
) -> tuple[list[Curve], list[Path]]:
    """The curves and the run folders in `sources`. A curve with no learner takes its source's name.

    `track` and `columns` are for the sources that are files, since a folder's curves are our own.
    """
    names = [_own_name(source) for source in sources]
    found: dict[Path, tuple[Path, str]] = {}  # by real path, so that nothing is counted twice
    for source, name in zip(sources, names, strict=True):
        if not source.exists():
            raise InputError(f"There is no file or folder called {source}.")
        is_stray = source.name == LEVELS_FOLDER and len(sources) > 1  # as `runs/*` gives it
        if not (paths := list(_search(source))) and not is_stray:
            raise InputError(
                f"{source} holds no curve. Name a folder of Charts, a run, a sweep or a CSV file."
            )
        for path in paths:
            found.setdefault(
                real_path(path), (path, name if names.count(name) == 1 else str(source))
            )
    _check_count(len(found))
    if (track or columns) and not any(source.is_file() for source in sources):
        raise InputError("rules and columns are for CSV files, and no source is one.")
    curves = []
    for path, name in found.values():
        chosen = columns if path in sources else {}
        for curve in read_curves(path, track, chosen) if path.is_file() else ():
            curve.learner = curve.learner or name
            curves.append(curve)
    _check_count(len(curves))
    return curves, [path for path, _ in found.values() if path.is_dir()]
