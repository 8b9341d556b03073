"""The benchmark's results: for each game, a row for each learner and heuristic."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

from yahtzee_agents.evaluation.statistics import as_keys, mean_at
from yahtzee_agents.reports.curves.curve import HEURISTIC, KINDS, Curve, Point, grouped
from yahtzee_agents.support.schema import validate
from yahtzee_agents.training.recipe_files import shipped_folder
from yahtzee_agents.training.sweeps.plan import SweepFile
from yahtzee_env import Rules, resolve_rules
from yahtzee_env.game.rules import title
from yahtzee_env.support.documents import read_yaml
from yahtzee_env.support.errors import quoted

_SAME_LENGTH = 0.95


@functools.cache
def budgets() -> dict[Rules, int]:
    """Each game's budget of steps, read from the benchmark's sweep file."""
    sweep = validate(SweepFile, read_yaml(shipped_folder() / "sweeps" / "benchmark.yaml"))
    return {resolve_rules(v["rules"]): int(v["total_timesteps"]) for v in sweep.variants.values()}


def measure_of(curves: Sequence[Curve]) -> str:
    """`regret`, or `score` if no learner has a regret or only the score is common to all."""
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
            f"The seeds of {quoted(seeds[0].learner)} on {title(seeds[0].rules)} end at steps "
            f"from {min(steps):,.0f} to {max(steps):,.0f}. Its line stops with the shortest.",
            stacklevel=2,
        )
    row: dict[str, Any] = {"name": seeds[0].learner, "kind": seeds[0].kind, "runs": len(seeds)}
    row["final"] = all(end is curve.final for end, curve in zip(ends, seeds, strict=True))
    for key in ("steps", "cpu_seconds"):
        mean = mean_at(key, ends)
        row[key] = mean and mean.value
    for key in ("regret", "score"):
        row |= as_keys(mean_at(key, ends), key, f"{key}_ci95")
    if row["kind"] == HEURISTIC and "margin" in ends[0] and row[measure] is not None:
        row[f"{measure}_ci95"] = [row[measure] + side * ends[0]["margin"] for side in (-1, 1)]
    return row


def game_results(rules: Rules, curves: Sequence[Curve]) -> dict[str, Any]:
    """One game's rows, sorted by kind and then from best to worst."""
    measure = measure_of(curves)
    rows = [_row(seeds, measure) for seeds in grouped(curves, lambda c: c.learner).values()]
    kinds, sign = [None, *KINDS], 1 if measure == "regret" else -1
    rows.sort(key=lambda r: (kinds.index(r["kind"]), r[measure] is None, sign * (r[measure] or 0)))
    budget = budgets().get(rules)
    return {"rules": str(rules), "budget": budget, "measure": measure, "learners": rows}
