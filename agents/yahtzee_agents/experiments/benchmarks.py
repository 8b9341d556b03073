"""`benchmark`: a table and a picture of a user's curves beside the reference learners'."""

import functools
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from yahtzee_agents.evaluation.statistics import as_keys, mean_at
from yahtzee_agents.evaluation.tables import Blocks, ResultDict, Table
from yahtzee_agents.evaluation.validation import (
    FINAL_GAMES,
    FINAL_SEED,
    Track,
    grade_finally,
    read_track,
)
from yahtzee_agents.experiments.curve_files import check_columns
from yahtzee_agents.experiments.local import Tell
from yahtzee_agents.experiments.pictures import FORMATS, Line, Panel, draw_curves, is_picture
from yahtzee_agents.experiments.plan import SweepFile
from yahtzee_agents.experiments.sources import find_curves, run_curves
from yahtzee_agents.experiments.sweeps import figure_words
from yahtzee_agents.players.heuristics import baselines_for
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.support.outputs import Outputs
from yahtzee_agents.support.schema import validate
from yahtzee_agents.training.curves import (
    HEURISTIC,
    KINDS,
    Curve,
    Point,
    as_kind,
    grouped,
    number_seeds,
    read_curves,
    write_curves,
)
from yahtzee_agents.training.recipes import shipped_folder
from yahtzee_env import InputError, RulesLike, resolve_rules
from yahtzee_env.support.documents import read_yaml, user_path
from yahtzee_env.support.errors import check_type, one_of, quoted
from yahtzee_env.support.strings import printable


def _cells(row: dict[str, Any], measure: str) -> list[str]:
    steps, seconds = row["steps"], row["cpu_seconds"]
    return [
        row["name"],
        row["kind"] or "not stated",
        "-" if steps is None else str(row["runs"]),
        "-" if steps is None else f"{steps:,.0f}",
        "-" if seconds is None else f"{seconds:,.{0 if seconds >= 10 else 1}f}",
        "-" if row[measure] is None else figure_words(row, measure) + " *" * (not row["final"]),
    ]


def benchmark_blocks(result: dict[str, Any]) -> Blocks:
    tracks = result["games"] + result["other_tracks"]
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


SHIPPED = Path(__file__).with_name("reference.csv")
MAX_GAMES_SHOWN = 24
_NOTE = "Dotted: the heuristics."


def _label(theirs: Sequence[Curve], name: str | None, kind: str | None) -> None:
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
    levels = {curve.learner: curve for curve in known if curve.kind == HEURISTIC}
    for name, agent in baselines_for(track.rules, FINAL_SEED).items():
        if name not in levels:
            tell(f"Grading {name} on {track.heading}")
            final = grade_finally(Player(name, agent), track)
            levels[name] = Curve(name, track, HEURISTIC, final=final)
    return list(levels.values())


def _by_track(
    ours: Sequence[Curve], theirs: Sequence[Curve], tell: Tell
) -> dict[Track, list[Curve]]:
    """The curves of each track that the user has curves for, or by default of every track."""
    played = dict.fromkeys(curve.track for curve in theirs or ours)
    if len(played) > MAX_GAMES_SHOWN:
        raise InputError(f"These are more games than the limit of {MAX_GAMES_SHOWN}.")
    games = {}
    for track in dict.fromkeys([*(track for track in budgets() if track in played), *played]):
        here = [curve for curve in (*ours, *theirs) if curve.track == track]
        learners = [curve for curve in here if curve.kind != HEURISTIC]
        games[track] = learners + _heuristics(track, here, tell)
    heuristics = [curve for game in games.values() for curve in game if curve.kind == HEURISTIC]
    taken = {curve.learner for curve in (*ours, *heuristics)}
    for curve in theirs:
        while curve.kind != HEURISTIC and curve.learner in taken:
            curve.learner += " (yours)"
    return games


def _panel(track: Track, curves: Sequence[Curve]) -> Panel:
    measure, lines, levels = measure_of(curves), [], {}
    for name, seeds in grouped(curves, lambda curve: curve.learner).items():
        if seeds[0].kind != HEURISTIC:
            # A run that has only a final grading is drawn as that one point.
            points = [seed.points or [seed.final or {}] for seed in seeds]
            lines.append(Line(name, seeds[0].kind, points))
        elif measure in (final := seeds[0].final or {}):
            levels[name] = final[measure]
    return Panel(track.heading, measure, lines, levels)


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
        What `yahtzee benchmark --json` prints: `final_games`, `final_seed`, the `games` played for
        points, and the `other_tracks`. Each has its name as a `track`, `rules`, `target`, `budget`
        of steps, `measure` and `learners`. Each learner has `name`, `kind`, `runs`, `final`,
        `steps`, `cpu_seconds`, `over_budget`, `regret`, `regret_ci95`, `score` and `score_ci95`,
        and in self-play `exploitability` and `exploitability_ci95`.

    Raises:
        InputError: If a source is missing, malformed, or holds no curve or an impossible figure, or
            if an output is taken or cannot be written. Also if `name`, `kind` or `alone` is given
            without a source, or `rules` or `columns` without a CSV file.
    """
    shipped = read_curves(SHIPPED)  # before inputs are counted, so that `csv` can renew this file
    outputs = Outputs(overwrite)
    is_one = isinstance(sources, str | bytes | os.PathLike) or not isinstance(sources, Iterable)
    listed: Any = [sources] if is_one else sources
    paths = [user_path(source, "A source") for source in listed]
    check_type("name", name, str | None, "text")
    check_type("tell", tell, Callable, "a function")  # type: ignore[arg-type]
    check_type("alone", alone, bool | np.bool_, "True or False")
    if not paths and (alone or name or kind):
        raise InputError("alone, name and kind are for curves of your own. Name a folder or a CSV.")
    if kind is not None:
        kind = one_of("kind", as_kind(kind), (one for one in KINDS if one != HEURISTIC))
    suffix = None if plot is None else user_path(plot, "plot").suffix.lower()[1:]
    if suffix is not None and suffix not in FORMATS:
        raise InputError(f"The plot's name must end in .{', .'.join(FORMATS)}, unlike {plot}.")

    track = None
    if rules is not None:
        track = read_track(rules) if isinstance(rules, str) else Track(resolve_rules(rules))
    theirs, runs = find_curves(paths, track, check_columns(columns))
    outputs.protect(runs)
    plot, csv = outputs.file("plot", plot, is_picture), outputs.file("csv", csv)
    theirs += run_curves(runs, tell, trust_code)
    if paths and not theirs:
        raise InputError("None of these runs can be in the benchmark.")
    _label(theirs, name and name.strip(), kind)
    ours = [curve for curve in shipped if curve.kind == HEURISTIC or not alone]
    games = _by_track(ours, theirs, tell)
    number_seeds(theirs)
    if csv:
        write_curves(csv, [curve for curves in games.values() for curve in curves], outputs.write)
    if plot and suffix:
        panels = [_panel(*game) for game in games.items()]
        outputs.write(plot, draw_curves(panels, ("steps", "cpu_seconds"), _NOTE, suffix))
    result: dict[str, Any] = {"final_games": FINAL_GAMES, "final_seed": FINAL_SEED}
    result |= {"games": [], "other_tracks": []}  # programs look games up by their rules alone
    for track, curves in games.items():
        key = "games" if track.is_for_points else "other_tracks"
        result[key].append(track_results(track, curves))
    return ResultDict(result, benchmark_blocks)
