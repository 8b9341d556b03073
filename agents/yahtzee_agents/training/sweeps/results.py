"""What a sweep found: figures across seeds, learning curves, and TensorBoard's HParams."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from yahtzee_agents.evaluation.statistics import as_keys, mean_at
from yahtzee_agents.reports.curves.curve import grouped, kind_of
from yahtzee_agents.reports.curves.pictures import Line, Panel, draw_curves, is_picture
from yahtzee_agents.reports.sweep_summary import sweep_blocks
from yahtzee_agents.reports.tables import ResultDict
from yahtzee_agents.reports.tensorboard import summaries
from yahtzee_agents.reports.tensorboard.events import EventLog
from yahtzee_agents.support.csv_writing import as_cell, csv_file
from yahtzee_agents.support.outputs import IsOurs, Outputs, is_ours
from yahtzee_agents.training.sweeps.folders import SUMMARY_FILE, Result, read_result
from yahtzee_agents.training.sweeps.plan import Run
from yahtzee_env.game.rules import title
from yahtzee_env.support.strings import printable

_PICTURE_FILE, _CURVES_FILE = "curves.png", "curves.csv"
# Each file of the summary, and how to know one that a sweep wrote.
_FILES: dict[str, IsOurs] = {
    SUMMARY_FILE: re.compile(rb'\{\s+"folder": .*\s+"measure": .*\s+"settings": \[').match,
    _PICTURE_FILE: is_picture,
    _CURVES_FILE: re.compile(rb'(\xef\xbb\xbf)?"setting","seed","steps",').match,
}


class _Finished(NamedTuple):
    run: Run
    result: Result

    @property
    def kind(self) -> str:
        return kind_of(self.run.recipe.model_based)

    @property
    def points(self) -> list[dict[str, float]]:
        """The validations, with the adjusted win rate in place of the raw one if there is one."""
        return [
            point | {"win_rate": point["adjusted_win_rate"]}
            if "adjusted_win_rate" in point
            else point
            for point in self.result.validations
        ]


def _measure(runs: Sequence[Run], finished: Sequence[_Finished]) -> str:
    """The best measure that all the runs have. A game that is too large to solve has no regret."""
    best = "win_rate" if runs[0].recipe.game == "versus" else "regret"
    points = (point for _, result in finished for point in result.validations)
    return best if all(best in point for point in points) else "score"


def _write_hparams(folder: Path, finished: Sequence[_Finished]) -> None:
    """Write the settings that differ between runs, for TensorBoard's HParams page."""
    recipes = [
        one.run.recipe.model_dump(mode="json")
        | {"rules": title(one.run.recipe.rules), "kind": one.kind}
        for one in finished
    ]
    firsts = {key: value for recipe in reversed(recipes) for key, value in recipe.items()}
    varied = {key for recipe in recipes for key in recipe if recipe[key] != firsts[key]}
    events = EventLog(folder / "hparams")
    events.rewind({})
    for one, recipe in zip(finished, recipes, strict=True):
        run, result = one
        settings = {"setting": run.setting, "seed": run.recipe.seed}
        settings |= {key: value for key, value in recipe.items() if key in varied}
        shown = {
            k: v if isinstance(v, int | float) else printable(str(v)) for k, v in settings.items()
        }
        finals = {f"final/{key}": one.points[-1][key] for key in ("score", _measure([run], [one]))}
        events.write(result.steps, summaries.hparams(shown, finals), line=run.folder.as_posix())


def _write_curves(path: Path, finished: Sequence[_Finished], outputs: Outputs) -> None:
    """A row for each run and validation. Runs may differ in their figures, so some are empty."""
    keys = dict.fromkeys(k for _, result in finished for point in result.validations for k in point)
    del keys["steps"]
    is_mixed = len({(run.recipe.algorithm, run.recipe.rules) for run, _ in finished}) > 1
    heads = ["setting", "seed", "steps", *map(as_cell, keys)]
    heads += ["algorithm", "kind", "rules"] * is_mixed
    with csv_file(path, heads, outputs.write) as add_rows:
        assert add_rows
        for one in finished:
            recipe = one.run.recipe
            first = [as_cell(one.run.setting), recipe.seed]
            last = [recipe.algorithm, one.kind, str(recipe.rules)] * is_mixed
            add_rows(
                [*first, int(point["steps"]), *map(point.get, keys), *last]
                for point in one.result.validations
            )


