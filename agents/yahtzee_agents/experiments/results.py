"""What sweeps and the benchmark share: a run's curve, kinds of learner, and means across seeds."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field

from yahtzee_agents.algorithms.recipe import Recipe
from yahtzee_agents.evaluation.statistics import Estimate, as_keys, mean_at
from yahtzee_agents.evaluation.validation import Track
from yahtzee_agents.support.run_folder import RESULT_FILE, RUN_FORMAT_VERSION
from yahtzee_agents.support.schema import Schema, check_format, validate
from yahtzee_agents.training.curves import Curve, Point
from yahtzee_env.support.documents import read_json

# In the order of a table's rows.
KINDS = ("model-free", "learned-model", "model-based", "imitation", "heuristic")
MODEL_FREE, LEARNED_MODEL, MODEL_BASED, IMITATION, HEURISTIC = KINDS

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class _Result(Schema):
    format_version: int
    steps: int
    seconds: float
    validations: Annotated[list[Point], Field(min_length=1)]


def track_of(recipe: Recipe) -> Track:
    return Track(recipe.rules, recipe.target, recipe.game == "versus")


def run_curve(folder: Path, recipe: Recipe, name: str) -> Curve:
    """The validations of the finished run in `folder`."""
    document = read_json(folder / RESULT_FILE)
    check_format(document, "run's result", RUN_FORMAT_VERSION)
    points = validate(_Result, document).validations
    kind = MODEL_BASED if recipe.model_based else MODEL_FREE
    return Curve(name, track_of(recipe), kind, str(recipe.seed), points)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_learner(curves: Iterable[Curve]) -> list[list[Curve]]:
    """The seeds of each learner."""
    return list(grouped(curves, lambda curve: curve.learner).values())


def learner_row(curve: Curve, ends: Sequence[Point], metrics: Iterable[str]) -> dict[str, Any]:
    """A learner's row of a table, from any one of its curves and the end of each."""
    row: dict[str, Any] = {"name": curve.learner, "kind": curve.kind, "runs": len(ends)}
    for key in ("steps", "cpu_seconds"):
        mean = mean_at(key, ends)
        row[key] = mean and mean.value
    for key in metrics:
        row |= as_keys(mean_at(key, ends), key, f"{key}_ci95")
    return row


def format_metric(row: dict[str, Any], key: str, scale: int = 1) -> str:
    """A metric with its margin, to two decimals or to two significant digits if it is small."""
    digits = min(max(2, 1 - math.floor(math.log10(abs(scale * row[key]) or 1))), 6)
    return Estimate(row[key], row[f"{key}_ci95"]).words(digits, scale)
