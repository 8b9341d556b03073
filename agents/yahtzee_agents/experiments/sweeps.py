"""`sweep`: training its runs, and summarising them as tables, curves and HParams."""

import contextlib
import json
import math
import re
import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, StringConstraints

from yahtzee_agents.evaluation.statistics import Estimate, as_keys, mean_at
from yahtzee_agents.evaluation.tables import Blocks, ResultDict, Table, rules_title
from yahtzee_agents.experiments.cluster import connect, run_on_cluster
from yahtzee_agents.experiments.local import Tell, run_locally
from yahtzee_agents.experiments.pictures import Line, Panel, draw_curves, is_picture
from yahtzee_agents.experiments.plan import (
    MAX_RUNS,
    SUMMARY_FILE,
    Result,
    Run,
    is_from_version_1,
    plan_runs,
    prepare,
    read_result,
)
from yahtzee_agents.support.interrupts import handling
from yahtzee_agents.support.outputs import IsOurs, Outputs, as_cell, csv_file, is_ours
from yahtzee_agents.support.run_folder import RESULT_FILE, locked
from yahtzee_agents.support.schema import Schema, validate
from yahtzee_agents.training.curves import KINDS, MODEL_FREE, grouped, kind_of
from yahtzee_agents.training.events import EventLog, hparams
from yahtzee_agents.training.recipes import find_config
from yahtzee_env.game.rules import title
from yahtzee_env.support.documents import Document, user_path
from yahtzee_env.support.errors import whole_number
from yahtzee_env.support.machine import usable_cores
from yahtzee_env.support.strings import printable

_COLUMNS = {"score": ("Score", 1), "regret": ("Regret", 1), "win_rate": ("Wins %", 100)}


def figure_words(row: dict[str, Any], key: str, scale: int = 1) -> str:
    """A figure with its margin, to two decimals or to two significant digits if it is small."""
    digits = min(max(2, 1 - math.floor(math.log10(abs(scale * row[key]) or 1))), 6)
    return Estimate(row[key], row[f"{key}_ci95"]).words(digits, scale)


def _table(rows: Sequence[dict[str, Any]]) -> Table:
    shown = {key: _COLUMNS[key] for key in ("score", rows[0]["measure"])}
    cells = [
        [
            row["name"] + ("" if row["kind"] == MODEL_FREE else f" ({row['kind']})"),
            str(row["runs"]),
            f"{row['steps']:,.0f}",
            f"{row['seconds']:.0f}",
            *(figure_words(row, key, scale) for key, (_, scale) in shown.items()),
        ]
        for row in sorted(rows, key=lambda row: KINDS.index(row["kind"]))
    ]
    heads = ["Setting", "Seeds", "Steps", "Seconds"]
    return Table([*heads, *(f"{head} ± 95%" for head, _ in shown.values())], cells)


def sweep_blocks(result: dict[str, Any]) -> Blocks:
    """Figures from different games do not compare, so each game has a table."""
    games = grouped(result["settings"], rules_title)
    for game, rows in games.items():
        if len(games) > 1:
            yield f"{game}:"
        yield _table(rows)
    if games:
        yield f"The table, the curves and TensorBoard's HParams are in {result['folder']}"
    if result["failed"]:
        yield f"{len(result['failed'])} failed. The same command tries them again."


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
        events.write(result.steps, hparams(shown, finals), line=run.folder.as_posix())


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


_Address = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    BeforeValidator(lambda given: getattr(given, "scheduler_address", given)),
]


class _Arguments(Schema):
    file: Path
    out: Path | None
    scheduler: _Address | None
    tell: Tell


def sweep(
    file: str | Path,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    tell: Callable[[str], None] = lambda line: None,
    overwrite: bool = False,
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

    Returns:
        What `results.json` holds: `folder`, `measure`, `settings` and `failed`. Each setting has
        its final `score` and the figure that its `measure` names, with 95% intervals across seeds.
        Each failed run has its `name` and `cause`. A notebook shows the dict as tables.

    Raises:
        InputError: If an argument or the file is invalid, or the scheduler does not answer. Also if
            `out` is in use, holds a run with the same name and other settings, or holds a file of
            the user's that the results would replace.
        KeyboardInterrupt: On Ctrl-C or SIGTERM, once the runs are saved.
    """
    outputs = Outputs(overwrite)
    arguments = {"file": file, "out": out, "scheduler": scheduler, "tell": tell}
    given = validate(_Arguments, Document("sweep", arguments))
    path = find_config(given.file, "sweep")
    root = Path("sweeps", path.stem) if given.out is None else user_path(given.out)
    runs = plan_runs(path, is_from_version_1(root))
    if jobs is None:
        threads = (1 if run.recipe.threads == "auto" else run.recipe.threads for run in runs)
        jobs = max(usable_cores() // max(threads), 1)
    else:
        jobs = whole_number("jobs", jobs, 1, MAX_RUNS)
        if given.scheduler:
            tell("--jobs is not used on a cluster, where each thread of a worker takes one run.")
    with contextlib.ExitStack() as stack:
        # Slurm and `kill` stop a sweep as Ctrl-C does.
        stack.enter_context(handling(signal.SIGTERM, signal.default_int_handler))
        client = given.scheduler and stack.enter_context(connect(given.scheduler))

        claim_summary(root, outputs)
        stack.enter_context(locked(root))
        for run in runs:
            prepare(run, root / run.folder, is_remote=client is not None)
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
            run_locally(list(left), jobs, on_end, tell)
        else:
            run_on_cluster(list(left), client, on_end, tell)

        return summarise(root, runs, {name: why for name, why in ended.items() if why}, outputs)
