"""An agent's progress as TensorBoard charts, whatever trains it."""

import hashlib
import math
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from yahtzee_agents.algorithms.recipe import Recipe
from yahtzee_agents.evaluation.duels import graded_turns
from yahtzee_agents.evaluation.evaluate import MAX_GAMES
from yahtzee_agents.evaluation.exploitability import check_reach, exploit
from yahtzee_agents.evaluation.validation import (
    FINAL_SEED,
    VALIDATION_SEED,
    Track,
    Validation,
    baseline_exploitability,
    baseline_figures,
    grade_finally,
    measure,
)
from yahtzee_agents.players.loading import AgentLike, as_player
from yahtzee_agents.players.protocol import Agent, Player, check_illegal_action, check_rules
from yahtzee_agents.support.run_folder import rules_label
from yahtzee_agents.training import events
from yahtzee_agents.training.curves import CURVE_FILE, CurveLog, off_the_clock
from yahtzee_agents.training.events import EventLog, draw_levels, has_events, levels_home
from yahtzee_env import InputError, RulesLike, resolve_rules
from yahtzee_env.game.targets import check_target
from yahtzee_env.solver import Solver
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import check_type, quoted, whole_number
from yahtzee_env.support.storage import is_writable
from yahtzee_env.support.strings import printable

MAX_STEP = 10**14
_FIRST = "regret|win_rate|win_regret.*"  # the figures that are among the first charts as they are
_CLOSE_UP_SHARE = 0.04  # of the optimum


def _label(name: str) -> str:
    """Safe in a path or a tag, and different for each name."""
    if re.fullmatch(r"[a-z0-9-]{1,24}", name):
        return name
    return hashlib.sha256(ascii(name).encode()).hexdigest()[:6]


def _close_up_limit(optimum: float) -> float:
    """The regret below which points go on a second chart, where the first ones set no scale.

    It is 1, 2 or 5 times a power of ten: 10 for Yahtzee.
    """
    if optimum <= 0:
        return 0
    power, step = divmod(round(3 * math.log10(_CLOSE_UP_SHARE * optimum)), 3)
    return (1, 2, 5)[step] * 10.0**power


