"""Finding curves in the files, folders and runs that a user names."""

import contextlib
import functools
import hashlib
import json
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from yahtzee_agents.algorithms.recipe import PLACEMENT_KEYS, Recipe
from yahtzee_agents.evaluation.validation import FINAL_GAMES, FINAL_SEED, Track, grade_finally
from yahtzee_agents.experiments.curve_files import read_curves
from yahtzee_agents.experiments.local import Tell
from yahtzee_agents.experiments.plan import setting_of
from yahtzee_agents.experiments.results import grouped, run_curve, track_of
from yahtzee_agents.players.loading import as_player
from yahtzee_agents.support.run_folder import (
    BASELINES_FOLDER,
    CHECKPOINT_FILE,
    FINAL_FILE,
    KEPT_FOLDER,
    RECIPE_FILE,
    RESULT_FILE,
    RUN_FILE,
    RUN_FORMAT_VERSION,
    WEIGHTS_FILE,
    kept_checkpoints,
    resume_command,
)
from yahtzee_agents.support.schema import Schema, validate
from yahtzee_agents.training.curves import CURVE_FILE, Curve, Point
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_env import InputError, resolve_rules
from yahtzee_env.support.documents import read_json
from yahtzee_env.support.storage import real_path, write_atomically

_MAX_RUNS = 2000
# Runs that differ only in these keys count as seeds of one learner.
_SAME_LEARNER_KEYS = {"seed", "chart_points", *PLACEMENT_KEYS}
_SELF_PLAY_STARTS = [(resolve_rules("tiny"), name) for name in ("ppo", "td")]


class _Graded(Schema):
    """The content of `final.json`."""

    format_version: int = RUN_FORMAT_VERSION
    weights_sha256: str
    games: int
    seed: int
    figures: Point


class _Run(NamedTuple):
    folder: Path
    recipe: Recipe


def _final_grade(folder: Path, track: Track, tell: Tell, trust_code: bool) -> Point:
    """The run's final grading. It is cached in the folder until the weights change."""
    weights = hashlib.sha256((folder / WEIGHTS_FILE).read_bytes()).hexdigest()
    with contextlib.suppress(OSError, InputError):
        kept = validate(_Graded, read_json(folder / FINAL_FILE))
        if (kept.weights_sha256, kept.games, kept.seed) == (weights, FINAL_GAMES, FINAL_SEED):
            return kept.figures
    tell(f"Grading {folder}")
    figures = grade_finally(as_player(folder, track.rules, trust_code=trust_code), track)
    graded = _Graded(weights_sha256=weights, games=FINAL_GAMES, seed=FINAL_SEED, figures=figures)
    with contextlib.suppress(OSError):
        write_atomically(folder / FINAL_FILE, json.dumps(graded.model_dump(), indent=2) + "\n")
    return figures


def _graded_curve(run: _Run, name: str, grade: Callable[[Path, Track], Point]) -> Curve:
    curve = run_curve(run.folder, run.recipe, name)
    spent = {
        point["steps"]: {key: point[key] for key in ("steps", "cpu_seconds") if key in point}
        for point in curve.points
    }
    last = curve.points[-1]["steps"]
    curve.final = spent[last] | grade(run.folder, curve.track)
    if curve.track.self_play:  # a validation has no exploitability, so the kept weights are graded
        curve.points = []
        for folder in kept_checkpoints(run.folder / KEPT_FOLDER):
            if folder.name.isdecimal() and (steps := int(folder.name)):
                metrics = curve.final if steps == last else grade(folder, curve.track)
                curve.points.append(spent.get(steps, {"steps": steps}) | metrics)
    return curve


def _usable(folder: Path) -> _Run | None:
    recipe = load_recipe(folder / RECIPE_FILE)
    if recipe.game == "versus" and (recipe.rules, recipe.start_from) not in _SELF_PLAY_STARTS:
        why = "the benchmark is played alone, apart from tiny from the weights of ppo or td."
    elif recipe.game != "versus" and recipe.start_from is not None:
        why = "it began from trained weights, and the benchmark's runs begin from scratch."
    elif not (folder / RESULT_FILE).exists():
        why = f"it is not finished. To go on: {resume_command(folder)}"
    else:
        return _Run(folder, recipe)
    warnings.warn(f"{folder} is left out: {why}", stacklevel=2)
    return None


def run_curves(folders: Sequence[Path], tell: Tell, trust_code: bool) -> list[Curve]:
    """A curve for each run, named after its algorithm unless two recipes share that on one game."""
    runs = [run for run in map(_usable, folders) if run]
    learners = grouped(runs, lambda run: run.recipe.model_dump_json(exclude=_SAME_LEARNER_KEYS))
    namesakes = grouped(learners.values(), lambda s: (s[0].recipe.algorithm, track_of(s[0].recipe)))
    grade = functools.partial(_final_grade, tell=tell, trust_code=trust_code)
    curves = []
    for rivals in namesakes.values():
        names = [setting_of(seeds[0].folder) or seeds[0].folder.name for seeds in rivals]
        if len(rivals) == 1:
            names = [rivals[0][0].recipe.algorithm]
        elif len(set(names)) < len(names):
            names = [str(seeds[0].folder) for seeds in rivals]
        for name, seeds in zip(names, rivals, strict=True):
            # The same recipe and seed give the same run, so a repeat is not an independent sample.
            different = {run.recipe.seed: run for run in seeds}
            curves += [_graded_curve(different[seed], name, grade) for seed in sorted(different)]
    return curves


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
        is_stray = source.name == BASELINES_FOLDER and len(sources) > 1  # as `runs/*` gives it
        if not (paths := list(_search(source))) and not is_stray:
            raise InputError(
                f"{source} holds no curve. Name a folder of Charts, a run, a sweep or a CSV file."
            )
        for path in paths:
            found.setdefault(
                real_path(path), (path, name if names.count(name) == 1 else str(source))
            )
    if (track or columns) and not any(source.is_file() for source in sources):
        raise InputError("rules and columns are for CSV files, and no source is one.")
    curves, folders = [], []
    for path, name in found.values():
        if path.is_dir():
            folders.append(path)
            continue
        for curve in read_curves(path, track, columns if path in sources else {}):
            curve.learner = curve.learner or name
            curves.append(curve)
    if len(curves) + len(folders) > _MAX_RUNS:
        raise InputError(f"These are more runs than the limit of {_MAX_RUNS:,}.")
    return curves, folders
