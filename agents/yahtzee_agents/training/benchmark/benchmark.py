"""The benchmark's table and picture, with a user's curves beside ours."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from yahtzee_agents.evaluation.tracks import (
    FINAL_GAMES,
    FINAL_SEED,
    Track,
    grade_finally,
    read_track,
)
from yahtzee_agents.players.heuristics import baselines_for
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.reports.benchmark_summary import benchmark_blocks
from yahtzee_agents.reports.curves.columns import check_columns
from yahtzee_agents.reports.curves.curve import HEURISTIC, KINDS, Curve, grouped
from yahtzee_agents.reports.curves.files import as_kind, number_seeds, read_curves, write_curves
from yahtzee_agents.reports.curves.pictures import FORMATS, Line, Panel, draw_curves, is_picture
from yahtzee_agents.reports.tables import ResultDict
from yahtzee_agents.support.outputs import Outputs
from yahtzee_agents.training.benchmark.results import budgets, measure_of, track_results
from yahtzee_agents.training.benchmark.runs import run_curves
from yahtzee_agents.training.benchmark.sources import find_curves
from yahtzee_agents.training.sweeps.local import Tell
from yahtzee_env import InputError, RulesLike, resolve_rules
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import check_type, one_of, quoted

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
