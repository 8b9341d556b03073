"""`benchmark`: a table and a picture of a user's curves beside the reference learners'."""

import functools
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from yahtzee_agents.evaluation.tables import Blocks, ResultDict, Table
from yahtzee_agents.evaluation.validation import (
    FINAL_GAMES,
    FINAL_SEED,
    Track,
    grade_finally,
    read_track,
)
from yahtzee_agents.experiments.curve_files import read_curves, read_kind
from yahtzee_agents.experiments.local import Tell
from yahtzee_agents.experiments.pictures import FORMATS, Panel, draw_curves, is_picture
from yahtzee_agents.experiments.plan import SweepFile
from yahtzee_agents.experiments.results import (
    HEURISTIC,
    KINDS,
    by_learner,
    format_metric,
    grouped,
    learner_row,
)
from yahtzee_agents.experiments.sources import find_curves, run_curves
from yahtzee_agents.players.heuristics import baselines_for
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.support.outputs import Outputs
from yahtzee_agents.support.schema import validate
from yahtzee_agents.training.curves import COLUMNS, Curve, Point, curves_csv
from yahtzee_agents.training.recipes import shipped_folder
from yahtzee_env import InputError, RulesLike, resolve_rules
from yahtzee_env.support.documents import read_yaml, user_path
from yahtzee_env.support.errors import one_of, quoted
from yahtzee_env.support.strings import printable

SHIPPED = Path(__file__).with_name("reference.csv")
_MAX_TRACKS = 24
_SAME_LENGTH = 0.95  # a seed that ends before this share of the longest gets a warning
_LEEWAY = 1.01  # a loop that steps many games at once may end a little past the budget
_SWEEPS = ("benchmark", "benchmark-target", "benchmark-self-play")


