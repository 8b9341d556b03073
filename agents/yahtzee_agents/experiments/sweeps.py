"""`sweep`: training its runs, and summarising them as tables, curves and HParams."""

import contextlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from yahtzee_agents.evaluation.tables import Blocks, ResultDict, Table, rules_title
from yahtzee_agents.experiments.cluster import connect, run_on_cluster
from yahtzee_agents.experiments.local import run_locally
from yahtzee_agents.experiments.pictures import Panel, draw_curves, is_picture
from yahtzee_agents.experiments.plan import (
    MAX_RUNS,
    SUMMARY_FILE,
    Run,
    is_from_version_1,
    plan_runs,
    prepare,
)
from yahtzee_agents.experiments.results import (
    KINDS,
    MODEL_FREE,
    by_learner,
    format_metric,
    grouped,
    learner_row,
    run_curve,
)
from yahtzee_agents.support.interrupts import kill_as_ctrl_c
from yahtzee_agents.support.outputs import IsOurs, Outputs, as_cell, csv_bytes, is_ours
from yahtzee_agents.support.run_folder import RESULT_FILE, locked
from yahtzee_agents.training.curves import Curve
from yahtzee_agents.training.events import EventLog, hparams
from yahtzee_agents.training.recipes import find_config
from yahtzee_env.game.rules import title
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import whole_number
from yahtzee_env.support.machine import usable_cores
from yahtzee_env.support.strings import printable

_PICTURE_FILE, _CURVES_FILE = "curves.png", "curves.csv"
# Each file of the summary, and how to know one that a sweep wrote.
_FILES: dict[str, IsOurs] = {
    SUMMARY_FILE: re.compile(rb'\{\s+"folder": .*\s+"measure": .*\s+"settings": \[').match,
    _PICTURE_FILE: is_picture,
    _CURVES_FILE: re.compile(rb'(\xef\xbb\xbf)?"setting","seed","steps",').match,
}
# Each metric's heading in the table, and its scale.
_COLUMNS = {"score": ("Score", 1), "regret": ("Regret", 1), "win_rate": ("Wins %", 100)}


