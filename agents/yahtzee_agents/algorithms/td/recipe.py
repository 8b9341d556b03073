"""The settings of `td`."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from yahtzee_agents.algorithms.recipe import (
    Count,
    Fraction,
    Name,
    NotNegative,
    Recipe,
    Steps,
    Unscheduled,
)
from yahtzee_agents.players.networks.architecture import Widths
from yahtzee_agents.players.networks.td.architecture import CurveCount, SearchTurns
from yahtzee_agents.players.networks.td.bonus_chances import check_bonus_chances
from yahtzee_agents.support.schema import Whole
from yahtzee_env.game.rulebook import rulebook_of

MAX_PLANS = 2**15  # in one update


class TDRecipe(Recipe):
    """An update learns from one turn in each of `n_envs` games, and a rollout has `n_steps`
    updates.

    A turn counts as one step for each roll that it allows, the most that it could take in an env.
    """

    learners: ClassVar = {"numba": f"{__package__}.learner:TDLearner"}
    model_based: ClassVar = True
    plays_versus: ClassVar = True

    algorithm: Name = "td"
    total_timesteps: Steps = 3_000_000
    net_arch: Widths = [96, 96, 96]  # noqa: RUF012 - pydantic copies defaults
    n_envs: Count = 128
    n_steps: Count = 16
    learning_rate: Unscheduled = 2e-2
    weight_decay: NotNegative = 0.0
    random_endings: Fraction = 0.25
    bonus_chances: bool = False
    curves: CurveCount = 12
    leads: Annotated[Whole, Field(ge=1, le=64)] = 6
    search_turns: SearchTurns = 0

    @property
    def rollout_size(self) -> int:
        return self.n_envs * self.n_steps * self.rules.rolls

    @property
    def largest_batch(self) -> int:
        book = rulebook_of(self.rules)
        return self.n_envs * (book.n_boxes + len(book.upper) * self.rules.dice)

    def remarks(self) -> Iterator[str]:
        for key in ("curves", "leads", "search_turns"):
            if self.game == "solitaire" and getattr(self, key) != getattr(TDRecipe(), key):
                yield f"{key} has no effect without game: versus."
        if self.bonus_chances and self.start_from is not None:
            yield "bonus_chances has no effect with start_from, whose network keeps its inputs."
        yield from super().remarks()

    def one_rollout(self) -> str:
        return f"one rollout: a rollout, n_envs × n_steps turns, has {self.rollout_size:,} steps"

    @model_validator(mode="after")
    def _check_plans(self) -> Self:
        if self.n_envs * (self.leads if self.game == "versus" else 1) > MAX_PLANS:
            raise ValueError(f"n_envs, times leads in versus, must be at most {MAX_PLANS:,}.")
        if self.bonus_chances:
            check_bonus_chances(self.rules)
        return self
