"""The benchmark's results: for each game, a row for each learner and heuristic."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

from yahtzee_agents.evaluation.statistics import as_keys, mean_at
from yahtzee_agents.evaluation.tracks import Track
from yahtzee_agents.reports.curves.curve import HEURISTIC, KINDS, Curve, Point, grouped
from yahtzee_agents.support.schema import validate
from yahtzee_agents.training.recipe_files import shipped_folder
from yahtzee_agents.training.sweeps.plan import SweepFile
from yahtzee_env import resolve_rules
from yahtzee_env.support.documents import read_yaml
from yahtzee_env.support.errors import quoted

_SAME_LENGTH = 0.95
_LEEWAY = 1.01  # a loop that steps many games at once may end a little past the budget
_SWEEPS = ("benchmark", "benchmark-target", "benchmark-self-play")


@functools.cache
def budgets() -> dict[Track, int]:
    """Each track's budget of steps, read from the benchmark's sweep files."""
    steps = {}
    for name in _SWEEPS:
        sweep = validate(SweepFile, read_yaml(shipped_folder() / "sweeps" / f"{name}.yaml"))
        for keys in (sweep.set | variant for variant in sweep.variants.values()):
            aim = keys.get("target"), keys.get("game") == "versus"
            steps[Track(resolve_rules(keys["rules"]), *aim)] = int(keys["total_timesteps"])
    return steps


def measure_of(curves: Sequence[Curve]) -> str:
    """Alone it is `regret`, or `score` if no learner has a regret or only that is common to all."""
    if curves[0].track.self_play:
        return "exploitability"
    learners = [curve for curve in curves if curve.kind != HEURISTIC] or curves
    figures = [set().union(*curve.points, curve.final or {}) for curve in learners]
    regrets, scores = (sum(name in had for had in figures) for name in ("regret", "score"))
    return "regret" if regrets and (regrets == len(figures) or scores < len(figures)) else "score"


def _end(curve: Curve, measure: str) -> Point:
    graded = [point for point in (*curve.points, curve.final or {}) if measure in point]
    return graded[-1] if graded else curve.final or curve.points[-1]


def _row(seeds: Sequence[Curve], measure: str) -> dict[str, Any]:
    ends = [_end(curve, measure) for curve in seeds]
    steps = [end.get("steps", 0) for end in ends]
    if min(steps) < _SAME_LENGTH * max(steps):
        warnings.warn(
            f"The seeds of {quoted(seeds[0].learner)} on {seeds[0].track.heading} end at steps "
            f"from {min(steps):,.0f} to {max(steps):,.0f}. Its line stops with the shortest.",
            stacklevel=2,
        )
    row: dict[str, Any] = {"name": seeds[0].learner, "kind": seeds[0].kind, "runs": len(seeds)}
    row["final"] = all(end is curve.final for end, curve in zip(ends, seeds, strict=True))
    for key in ("steps", "cpu_seconds"):
        mean = mean_at(key, ends)
        row[key] = mean and mean.value
    budget = budgets().get(seeds[0].track)
    row["over_budget"] = budget is not None and max(steps) > _LEEWAY * budget
    for key in dict.fromkeys(("regret", "score", measure)):
        row |= as_keys(mean_at(key, ends), key, f"{key}_ci95")
    if row["kind"] == HEURISTIC and "margin" in ends[0] and row[measure] is not None:
        row[f"{measure}_ci95"] = [row[measure] + side * ends[0]["margin"] for side in (-1, 1)]
    return row


def track_results(track: Track, curves: Sequence[Curve]) -> dict[str, Any]:
    """One track's rows, by kind and then from best to worst. Those over the budget come last."""
    measure = measure_of(curves)
    rows = [_row(seeds, measure) for seeds in grouped(curves, lambda c: c.learner).values()]
    kinds, sign = [None, *KINDS], -1 if measure == "score" else 1
    rows.sort(key=lambda r: (kinds.index(r["kind"]), r[measure] is None, sign * (r[measure] or 0)))
    rows.sort(key=lambda row: (row["over_budget"], row["name"] * row["over_budget"]))
    return {
        "track": track.heading,
        "rules": str(track.rules),
        "target": track.target,
        "budget": budgets().get(track),
        "measure": measure,
        "learners": rows,
    }