def _row(seeds: Sequence[_Finished], measure: str) -> dict[str, Any]:
    (run, result), ends = seeds[0], [one.points[-1] for one in seeds]
    row: dict[str, Any] = {"name": run.setting, "runs": len(seeds), "steps": result.steps}
    row["seconds"] = float(np.mean([one.result.seconds for one in seeds]))
    cpu_seconds = mean_at("cpu_seconds", ends)
    row["cpu_seconds"] = cpu_seconds and cpu_seconds.value
    row |= {"algorithm": run.recipe.algorithm, "kind": seeds[0].kind}
    row |= {"rules": str(run.recipe.rules), "measure": measure}
    for key in ("score", measure):
        row |= as_keys(mean_at(key, ends), key, f"{key}_ci95")
    return row


def _picture(finished: Sequence[_Finished], panels: Sequence[Panel]) -> bytes:
    points = (point for _, result in finished for point in result.validations)
    axes = ["steps", *["cpu_seconds"] * all("cpu_seconds" in point for point in points)]
    return draw_curves(panels, axes)


def _is_learners_by_games(runs: Sequence[Run]) -> bool:
    """Whether each learner has one setting in each game, so that lines can be named by learner."""
    pairs = {run.setting: (run.recipe.algorithm, run.recipe.rules) for run in runs}.values()
    learners, games = map(set, zip(*pairs, strict=True))
    return len(set(pairs)) == len(pairs) and len(learners) > 1 and len(games) > 1


def claim_summary(folder: Path, outputs: Outputs) -> None:
    for name, ours in _FILES.items():
        outputs.claim(folder / name, ours)


def summarise(
    folder: Path, runs: Sequence[Run], failed: dict[str, str], outputs: Outputs
) -> dict[str, Any]:
    """Write the summary of the finished runs into `folder`, and return it."""
    finished = [_Finished(r, read_result(folder / r.folder)) for r in runs if r.name not in failed]
    rows: dict[str, dict[str, Any]] = {}
    panels, by_learner = [], _is_learners_by_games(runs)
    for rules, played in grouped(finished, lambda one: one.run.recipe.rules).items():
        measure, settings = _measure(runs, played), grouped(played, lambda one: one.run.setting)
        rows |= {setting: _row(seeds, measure) for setting, seeds in settings.items()}
        learners = [seeds[0].run.recipe.algorithm for seeds in settings.values()]
        lines = [
            Line(name, seeds[0].kind, [one.points for one in seeds])
            for name, seeds in zip(
                learners if by_learner else settings, settings.values(), strict=True
            )
        ]
        panels.append(Panel(title(rules), measure, lines, {}))
    summary = {
        "folder": str(folder),
        "measure": _measure(runs, finished),
        "settings": [rows[name] for name in dict.fromkeys(run.setting for run, _ in finished)],
        "failed": [{"name": name, "cause": cause} for name, cause in failed.items()],
    }
    outputs.write(folder / SUMMARY_FILE, json.dumps(summary, indent=2) + "\n")
    if finished:
        outputs.write(folder / _PICTURE_FILE, _picture(finished, panels))
        _write_curves(folder / _CURVES_FILE, finished, outputs)
    else:  # the curves of an earlier sweep would not match these results
        for name in (_PICTURE_FILE, _CURVES_FILE):
            if is_ours(folder / name, _FILES[name]):
                (folder / name).unlink()
    _write_hparams(folder, finished)
    return ResultDict(summary, sweep_blocks)
