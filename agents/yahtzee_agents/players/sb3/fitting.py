"""Which games a stock model can play, judged by the sizes of its observations and actions."""

from typing import NamedTuple

import numpy as np

from yahtzee_agents.players.protocol import CannotPlayError
from yahtzee_agents.players.sb3.preprocessing import HOW_TO_PREPROCESS, Preprocess
from yahtzee_env import Rules
from yahtzee_env.game import presets
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.rules import preset, title
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.support.arrays import Floats
from yahtzee_env.support.errors import quoted

_IF_WRAPPED = f"If a wrapper changed its observations, give it as {HOW_TO_PREPROCESS}"


class Sizes(NamedTuple):
    inputs: int
    actions: int

    def has_actions_of(self, rules: Rules) -> bool:
        return self.actions == layout_of(rules).rulebook.n_actions

    def seats(self, rules: Rules) -> int | None:
        """How many seat blocks it reads in this game: 0 for solitaire, None if it does not fit."""
        layout = layout_of(rules)
        seats, spare = divmod(self.inputs - layout.size, layout.seat_size)
        fits = self.has_actions_of(rules) and 0 <= seats <= MAX_PLAYERS
        return seats if fits and (not spare or self.reads_target(rules)) else None

    def reads_target(self, rules: Rules) -> bool:
        return self.inputs == layout_of(rules).size + 1

    def frames(self, rules: Rules) -> int | None:
        """How many of this game's observations make up its input, if several do."""
        layout = layout_of(rules)
        tables = (layout.size + seats * layout.seat_size for seats in range(2, MAX_PLAYERS + 1))
        for width in (layout.size, layout.size + 1, *tables):
            if self.inputs > width and self.inputs % width == 0:
                return self.inputs // width
        return None

    def preset(self) -> Rules | None:
        """The first preset that it fits, or else the first that has its actions."""
        games = [rules for rules in map(preset, presets.NAMES) if self.has_actions_of(rules)]
        return min(games, key=lambda rules: self.seats(rules) is None, default=None)


def _remedy(sizes: Sizes, rules: Rules) -> str:
    other = sizes.preset()
    if other is not None and (sizes.seats(other) is not None or not sizes.has_actions_of(rules)):
        return f"Ask for rules {title(other)}."
    if not sizes.has_actions_of(rules):
        return "Ask for the rules that it learned."
    if frames := sizes.frames(rules):
        return (
            f"It reads {frames} observations at once, as behind VecFrameStack, and an agent here "
            "has no memory. One observation holds the whole state, so train it without the stack. "
            "Or play it in its own loop, with make_vec_env(regret=True) or RecordRegret inside the "
            "stack."
        )
    return f"If it learned other rules, ask for those. {_IF_WRAPPED}"


class SizedAgent:
    """Refuses any game whose observations, once preprocessed, are not of the size that it reads."""

    def __init__(
        self, name: str, sizes: Sizes, rules: Rules, preprocess: Preprocess | None
    ) -> None:
        seats = sizes.seats(rules)
        if seats is None and (preprocess is None or not sizes.has_actions_of(rules)):
            layout = layout_of(rules)
            raise CannotPlayError(
                f"{quoted(name)} reads {sizes.inputs} numbers and has {sizes.actions} actions, but "
                f"{title(rules)} gives {layout.size} and has {layout.rulebook.n_actions}. "
                f"{_remedy(sizes, rules)}"
            )
        self.rules, self._sizes, self._seats, self._preprocess = rules, sizes, seats, preprocess
        self.__name__ = name
        self.sees_table, self.sees_target = bool(seats), sizes.reads_target(rules)

    def _inputs(self, observations: Floats) -> Floats:
        if self._preprocess is None:
            self._check_width(observations)
            return observations
        try:
            seen = np.asarray(self._preprocess(observations), np.float32)
        except ValueError:  # a normaliser fails first if the target or the table is missing
            self._check_width(observations)
            raise
        rows, width = observations.shape[:-1], self._sizes.inputs
        if seen.size != np.prod(rows) * width:
            self._check_width(seen)
            raise CannotPlayError(
                f"Its preprocess must return the shape {(*rows, width)}, not {seen.shape}."
            )
        return seen.reshape(*rows, width)

    def _check_width(self, observations: Floats) -> None:
        if observations.shape[-1:] == (self._sizes.inputs,):
            return
        if self.sees_target:
            raise CannotPlayError(
                f"It learned to play for a target, so give one: --target, or target=. {_IF_WRAPPED}"
            )
        if self.sees_table:
            raise CannotPlayError(
                f"It learned at a table of {self._seats}, so it plays only at a table of that size."
            )
