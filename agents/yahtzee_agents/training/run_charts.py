"""The TensorBoard charts of our own runs."""

from pathlib import Path

from yahtzee_agents.algorithms.recipe import Recipe
from yahtzee_agents.evaluation.validation import VALIDATION_SEED
from yahtzee_agents.players.protocol import Agent, Player
from yahtzee_agents.reports.tensorboard.charts import Charts
from yahtzee_agents.support.run_folder import rules_label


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
