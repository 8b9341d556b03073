"""One run's learning curve, and the mean of several."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from yahtzee_agents.evaluation.statistics import Estimate, mean_of

if TYPE_CHECKING:  # it loads Numba, and `--help` loads this
    from yahtzee_agents.evaluation.tracks import Track

MOST_POINTS = 500
# In the order of a table's rows.
KINDS = ("model-free", "learned-model", "model-based", "imitation", "heuristic")
MODEL_FREE, LEARNED_MODEL, MODEL_BASED, IMITATION, HEURISTIC = KINDS

Point = dict[str, float]  # `steps`, and the figures measured at that step
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass
class Curve:
    """One run of one learner. A heuristic has a final grading and no points."""

    learner: str
    track: "Track"
    kind: str | None = None
    seed: str = ""
    points: list[Point] = field(default_factory=list)  # in order of steps
    final: Point | None = None  # graded on the final dice; `points` use the validation dice


def kind_of(model_based: bool) -> str:
    return MODEL_BASED if model_based else MODEL_FREE


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def across_seeds(
    seeds: Sequence[Sequence[Point]], axis: str, measure: str
) -> list[tuple[float, Estimate]]:
    """The mean of `axis`, and of `measure`, at each step in the range that all seeds cover.

    A seed that has no point at a step is interpolated linearly.
    """
    seeds = [[point for point in seed if axis in point and measure in point] for seed in seeds]
    if not (seeds := [seed for seed in seeds if seed]):
        return []
    own = [[point["steps"] for point in seed] for seed in seeds]
    first, last = max(steps[0] for steps in own), min(steps[-1] for steps in own)
    shared = sorted({step for steps in own for step in steps if first <= step <= last})
    if len(shared) > MOST_POINTS:  # or the work could grow with the square of the seeds
        shared = np.take(shared, np.linspace(0, len(shared) - 1, MOST_POINTS).astype(int)).tolist()
    places, values = (
        np.transpose(
            [
                np.interp(shared, steps, [point[key] for point in seed])
                for steps, seed in zip(own, seeds, strict=True)
            ]
        )
        for key in (axis, measure)
    )
    return [(float(x.mean()), mean_of(y)) for x, y in zip(places, values, strict=True)]