class Charts:
    """The curves and baselines that `train` draws, for any training loop.

    The folder also keeps the curve for `benchmark`, with the CPU time that the process has used
    since this object was made, less that of charting. With a rival, that needs `exploitability`.

    Args:
        folder: The run's row in TensorBoard. Those under `runs/` share their baselines.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`.
        games: The number of games for each point. Every point has the same dice.
        total_steps: How far to draw the baselines. By default, they grow with the curve.
        rival: An agent to play against. By default, the games are played alone.
        illegal_action: As in `evaluate`.
        target: As in `evaluate`.
        regret_turns: As in `duel`, for the chart of win regret. It needs a `rival`.
        exploitability: Whether to chart the agent's exact `exploitability` too, in a small game.
        resume: Whether to go on with the run that `folder` holds. If the steps go back, as to a
            checkpoint, the curve drops its later points, and a copy of the file keeps them.

    Raises:
        InputError: If an argument is invalid, or does not go with another. Also if the folder
            cannot be written, or holds charts and `resume` is false, or if the game is too large
            for what is asked.
    """

    _keeps_curve = True

    def __init__(
        self,
        folder: str | Path,
        rules: RulesLike = "classic",
        games: int = 1000,
        total_steps: int | None = None,
        rival: AgentLike | None = None,
        illegal_action: str | None = None,
        target: int | None = None,
        regret_turns: int | str | None = None,
        exploitability: bool = False,
        resume: bool = False,
    ) -> None:
        self._folder, self._rules = user_path(folder, "folder"), resolve_rules(rules)
        self._games = whole_number("games", games, 2, MAX_GAMES)
        self._total_steps = (
            None if total_steps is None else whole_number("total_steps", total_steps, 0, MAX_STEP)
        )
        self._illegal_action = check_illegal_action(illegal_action)
        self._target = None if target is None else check_target(target)
        if rival is not None and target is not None:
            raise InputError("A target is played for alone. Give target or rival, not both.")
        check_type("exploitability", exploitability, bool | np.bool_, "True or False")
        if exploitability:
            if target is not None:
                raise InputError("A target is played for alone, so it has no exploitability.")
            check_reach(self._rules)
        self._exploitability = bool(exploitability)
        if rival is None and regret_turns is not None:
            raise InputError("regret_turns grades games against a rival. Give rival too.")
        self._regret_turns = 0 if rival is None else graded_turns(regret_turns, self._rules, 2)
        self._rival = None if rival is None else as_player(rival, self._rules, VALIDATION_SEED)
        # Each tag names the rules and any rival or target, so only runs that compare share a chart.
        self._group, self._versus = rules_label(self._rules), rival is not None
        if self._rival:
            check_rules([self._rival], self._rules)
            self._group += f"-versus-{_label(self._rival.name)}"
        if target is not None:
            self._group += f"-target-{self._target}"
        check_type("resume", resume, bool | np.bool_, "True or False")
        self._resume, self._has_begun, self._last_step = bool(resume), False, 0
        if not is_writable(self._folder):
            raise InputError(f"The charts cannot be written in {folder}. Choose another folder.")
        self._check_unused()
        self._events = EventLog(self._folder)
        self._baselines_end = -1
        self._track = Track(self._rules, self._target, self._exploitability)
        has_track = self._keeps_curve and (rival is None or exploitability)
        self._curve = CurveLog(self._folder / CURVE_FILE, self._track) if has_track else None

    def record(self, agent: AgentLike, step: int) -> dict[str, float]:
        """Grade an agent, and add a point to every chart.

        Args:
            agent: An agent of any kind that `evaluate` takes.
            step: The environment steps that it has trained for.

        Returns:
            The figures, such as `score` and `regret`, or with a rival `win_rate` and `win_regret`.
            If only the last two turns are graded, the last is `win_regret_last_2`.

        Raises:
            InputError: If `step` is invalid or goes back without `resume`, or the agent fails or
                cannot play the game. Also if its exploitability is to be charted, and the function
                of that name would refuse it.
        """
        step = self._next_step(step)
        with off_the_clock():
            figures = self._record(self._player(agent, VALIDATION_SEED), step)
        if self._curve:
            self._curve.add(step, figures)
        return figures

    def finish(self, agent: AgentLike, step: int) -> dict[str, float]:
        """Give the trained agent the benchmark's final grading.

        Args:
            agent: As in `record`.
            step: As in `record`.

        Returns:
            Its `score`, its `regret`, and the `margin` of the regret's 95% interval. If these
            charts have `exploitability`, it is the only figure.

        Raises:
            InputError: As in `record`, or if these charts have a rival and no `exploitability`.
        """
        step = self._next_step(step)
        if not self._curve:
            raise InputError("With a rival, the benchmark needs exploitability=True. Or use duel.")
        with off_the_clock():
            figures = grade_finally(self._player(agent, FINAL_SEED), self._track)
        self._begin()
        self._curve.add(step, figures, final=True)
        return figures

    def _check_unused(self) -> None:
        if not self._resume and (has_events(self._folder) or (self._folder / CURVE_FILE).exists()):
            raise InputError(
                f"{self._folder} holds another run's charts or {CURVE_FILE}. Give each run a new "
                "folder, or go on with that run with resume=True."
            )

    def _begin(self) -> None:
        """Check again before the first write, since another run may have begun there meanwhile."""
        if not self._has_begun:
            self._check_unused()
        self._has_begun = True

    def _next_step(self, step: int) -> int:
        step = whole_number("step", step, 0, MAX_STEP)
        if step < self._last_step and not self._resume:
            raise InputError(
                f"Step {step:,} comes before the last point, at {self._last_step:,}. Give each run "
                "a new folder, or go back to a checkpoint with resume=True."
            )
        self._last_step = step
        return step

    def _player(self, agent: AgentLike, seed: int) -> Player:
        player = as_player(agent, self._rules, seed, self._illegal_action)
        check_rules([player], self._rules)
        return player

    def _measure(self, player: Player, games: int, seed: int) -> Validation:
        settings = self._games, self._target, self._regret_turns
        return measure(player, self._rival, self._rules, games, seed, *settings)

    def _record(self, player: Player, step: int) -> dict[str, float]:
        validation = self._measure(player, self._games, VALIDATION_SEED)
        if self._exploitability:
            check_reach(self._rules, player)
            validation.figures["exploitability"] = exploit(player, self._rules)["exploitability"]
        self._reach(step)
        self._draw(step, validation)
        if validation.scores is not None:
            scores = events.histogram(f"validation/{self._group}/scores", validation.scores)
            game = events.sample_game(player, self._rules, VALIDATION_SEED, self._target)
            self._events.write(step, [scores, *game])
        return validation.figures

    def log(self, values: Mapping[str, float], step: int) -> None:
        """Add a point to curves of your own.

        Args:
            values: A number for each tag, such as `{"train/loss": 0.3}`.
            step: As in `record`.

        Raises:
            InputError: If `step` is invalid, a tag is not text, or a value is not a number.
        """
        check_type("values", values, Mapping, "a dict of tags and numbers")
        step, numbers = whole_number("step", step, 0, MAX_STEP), {}
        for tag, value in values.items():
            check_type("A tag", tag, str, "text")
            try:  # `item` reads a tensor that has a gradient
                numbers[printable(tag)] = float(getattr(value, "item", lambda v=value: v)())
            except (TypeError, ValueError, RuntimeError, OverflowError):
                raise InputError(f"{quoted(tag)} must be a number, not {quoted(value)}.") from None
        with off_the_clock():
            self._reach(step)
            self._draw_scalars(step, numbers)

    def _reach(self, step: int) -> None:
        """Baselines go first: TensorBoard deals out its colours to the oldest rows."""
        if step > self._baselines_end:
            total = self._total_steps
            # Each stretch is a file, so they are drawn a little ahead of a curve with no known end.
            self._draw_baselines(total if total and step <= total else step + step // 10)

    def _draw_baselines(self, end: int) -> None:
        lines = (
            {"even": {"win_rate": 0.5}}
            if self._versus
            else baseline_figures(self._rules, self._target)
        )
        heights = {name: self._first_charts(figures) for name, figures in lines.items()}
        draw_levels(levels_home(self._folder), self._group, heights, end)
        if self._exploitability:
            line = self._first_charts({"exploitability": baseline_exploitability(self._rules)})
            draw_levels(levels_home(self._folder), rules_label(self._rules), {"optimal": line}, end)
        self._baselines_end = end

    def _draw_scalars(self, step: int, values: dict[str, float]) -> None:
        self._begin()
        self._events.write(step, events.scalars(values))

    def _draw_figures(self, step: int, figures: Mapping[str, float]) -> None:
        tagged = {f"validation/{self._group}/{name}": value for name, value in figures.items()}
        self._draw_scalars(step, self._first_charts(figures) | tagged)

    def _draw(self, step: int, validation: Validation) -> None:
        self._draw_figures(step, validation.figures)
        boxes = {
            f"boxes/{self._group}/{events.as_tag(box)}": mean
            for box, mean in validation.box_means.items()
        }
        self._draw_scalars(step, boxes)

    def _first_charts(self, figures: Mapping[str, float]) -> dict[str, float]:
        """What compares runs. `agents` sorts first, so these head the page."""
        first = {name: figures[name] for name in figures if re.fullmatch(_FIRST, name)}
        aim = "score" if self._target is None else "target_rate"
        if "adjusted_win_rate" in figures:  # under the same tag, where older runs' curves go on
            first["win_rate"] = figures["adjusted_win_rate"]
        elif "regret" in figures:
            optimum, regret = Solver(self._rules, self._target).optimum, figures["regret"]
            first[f"{aim}_without_luck"] = optimum - regret
            if regret < (limit := _close_up_limit(optimum)):
                first[f"regret_under_{limit:g}"] = regret
        elif not first and aim in figures:  # the game is too large to solve
            first[aim] = figures[aim]
        tagged = {f"agents/{self._group}/{name}": value for name, value in first.items()}
        if "exploitability" in figures:  # which is the same whoever the rival is
            tagged[f"agents/{rules_label(self._rules)}/exploitability"] = figures["exploitability"]
        return tagged


class RunCharts(Charts):
    """A run folder's charts. They rewind with its checkpoint, and a sweep may draw the levels."""

    _keeps_curve = False  # the run's checkpoint and result hold it

    def __init__(self, folder: Path, recipe: Recipe, base: Agent | None = None) -> None:
        games, steps = recipe.validation_games, recipe.steps
        super().__init__(
            folder, recipe.rules, games, steps, base, target=recipe.target, resume=True
        )
        self._versus = recipe.game == "versus"
        if self._versus:
            self._group = f"{rules_label(recipe.rules)}-versus"
        self._baselines_end = recipe.steps
        self.events, self.draw_figures = self._events, self._draw_figures
        self._new_scalars: dict[str, float] = {}

    def take_scalars(self) -> dict[str, float]:
        """The scalars that were drawn since the last call."""
        taken, self._new_scalars = self._new_scalars, {}
        return taken

    def _draw_scalars(self, step: int, values: dict[str, float]) -> None:
        super()._draw_scalars(step, values)
        self._new_scalars |= values

    def draw_baselines(self) -> None:
        """Draw the level lines to the run's end, where no other run has."""
        self._draw_baselines(self._baselines_end)

    def evaluate_quickly(self, agent: Agent, step: int, games: int) -> None:
        """Add a point to each curve. Its dice are new, so that smoothing evens out their luck."""
        player, seed = Player("validation", agent), VALIDATION_SEED + 1 + step
        self._draw(step, self._measure(player, games, seed))