def benchmark(
    sources: str | Path | Iterable[str | Path] = (),
    plot: str | Path | None = None,
    csv: str | Path | None = None,
    name: str | None = None,
    kind: str | None = None,
    alone: bool = False,
    tell: Callable[[str], None] = lambda line: None,
    rules: RulesLike | None = None,
    columns: Mapping[str, str] | None = None,
    trust_code: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Compare learning curves with those of the reference learners.

    Args:
        sources: One path or several. Each is a folder of `Charts`, of training runs or of a sweep,
            or a CSV file. With none, only the reference learners are shown.
        plot: A PNG, SVG or PDF file to draw the curves in.
        csv: A file to write every point of the curves to.
        name: Treat all the sources as seeds of one learner with this name.
        kind: `"model-free"`, `"learned-model"`, `"model-based"` or `"imitation"`, for learners that
            state no kind.
        alone: Whether to leave the reference learners out. The heuristics are always shown.
        tell: Called with a line of text before each final grading.
        rules: The game of any CSV file that names none, or a track such as `"mini to 120"`.
        columns: The headers to read columns from, in every source that is a CSV file. For a file
            that TensorBoard wrote, it may be `{"regret": "Value"}`.
        trust_code: As in `load_agent`.
        overwrite: As in `evaluate`.

    Returns:
        What `yahtzee benchmark --json` prints: `final_games`, `final_seed` and `games`, which has
        an entry for each track. Each has its name as a `track`, `rules`, `target`, `budget` of
        steps, `measure` and `learners`. Each learner has `name`, `kind`, `runs`, `final`, `steps`,
        `cpu_seconds`, `over_budget`, `regret`, `regret_ci95`, `score`, `score_ci95`,
        `exploitability` and `exploitability_ci95`.

    Raises:
        InputError: If a source is missing, malformed, or holds no curve or an impossible number, or
            if an output is taken or cannot be written. Also if `name`, `kind` or `alone` is given
            without a source, or `rules` or `columns` without a CSV file.
    """
    shipped = read_curves(SHIPPED)  # before inputs are counted, so that `csv` can renew this file
    outputs = Outputs(overwrite)
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    paths = [user_path(source, "A source") for source in listed]
    if not paths and (alone or name or kind):
        raise InputError("alone, name and kind are for curves of your own. Name a folder or a CSV.")
    if kind is not None:
        kind = read_kind(kind, [one for one in KINDS if one != HEURISTIC])
    suffix = "" if plot is None else user_path(plot, "plot").suffix.lower()[1:]
    if plot is not None and suffix not in FORMATS:
        raise InputError(f"The plot's name must end in .{', .'.join(FORMATS)}, unlike {plot}.")
    track = None
    if rules is not None:
        track = read_track(rules) if isinstance(rules, str) else Track(resolve_rules(rules))
    headers = {
        one_of("column", key, COLUMNS): text.strip() for key, text in (columns or {}).items()
    }

    theirs, runs = find_curves(paths, track, headers)
    outputs.protect(runs)
    plot, csv = outputs.file("plot", plot, is_picture), outputs.file("csv", csv)
    theirs += run_curves(runs, tell, trust_code)
    if paths and not theirs:
        raise InputError("None of these runs can be in the benchmark.")
    _name_learners(theirs, name and name.strip(), kind)
    ours = [curve for curve in shipped if curve.kind == HEURISTIC or not alone]
    games = _by_track(ours, theirs, tell)
    _number_seeds(theirs)

    if csv:
        outputs.write(csv, curves_csv(curve for curves in games.values() for curve in curves))
    if plot:
        panels = [Panel(curves, _measure_of(curves)) for curves in games.values()]
        outputs.write(plot, draw_curves(panels, ("steps", "cpu_seconds"), suffix))
    tracks = [_track_results(track, curves) for track, curves in games.items()]
    result = {"final_games": FINAL_GAMES, "final_seed": FINAL_SEED, "games": tracks}
    return ResultDict(result, benchmark_blocks)


def _name_learners(theirs: Sequence[Curve], name: str | None, kind: str | None) -> None:
    """Apply `name` and `kind` to the user's curves, and check that each learner has one kind."""
    learners = [curve for curve in theirs if curve.kind != HEURISTIC]
    for curve in learners:
        curve.learner = name or curve.learner
    for learner, runs in grouped(learners, lambda curve: curve.learner).items():
        stated = sorted({run.kind for run in runs if run.kind})
        if len(stated) > 1:
            raise InputError(f"{quoted(learner)} has runs that are {' and '.join(stated)}.")
        for run in runs:
            run.kind = stated[0] if stated else kind


def _heuristics(track: Track, known: Sequence[Curve], tell: Tell) -> list[Curve]:
    """The heuristics in `known`, and the other built-in ones, which are graded now."""
    heuristics = {curve.learner: curve for curve in known if curve.kind == HEURISTIC}
    for name, agent in baselines_for(track.rules, FINAL_SEED).items():
        if name not in heuristics:
            tell(f"Grading {name} on {track.heading}")
            final = grade_finally(Player(name, agent), track)
            heuristics[name] = Curve(name, track, HEURISTIC, final=final)
    return list(heuristics.values())


def _by_track(
    ours: Sequence[Curve], theirs: Sequence[Curve], tell: Tell
) -> dict[Track, list[Curve]]:
    """The curves of each track that the user has curves for, or by default of every track."""
    played = dict.fromkeys(curve.track for curve in theirs or ours)
    if len(played) > _MAX_TRACKS:
        raise InputError(f"These are more games than the limit of {_MAX_TRACKS}.")
    games = {}
    for track in dict.fromkeys([*(track for track in _budgets() if track in played), *played]):
        here = [curve for curve in (*ours, *theirs) if curve.track == track]
        learners = [curve for curve in here if curve.kind != HEURISTIC]
        games[track] = learners + _heuristics(track, here, tell)
    heuristics = [curve for game in games.values() for curve in game if curve.kind == HEURISTIC]
    taken = {curve.learner for curve in (*ours, *heuristics)}
    for curve in theirs:
        while curve.kind != HEURISTIC and curve.learner in taken:
            curve.learner += " (yours)"
    return games


def _number_seeds(curves: Sequence[Curve]) -> None:
    """Number a learner's runs of a game from 0, unless each already has a distinct seed."""
    for runs in grouped(curves, lambda curve: (curve.learner, curve.track)).values():
        if len({run.seed for run in runs} - {""}) < len(runs) and runs[0].kind != HEURISTIC:
            for number, run in enumerate(runs):
                run.seed = str(number)


@functools.cache
def _budgets() -> dict[Track, int]:
    """Each track's budget of steps, read from the benchmark's sweep files."""
    steps = {}
    for name in _SWEEPS:
        sweep = validate(SweepFile, read_yaml(shipped_folder() / "sweeps" / f"{name}.yaml"))
        for keys in (sweep.set | variant for variant in sweep.variants.values()):
            aim = keys.get("target"), keys.get("game") == "versus"
            steps[Track(resolve_rules(keys["rules"]), *aim)] = int(keys["total_timesteps"])
    return steps


def _measure_of(curves: Sequence[Curve]) -> str:
    """Alone it is `regret`, or `score` if no learner has a regret or only that is common to all."""
    if curves[0].track.self_play:
        return "exploitability"
    learners = [curve for curve in curves if curve.kind != HEURISTIC] or curves
    metrics = [set().union(*curve.all_points) for curve in learners]
    regrets, scores = (sum(name in had for had in metrics) for name in ("regret", "score"))
    return "regret" if regrets and (regrets == len(metrics) or scores < len(metrics)) else "score"


def _end(curve: Curve, measure: str) -> Point:
    graded = [point for point in curve.all_points if measure in point]
    return (graded or curve.all_points)[-1]


def _row(seeds: Sequence[Curve], measure: str) -> dict[str, Any]:
    ends = [_end(curve, measure) for curve in seeds]
    steps = [end.get("steps", 0) for end in ends]
    if min(steps) < _SAME_LENGTH * max(steps):
        warnings.warn(
            f"The seeds of {quoted(seeds[0].learner)} on {seeds[0].track.heading} end at steps "
            f"from {min(steps):,.0f} to {max(steps):,.0f}. Its line stops with the shortest.",
            stacklevel=2,
        )
    row = learner_row(seeds[0], ends, ("regret", "score", "exploitability"))
    row["final"] = all(end is curve.final for end, curve in zip(ends, seeds, strict=True))
    budget = _budgets().get(seeds[0].track)
    row["over_budget"] = budget is not None and max(steps) > _LEEWAY * budget
    if row["kind"] == HEURISTIC and "margin" in ends[0] and row[measure] is not None:
        row[f"{measure}_ci95"] = [row[measure] + side * ends[0]["margin"] for side in (-1, 1)]
    return row


def _track_results(track: Track, curves: Sequence[Curve]) -> dict[str, Any]:
    """One track's rows, by kind and then from best to worst. Those over the budget come last."""
    measure = _measure_of(curves)
    rows = [_row(seeds, measure) for seeds in by_learner(curves)]
    kinds, sign = [None, *KINDS], -1 if measure == "score" else 1
    rows.sort(key=lambda r: (kinds.index(r["kind"]), r[measure] is None, sign * (r[measure] or 0)))
    rows.sort(key=lambda row: (row["over_budget"], row["name"] * row["over_budget"]))
    return {
        "track": track.heading,
        "rules": str(track.rules),
        "target": track.target,
        "budget": _budgets().get(track),
        "measure": measure,
        "learners": rows,
    }


def _cells(row: dict[str, Any], measure: str) -> list[str]:
    steps, seconds = row["steps"], row["cpu_seconds"]
    return [
        row["name"],
        row["kind"] or "not stated",
        "-" if steps is None else str(row["runs"]),
        "-" if steps is None else f"{steps:,.0f}",
        "-" if seconds is None else f"{seconds:,.{0 if seconds >= 10 else 1}f}",
        "-" if row[measure] is None else format_metric(row, measure) + " *" * (not row["final"]),
    ]


def benchmark_blocks(result: dict[str, Any]) -> Blocks:
    tracks = result["games"]
    for track in tracks:
        budget, measure = track["budget"], track["measure"]
        terms = f"with a budget of {budget:,} steps" if budget else "which is not in the benchmark"
        yield f"{track['track']}, {terms}:"
        heads = ["Learner", "Kind", "Seeds", "Steps", "CPU seconds", f"{measure.title()} ± 95%"]
        for is_over, rows in grouped(track["learners"], lambda row: row["over_budget"]).items():
            if is_over:
                yield "Over the budget, and so not ranked:"
            yield Table(heads, [_cells(row, measure) for row in rows], text_columns=2)
    yield (
        f"Play alone is graded on {result['final_games']:,} games of seed {result['final_seed']}. "
        "Intervals are across seeds, and a heuristic's across games."
    )
    if not all(row["final"] for track in tracks for row in track["learners"]):
        yield "* The curve's last point, since a run has no final grading."


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", printable(text))


def _markdown_rows(table: Table) -> Iterator[str]:
    heads, *rows = ([_escaped(cell) for cell in row] for row in (table.heads, *table.rows))
    yield f"| {' | '.join(heads)} |"
    yield "|---" * table.text_columns + "|--:" * (len(heads) - table.text_columns) + "|"
    yield from (f"| {' | '.join(row)} |" for row in rows)


def as_markdown(blocks: Blocks) -> str:
    return "\n\n".join(
        _escaped(block) if isinstance(block, str) else "\n".join(_markdown_rows(block))
        for block in blocks
    )
