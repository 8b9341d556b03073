"""What a sweep found: figures across seeds, learning curves, and TensorBoard's HParams."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from yahtzee_agents.evaluation.plots import learning_curves
from yahtzee_agents.evaluation.spreadsheets import as_cell, csv_file
from yahtzee_agents.evaluation.statistics import mean_of
from yahtzee_agents.evaluation.tables import Shown, sweep_blocks
from yahtzee_agents.run_folder import RESULT_FILE, RUN_FORMAT_VERSION
from yahtzee_agents.schema import Schema, check_format, validate
from yahtzee_agents.sweeps.plan import Run
from yahtzee_agents.training.tensorboard import summaries
from yahtzee_agents.training.tensorboard.events import EventLog
from yahtzee_env.game.rules import title
from yahtzee_env.support.documents import read_json
from yahtzee_env.support.storage import write_atomically
from yahtzee_env.support.strings import printable


class Result(Schema):
    format_version: int
    steps: int
    seconds: float
    validations: Annotated[list[dict[str, float]], Field(min_length=1)]


def _read_result(folder: Path) -> Result:
    document = read_json(folder / RESULT_FILE)
    check_format(document, "run's result", RUN_FORMAT_VERSION)
    return validate(Result, document)


def _write_hparams(folder: Path, results: Sequence[tuple[Run, Result]], measure: str) -> None:
    recipes = [
        run.recipe.model_dump(mode="json") | {"rules": title(run.recipe.rules)}
        for run, _ in results
    ]
    varied = [key for key in recipes[0] if any(r[key] != recipes[0][key] for r in recipes)]
    events = EventLog(folder / "hparams")
    events.rewind({})
    for (run, result), recipe in zip(results, recipes, strict=True):
        settings = {"setting": run.setting, "seed": run.recipe.seed} | {
            k: recipe[k] for k in varied
        }
        shown = {
            k: v if isinstance(v, int | float) else printable(str(v)) for k, v in settings.items()
        }
        finals = {f"final/{key}": result.validations[-1][key] for key in ("score", measure)}
        events.write(result.steps, summaries.hparams(shown, finals), line=run.folder.as_posix())


def _write_curves(path: Path, results: Sequence[tuple[Run, Result]]) -> None:
    """A row for each run and validation. Games may differ in their figures, so some are empty."""
    points = [(run, point) for run, result in results for point in result.validations]
    keys = list(dict.fromkeys(key for _, point in points for key in point if key != "steps"))
    with csv_file(path, ["setting", "seed", "steps", *map(as_cell, keys)]) as add_rows:
        assert add_rows
        add_rows(
            [as_cell(run.setting), run.recipe.seed, int(point["steps"]), *map(point.get, keys)]
            for run, point in points
        )


def summarise(folder: Path, runs: Sequence[Run], failed: dict[str, str]) -> dict[str, Any]:
    """Write the summary of the finished runs into `folder`, and return it."""
    results = [(run, _read_result(folder / run.folder)) for run in runs if run.name not in failed]
    measure = "win_rate" if runs[0].recipe.game == "versus" else "regret"
    if any(measure not in point for _, result in results for point in result.validations):
        measure = "score"  # a game is too large to solve
    by_setting = defaultdict(list)
    for run, result in results:
        by_setting[run.setting].append(result)

    rows, curves = [], {}
    for setting, seeds in by_setting.items():
        row = {"name": setting, "runs": len(seeds), "steps": seeds[0].steps}
        row["seconds"] = float(np.mean([result.seconds for result in seeds]))
        for key in ("score", measure):
            row[key], ci95 = mean_of([result.validations[-1][key] for result in seeds])
            row[f"{key}_ci95"] = ci95 and list(ci95)
        rows.append(row)
        curves[setting] = {
            points[0]["steps"]: mean_of([point[measure] for point in points])
            for points in zip(*(result.validations for result in seeds), strict=True)
        }
    summary = {
        "folder": str(folder),
        "measure": measure,
        "settings": rows,
        "failed": [{"name": name, "cause": cause} for name, cause in failed.items()],
    }
    write_atomically(folder / "results.json", json.dumps(summary, indent=2) + "\n")
    if results:
        write_atomically(folder / "curves.png", learning_curves(curves, measure))
        _write_curves(folder / "curves.csv", results)
        _write_hparams(folder, results, measure)
    return Shown(summary, sweep_blocks)
