"""An agent's progress as TensorBoard charts.

`Board` only draws, and the trainer hands it what it has measured. `Charts` measures an agent and
draws the result on a `Board`, for a user's own training loop.
"""

import hashlib
import math
import re
from collections.abc import Mapping
from pathlib import Path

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
from yahtzee_agents.players.protocol import Player, check_illegal_action, check_rules
from yahtzee_agents.support.run_folder import rules_label
from yahtzee_agents.training import events
from yahtzee_agents.training.curves import CURVE_FILE, CurveLog, off_the_clock
from yahtzee_env import InputError, Rules, RulesLike, resolve_rules
from yahtzee_env.game.targets import check_target
from yahtzee_env.solver import Solver
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import quoted, whole_number
from yahtzee_env.support.storage import is_writable
from yahtzee_env.support.strings import printable

MAX_STEP = 10**14
_HEADLINE_METRICS = re.compile("regret|win_rate|win_regret.*")
_CLOSE_UP_SHARE = 0.04  # of the optimum


def _label(name: str) -> str:
    """Safe in a path or a tag, and different for each name."""
    if re.fullmatch(r"[a-z0-9-]{1,24}", name):
        return name
    return hashlib.sha256(ascii(name).encode()).hexdigest()[:6]


def _close_up_limit(optimum: float) -> float:
    """Regrets below this get a second chart, which a run's first, large regrets do not flatten.

    It is 1, 2 or 5 times a power of ten: 10 for Yahtzee.
    """
    if optimum <= 0:
        return 0
    power, step = divmod(round(3 * math.log10(_CLOSE_UP_SHARE * optimum)), 3)
    return (1, 2, 5)[step] * 10.0**power