def sweep(
    file: str | Path,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    tell: Callable[[str], None] = lambda line: None,
    overwrite: bool = False,
    trust_code: bool = False,
) -> dict[str, Any]:
    """Train each variant in a sweep file, at each point of its grid and on each seed.

    Finished runs are skipped and stopped ones are resumed, so calling this again completes a sweep.
    A run that fails does not stop the others.

    Args:
        file: A YAML sweep file, or the name of an included one: `"ablation"` or `"benchmark"`.
        out: The folder for the runs and the results. By default, `sweeps/` and the file's name.
        jobs: The number of local runs at a time. By default, as many as fit the cores.
        scheduler: The address of a Dask scheduler, or a Dask cluster, to train on.
        tell: Called with each line of progress.
        overwrite: Whether the results may replace files that no sweep wrote. Runs are always kept.
        trust_code: As in `train`.

    Returns:
        What `results.json` holds: `folder`, `measure`, `settings` and `failed`. Each setting has
        its final `score` and the metric that its `measure` names, with 95% intervals across seeds.
        Each failed run has its `name` and `cause`. A notebook shows the dict as tables.

    Raises:
        InputError: If an argument or the file is invalid, or the scheduler does not answer. Also if
            `out` is in use, holds a run with the same name and other settings, or holds a file of
            the user's that the results would replace.
        KeyboardInterrupt: On Ctrl-C or SIGTERM, once the runs are saved.
    """
    outputs = Outputs(overwrite)
    path = find_config(user_path(file, "file"), "sweep")
    root = Path("sweeps", path.stem) if out is None else user_path(out, "out")
    runs = plan_runs(path, is_from_version_1(root))
    if jobs is None:
        threads = (1 if run.recipe.threads == "auto" else run.recipe.threads for run in runs)
        jobs = max(usable_cores() // max(threads), 1)
    else:
        jobs = whole_number("jobs", jobs, 1, MAX_RUNS)
        if scheduler is not None:
            tell("--jobs is not used on a cluster, where each thread of a worker takes one run.")
    with contextlib.ExitStack() as stack:
        stack.enter_context(kill_as_ctrl_c())
        client = None if scheduler is None else stack.enter_context(connect(scheduler))
        for name, ours in _FILES.items():
            outputs.claim(root / name, ours)
        stack.enter_context(locked(root))
        for run in runs:
            prepare(run, root / run.folder, client is not None, trust_code)
        from yahtzee_agents.training.run import share_baselines

        share_baselines(root, [root / run.folder for run in runs])
        # The longest go first, so that no core waits at the end for a long run begun late.
        queue = sorted(runs, key=lambda run: -run.recipe.steps)
        left = {root / r.folder: r for r in queue if not (root / r.folder / RESULT_FILE).exists()}
        tell(f"{len(left)} of {len(runs)} runs to train, in {root}")
        ended: dict[str, str | None] = {}

        def on_end(folder: Path, failure: str | None) -> None:
            ended[left[folder].name] = failure
            outcome = f"FAILED: {failure}" if failure else "done"
            tell(f"[{len(ended)}/{len(left)}] {left[folder].name}: {outcome}")

        if client is None:
            run_locally(list(left), jobs, on_end, tell, trust_code)
        else:
            run_on_cluster(list(left), client, on_end, tell, trust_code)

        return _summarise(root, runs, {name: why for name, why in ended.items() if why}, outputs)


def _summarise(
    root: Path, planned: Sequence[Run], failed: dict[str, str], outputs: Outputs
) -> dict[str, Any]:
    """Write the summary of the finished runs into `root`, and return it."""
    runs = [run for run in planned if run.name not in failed]
    curves = [run_curve(root / run.folder, run.recipe, run.setting) for run in runs]
    table = _curves_csv(runs, curves)
    for point in (point for curve in curves for point in curve.points):
        if "adjusted_win_rate" in point:  # only the CSV file keeps the raw rate
            point["win_rate"] = point["adjusted_win_rate"]

    best = "win_rate" if planned[0].recipe.game == "versus" else "regret"
    games = grouped(curves, lambda curve: curve.track)
    measures = {track: _measure(game, best) for track, game in games.items()}
    algorithms = {run.setting: run.recipe.algorithm for run in runs}
    summary = {
        "folder": str(root),
        "measure": _measure(curves, best),
        "settings": [
            _row(seeds, algorithms[seeds[0].learner], measures[seeds[0].track])
            for seeds in by_learner(curves)
        ],
        "failed": [{"name": name, "cause": cause} for name, cause in failed.items()],
    }
    outputs.write(root / SUMMARY_FILE, json.dumps(summary, indent=2) + "\n")
    if runs:
        if _is_learners_by_games(planned):
            for game in games.values():
                game[:] = [replace(curve, learner=algorithms[curve.learner]) for curve in game]
        panels = [Panel(game, measures[track]) for track, game in games.items()]
        is_timed = all("cpu_seconds" in point for curve in curves for point in curve.points)
        x_axes = ("steps", "cpu_seconds") if is_timed else ("steps",)
        outputs.write(root / _PICTURE_FILE, draw_curves(panels, x_axes))
        outputs.write(root / _CURVES_FILE, table)
    else:  # the curves of an earlier sweep would not match these results
        for name in (_PICTURE_FILE, _CURVES_FILE):
            if is_ours(root / name, _FILES[name]):
                (root / name).unlink()
    _write_hparams(root, runs, curves, best)
    return ResultDict(summary, sweep_blocks)


def _measure(curves: Sequence[Curve], best: str) -> str:
    """`best` if every point has it, or else the score. A game too large to solve has no regret."""
    return best if all(best in point for curve in curves for point in curve.points) else "score"


def _row(seeds: Sequence[Curve], algorithm: str, measure: str) -> dict[str, Any]:
    ends = [curve.points[-1] for curve in seeds]
    return learner_row(seeds[0], ends, ("score", measure)) | {
        "steps": int(ends[0]["steps"]),
        "seconds": float(np.mean([end["seconds"] for end in ends])),
        "algorithm": algorithm,
        "rules": str(seeds[0].track.rules),
        "measure": measure,
    }


def _is_learners_by_games(runs: Sequence[Run]) -> bool:
    """Whether each learner has one setting in each game, so that lines can be named by learner."""
    pairs = {run.setting: (run.recipe.algorithm, run.recipe.rules) for run in runs}.values()
    learners, games = map(set, zip(*pairs, strict=True))
    return len(set(pairs)) == len(pairs) and len(learners) > 1 and len(games) > 1


def _curves_csv(runs: Sequence[Run], curves: Sequence[Curve]) -> bytes:
    """A row for each run and validation. Runs may differ in their metrics, so some are empty."""
    points = (point for curve in curves for point in curve.points)
    keys = dict.fromkeys(key for point in points for key in point if key != "steps")
    rows: list[list[object]] = [
        ["setting", "seed", "steps", *map(as_cell, keys), "algorithm", "kind", "rules"]
    ]
    for run, curve in zip(runs, curves, strict=True):
        first = [as_cell(run.setting), run.recipe.seed]
        last = [run.recipe.algorithm, curve.kind, str(run.recipe.rules)]
        rows += [[*first, int(p["steps"]), *map(p.get, keys), *last] for p in curve.points]
    return csv_bytes(rows)


def _write_hparams(root: Path, runs: Sequence[Run], curves: Sequence[Curve], best: str) -> None:
    """Write the settings that differ between runs, for TensorBoard's HParams page."""
    recipes = [
        run.recipe.model_dump(mode="json") | {"rules": title(run.recipe.rules), "kind": curve.kind}
        for run, curve in zip(runs, curves, strict=True)
    ]
    firsts = {key: value for recipe in reversed(recipes) for key, value in recipe.items()}
    varied = {key for recipe in recipes for key in recipe if recipe[key] != firsts[key]}
    events = EventLog(root / "hparams")
    events.rewind({})
    for run, curve, recipe in zip(runs, curves, recipes, strict=True):
        settings = {"setting": run.setting, "seed": run.recipe.seed}
        settings |= {key: value for key, value in recipe.items() if key in varied}
        shown = {
            k: v if isinstance(v, int | float) else printable(str(v)) for k, v in settings.items()
        }
        end = curve.points[-1]
        finals = {f"final/{key}": end[key] for key in ("score", _measure([curve], best))}
        events.write(int(end["steps"]), hparams(shown, finals), run.folder.as_posix())


def _table(rows: Sequence[dict[str, Any]]) -> Table:
    shown = {key: _COLUMNS[key] for key in ("score", rows[0]["measure"])}
    cells = [
        [
            row["name"] + ("" if row["kind"] == MODEL_FREE else f" ({row['kind']})"),
            str(row["runs"]),
            f"{row['steps']:,.0f}",
            f"{row['seconds']:.0f}",
            *(format_metric(row, key, scale) for key, (_, scale) in shown.items()),
        ]
        for row in sorted(rows, key=lambda row: KINDS.index(row["kind"]))
    ]
    heads = ["Setting", "Seeds", "Steps", "Seconds"]
    return Table([*heads, *(f"{head} ± 95%" for head, _ in shown.values())], cells)


def sweep_blocks(result: dict[str, Any]) -> Blocks:
    """Results from different games do not compare, so each game has a table."""
    games = grouped(result["settings"], rules_title)
    for game, rows in games.items():
        if len(games) > 1:
            yield f"{game}:"
        yield _table(rows)
    if games:
        yield f"The table, the curves and TensorBoard's HParams are in {result['folder']}"
    if result["failed"]:
        yield f"{len(result['failed'])} failed. The same command tries them again."
