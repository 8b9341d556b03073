"""Which games a stock model can play, judged by the sizes of its observations and actions."""

from typing import NamedTuple

from yahtzee_agents.players.protocol import CannotPlayError
from yahtzee_env import Rules
from yahtzee_env.game import presets
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.rules import preset, title
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.support.arrays import Floats
from yahtzee_env.support.errors import quoted


class Sizes(NamedTuple):
    inputs: int
    actions: int

    def seats(self, rules: Rules) -> int | None:
        """How many seat blocks it reads in this game: 0 for solitaire, None if it does not fit."""
        layout = layout_of(rules)
        seats, spare = divmod(self.inputs - layout.size, layout.seat_size)
        fits = self.actions == layout.rulebook.n_actions and 0 <= seats <= MAX_PLAYERS
        return seats if fits and (not spare or self.reads_target(rules)) else None

    def reads_target(self, rules: Rules) -> bool:
        return self.inputs == layout_of(rules).size + 1

    def preset(self) -> Rules | None:
        fitting = (rules for rules in map(preset, presets.NAMES) if self.seats(rules) is not None)
        return next(fitting, None)


class SizedAgent:
    """Refuses any game whose observations are not of the size that it learned on."""

    def __init__(self, name: str, sizes: Sizes, rules: Rules) -> None:
        seats = sizes.seats(rules)
        if seats is None:
            layout, fitting = layout_of(rules), sizes.preset()
            remedy = "the rules that it learned" if fitting is None else f"rules {title(fitting)}"
            raise CannotPlayError(
                f"{quoted(name)} reads {sizes.inputs} numbers and has {sizes.actions} actions, but "
                f"{title(rules)} gives {layout.size} and has {layout.rulebook.n_actions}. "
                f"Ask for {remedy}."
            )
        self._sizes, self._seats, self.sees_table = sizes, seats, seats > 0
        self.sees_target = sizes.reads_target(rules)

    def _check_width(self, observations: Floats) -> None:
        if self.sees_target and observations.shape[-1] != self._sizes.inputs:
            raise CannotPlayError(
                "It learned to play for a target, so give one: --target, or target=."
            )
        if self.sees_table and observations.shape[-1] != self._sizes.inputs:
            raise CannotPlayError(
                f"It learned at a table of {self._seats}, so it plays only at a table of that size."
            )