class Board:
    """Draws one run's charts in `folder`, and the baselines that it shares with other runs.

    `versus` is the rival's name, "" if the rival is the run's own base, or None for solitaire.
    """

    def __init__(
        self,
        folder: Path,
        rules: Rules,
        versus: str | None = None,
        target: int | None = None,
        exploitability: bool = False,
    ) -> None:
        self.events = events.EventLog(folder)
        self._folder, self._rules, self._target = folder, rules, target
        self._is_versus, self._exploitability = versus is not None, exploitability
        # Each tag names the rules and any rival or target, so only runs that compare share a chart.
        self._group = rules_label(rules)
        if versus is not None:
            self._group += f"-versus-{_label(versus)}" if versus else "-versus"
        if target is not None:
            self._group += f"-target-{target}"

    def draw_baselines(self, end: int) -> None:
        """Extend the baselines to the step `end`, where no other run has.

        Call it before drawing anything else. TensorBoard deals out seven colours, oldest row first,
        so with the baselines ahead no two of the first seven runs share one.
        """
        home, rules = events.shared_logdir(self._folder), self._rules
        if self._is_versus:
            lines = {"even": {"win_rate": 0.5}}
        else:
            lines = baseline_figures(rules, self._target)
        heights = {name: self._headlines(metrics) for name, metrics in lines.items()}
        events.extend_baselines(home, self._group, heights, end)
        if self._exploitability:
            line = self._headlines({"exploitability": baseline_exploitability(rules)})
            events.extend_baselines(home, rules_label(rules), {"optimal": line}, end)

    def draw_scalars(self, step: int, values: Mapping[str, float]) -> None:
        self.events.write(step, events.scalars(values))

    def draw_validation(
        self, step: int, validation: Validation, player: Player | None = None
    ) -> dict[str, float]:
        """Draw a validation, and return its scalars by tag.

        With a `player`, a validation in solitaire also gets a histogram and a sample game.
        """
        metrics, box_means, scores = validation
        values = self._headlines(metrics)
        values |= {f"validation/{self._group}/{name}": value for name, value in metrics.items()}
        for box, mean in box_means.items():
            values[f"boxes/{self._group}/{events.as_tag(box)}"] = mean
        self.draw_scalars(step, values)
        if player is not None and scores is not None:
            histogram = events.histogram(f"validation/{self._group}/scores", scores)
            game = events.sample_game(player, self._rules, VALIDATION_SEED, self._target)
            self.events.write(step, [histogram, *game])
        return values

    def _headlines(self, metrics: Mapping[str, float]) -> dict[str, float]:
        """The scalars that compare runs, by tag. `agents` sorts first, so they head the page."""
        shown = {name: metrics[name] for name in metrics if _HEADLINE_METRICS.fullmatch(name)}
        aim = "score" if self._target is None else "target_rate"
        if "adjusted_win_rate" in metrics:  # under the same tag, where older runs' curves go on
            shown["win_rate"] = metrics["adjusted_win_rate"]
        elif "regret" in metrics:
            optimum, regret = Solver(self._rules, self._target).optimum, metrics["regret"]
            shown[f"{aim}_without_luck"] = optimum - regret
            if regret < (limit := _close_up_limit(optimum)):
                shown[f"regret_under_{limit:g}"] = regret
        elif not shown and aim in metrics:  # the game is too large to solve
            shown[aim] = metrics[aim]
        tagged = {f"agents/{self._group}/{name}": value for name, value in shown.items()}
        if "exploitability" in metrics:  # which is the same whoever the rival is
            tagged[f"agents/{rules_label(self._rules)}/exploitability"] = metrics["exploitability"]
        return tagged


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
        if exploitability:
            if target is not None:
                raise InputError("A target is played for alone, so it has no exploitability.")
            check_reach(self._rules)
        self._exploitability = bool(exploitability)
        if rival is None and regret_turns is not None:
            raise InputError("regret_turns grades games against a rival. Give rival too.")
        self._regret_turns = 0 if rival is None else graded_turns(regret_turns, self._rules, 2)
        self._rival = None if rival is None else as_player(rival, self._rules, VALIDATION_SEED)
        if self._rival:
            check_rules([self._rival], self._rules)
        if not is_writable(self._folder):
            raise InputError(f"The charts cannot be written in {folder}. Choose another folder.")
        self._resume, self._has_written = resume, False
        self._check_unused()

        self._last_step, self._baselines_end = 0, -1
        versus = self._rival.name if self._rival else None
        self._board = Board(self._folder, self._rules, versus, self._target, exploitability)
        self._track = Track(self._rules, self._target, self._exploitability)
        has_track = rival is None or exploitability
        self._curve = CurveLog(self._folder / CURVE_FILE, self._track) if has_track else None

    def record(self, agent: AgentLike, step: int) -> dict[str, float]:
        """Grade an agent, and add a point to every chart.

        Args:
            agent: An agent of any kind that `evaluate` takes.
            step: The environment steps that it has trained for.

        Returns:
            The metrics, such as `score` and `regret`, or with a rival `win_rate` and `win_regret`.
            If only the last two turns are graded, the last is `win_regret_last_2`.

        Raises:
            InputError: If `step` is invalid or goes back without `resume`, or the agent fails or
                cannot play the game. Also if its exploitability is to be charted, and the function
                of that name would refuse it.
        """
        step = self._next_step(step)
        with off_the_clock():
            player = self._player(agent, VALIDATION_SEED)
            validation = self._measure(player)
            self._prepare(step)
            self._board.draw_validation(step, validation, player)
        if self._curve:
            self._curve.add(step, validation.figures)
        return validation.figures

    def finish(self, agent: AgentLike, step: int) -> dict[str, float]:
        """Give the trained agent the benchmark's final grading.

        Args:
            agent: As in `record`.
            step: As in `record`.

        Returns:
            Its `score`, its `regret`, and the `margin` of the regret's 95% interval. If these
            charts have `exploitability`, it is the only metric.

        Raises:
            InputError: As in `record`, or if these charts have a rival and no `exploitability`.
        """
        step = self._next_step(step)
        if not self._curve:
            raise InputError("With a rival, the benchmark needs exploitability=True. Or use duel.")
        with off_the_clock():
            metrics = grade_finally(self._player(agent, FINAL_SEED), self._track)
        self._check_unused()
        self._has_written = True
        self._curve.add(step, metrics, final=True)
        return metrics

    def log(self, values: Mapping[str, float], step: int) -> None:
        """Add a point to curves of your own.

        Args:
            values: A number for each tag, such as `{"train/loss": 0.3}`.
            step: As in `record`.

        Raises:
            InputError: If `step` is invalid, or a value is not a number.
        """
        step, numbers = whole_number("step", step, 0, MAX_STEP), {}
        for tag, value in values.items():
            try:  # `item` reads a tensor that has a gradient
                number = float(value.item() if hasattr(value, "item") else value)
            except (TypeError, ValueError, RuntimeError, OverflowError):
                raise InputError(f"{quoted(tag)} must be a number, not {quoted(value)}.") from None
            numbers[printable(str(tag))] = number
        with off_the_clock():
            self._prepare(step)
            self._board.draw_scalars(step, numbers)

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

    def _measure(self, player: Player) -> Validation:
        validation = measure(
            player,
            self._rival,
            self._rules,
            self._games,
            VALIDATION_SEED,
            self._games,
            self._target,
            self._regret_turns,
        )
        if self._exploitability:
            check_reach(self._rules, player)
            validation.figures["exploitability"] = exploit(player, self._rules)["exploitability"]
        return validation

    def _check_unused(self) -> None:
        """Called again before the first write, since another run may have begun there meanwhile."""
        if self._resume or self._has_written:
            return
        if events.has_events(self._folder) or (self._folder / CURVE_FILE).exists():
            raise InputError(
                f"{self._folder} holds another run's charts or {CURVE_FILE}. Give each run a new "
                "folder, or go on with that run with resume=True."
            )

    def _prepare(self, step: int) -> None:
        """Take the folder, and extend the baselines, before drawing at `step`."""
        self._check_unused()
        self._has_written = True
        if step > self._baselines_end:
            total = self._total_steps
            # Each extension is a file, so they run a little ahead of a curve with no known end.
            end = total if total and step <= total else step + step // 10
            self._board.draw_baselines(end)
            self._baselines_end = end
