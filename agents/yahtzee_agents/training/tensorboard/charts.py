"""An agent's progress as TensorBoard charts, whatever trains it."""

from collections.abc import Mapping
from pathlib import Path

from yahtzee_agents.players.protocol import Agent, Player
from yahtzee_agents.run_folder import rules_label
from yahtzee_agents.training.tensorboard import summaries
from yahtzee_agents.training.tensorboard.events import EventLog
from yahtzee_agents.training.tensorboard.levels import draw_levels, levels_home
from yahtzee_agents.training.validation import (
    VALIDATION_SEED,
    Validation,
    baseline_figures,
    measure,
)
from yahtzee_env.game.rules import Rules
from yahtzee_env.solver import Solver


class Charts:
    """The row of `folder`. Each tag names the rules, so only runs that compare share a chart."""

    def __init__(self, folder: Path, rules: Rules, versus: bool = False) -> None:
        self.events = EventLog(folder)
        self._folder, self._rules, self._versus = folder, rules, versus
        self._group = rules_label(rules) + ("-versus" if versus else "")

    def validate(
        self, agent: Agent, step: int, games: int, rival: Agent | None = None
    ) -> dict[str, float]:
        """Draw every chart from the games that all runs are measured on. Returns the figures."""
        validation = measure(agent, rival, self._rules, games, VALIDATION_SEED)
        self._draw(step, validation)
        if validation.scores is not None:
            scores = summaries.histogram(f"validation/{self._group}/scores", validation.scores)
            game = summaries.sample_game(Player("validation", agent), self._rules, VALIDATION_SEED)
            self.events.write(step, [scores, *game])
        return validation.figures

    def glance(self, agent: Agent, step: int, games: int, rival: Agent | None = None) -> None:
        """Add a point to each curve. Its dice are new, so that smoothing evens out their luck."""
        self._draw(step, measure(agent, rival, self._rules, games, VALIDATION_SEED + 1 + step))

    def draw_figures(self, step: int, figures: Mapping[str, float]) -> None:
        tagged = {f"validation/{self._group}/{name}": value for name, value in figures.items()}
        self.events.write(step, summaries.scalars(self._first_charts(figures) | tagged))

    def draw_baselines(self, end: int) -> None:
        """Draw the level lines as far as the step `end`, where no other run has."""
        lines = {"even": {"win_rate": 0.5}} if self._versus else baseline_figures(self._rules)
        heights = {name: self._first_charts(figures) for name, figures in lines.items()}
        draw_levels(levels_home(self._folder), self._group, heights, end)

    def _draw(self, step: int, validation: Validation) -> None:
        self.draw_figures(step, validation.figures)
        boxes = {
            f"boxes/{self._group}/{summaries.as_tag(box)}": mean
            for box, mean in validation.box_means.items()
        }
        self.events.write(step, summaries.scalars(boxes))

    def _first_charts(self, figures: Mapping[str, float]) -> dict[str, float]:
        """What compares runs. `agents` sorts first, so these head the page."""
        first = {name: figures[name] for name in ("regret", "win_rate") if name in figures}
        if "regret" in figures:
            first["score_without_luck"] = Solver(self._rules).optimum - figures["regret"]
        elif not first:  # the game is too large to solve
            first["score"] = figures["score"]
        return {f"agents/{self._group}/{name}": value for name, value in first.items()}
