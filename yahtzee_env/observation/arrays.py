"""The game on arrays, with the observations and masks of the Gymnasium environments."""

from types import ModuleType
from typing import Any

import numpy as np

from yahtzee_env.game.arrays import AnyArray, ArrayRules, ArrayState
from yahtzee_env.game.engine import MAX_PLAYERS, OPEN
from yahtzee_env.game.rulebook import EMPTY_HAND
from yahtzee_env.game.rules import RulesLike, resolve_rules
from yahtzee_env.game.targets import check_target, warn_if_hopeless
from yahtzee_env.observation.encoding import HALF, NEEDS_END, packed_view
from yahtzee_env.observation.layout import BONUSES_SCALE, layout_of
from yahtzee_env.support.errors import TOO_COARSE, InputError, quoted, whole_number


class ArrayGame(ArrayRules):
    """Any game as pure functions on the arrays of NumPy, torch or JAX.

    The methods take one game or a batch, and the dice are an argument. They never read a value on
    the host, so they run under `jax.jit` and `torch.compile`, and inside a CUDA graph.

    Args:
        xp: The array library: `numpy`, `torch` or `jax.numpy`.
        rules: A preset's name, a rules file, a dict of settings or `Rules`.
        players: From 1 to 8.
        target: A final score to reach, for one player.
        device: Where the library should keep the tables.

    Attributes:
        throws: The number of ways in which the dice can fall. A throw is an integer below it.
        n_actions: The length of a mask.
        n_rolls: The number of different sorted rolls.
        observation_size: The length of an observation.

    Raises:
        ValueError: If an argument is not one of the above.
    """

    def __init__(
        self,
        xp: ModuleType = np,
        rules: RulesLike = "classic",
        players: int = 1,
        target: int | None = None,
        device: Any = None,
    ) -> None:
        if not hasattr(xp, "asarray"):
            raise InputError(f"xp must be numpy, torch or jax.numpy, not {quoted(xp)}.")
        rules, players = resolve_rules(rules), whole_number("players", players, 1, MAX_PLAYERS)
        if target is not None:
            if players > 1:
                raise InputError("A target is played for alone. Give target or players, not both.")
            warn_if_hopeless(rules, target := check_target(target), stacklevel=2)
        self._layout = layout = layout_of(rules)
        book, view = layout.rulebook, packed_view(layout)[0]
        super().__init__(xp, device, book, players, target)
        self.observation_size = len(layout.space(players * (players > 1), target).low)

        filled = np.arange(1 << book.n_boxes)
        open_upper = view.open_upper[0, filled % (1 << HALF)] + view.open_upper[1, filled >> HALF]
        self._open_faces, self._most_to_come = map(self._table, open_upper.T[:2])
        self._turns_left = self._table(book.n_boxes - np.bitwise_count(filled))
        faces, totals = slice(open_upper[0, 0] + 1), slice(rules.upper_target + 1)
        self._total_and_buckets = self._table(view.total_and_buckets[totals])
        par, needs = view.par[faces, totals, None], view.needs[faces, totals]
        self._par_and_needs = self._table(
            np.concatenate([par, needs[..., NEEDS_END - len(book.upper) :]], axis=-1)
        )
        # A need counts while its own box is open, and par while any upper box is.
        self._counted_by = self._table(np.array([self._upper_boxes, *(1 << b for b in book.upper)]))
        dice_and_counts = view.dice_and_counts[: self.n_rolls, : layout.slices["counts"].stop]
        self._dice_and_counts = self._by_hand(dice_and_counts)
        self._rolls = self._table(np.arange(rules.rolls))
        self._throw_of_die = self._table(
            np.outer(rules.faces ** np.arange(rules.dice), np.arange(rules.faces)).ravel()
        )
        # An action is legal if it shares a bit with the allowed boxes, or with this one.
        self._keep_bit = 1 << book.n_boxes
        boxes = 1 << np.arange(book.n_boxes)
        self._action_bits = self._table(np.append([self._keep_bit] * book.n_keep_actions, boxes))

    def observe(
        self, state: ArrayState, seat: AnyArray | int | None = None
    ) -> tuple[AnyArray, AnyArray]:
        """What a player sees of each game.

        Args:
            state: The games.
            seat: The player who looks. By default it is the one whose move it is.

        Returns:
            The float32 observations, and the boolean masks of the legal actions. A player who holds
            no dice, as in a finished game, has no legal action.
        """
        xp, layout, hand = self._xp, self._layout, state.hand
        if seat is None:
            seat = state.seat
        else:
            seat = state.seat * 0 + self._ints("seat", seat)
            hand = xp.where(state.seat == seat, hand, EMPTY_HAND)
        filled, upper = self._of_seat(state.filled, seat), self._of_seat(state.upper, seat)
        allowed, offers = self._offers(hand, filled)
        rolls_left = xp.where(hand >= self._n_keeps, state.rolls_left, -1)
        legal = xp.where(rolls_left > 0, allowed | self._keep_bit, allowed)
        mask = legal[..., None] & self._action_bits != 0
        is_allowed = mask[..., self._n_keep_actions :]

        target = self.rules.upper_target
        in_reach = (upper + self._most_to_come[filled] >= target) & (target > 0)
        at_stake = xp.where(in_reach & (upper < target), ~filled, 0)
        par_and_needs = self._par_and_needs[self._open_faces[filled], upper]
        is_open, bonuses, turns_left = self._progress(state, seat)
        parts = [
            self._dice_and_counts[hand],
            rolls_left[..., None] == self._rolls,
            is_open,
            is_allowed,
            self._floats(offers * is_allowed) * (1 / layout.points_scale),
            self._total_and_buckets[upper],
            xp.where(at_stake[..., None] & self._counted_by != 0, par_and_needs, 0),
            in_reach[..., None],
            bonuses,
            bonuses > 0,
            turns_left,
        ]
        if self.target is not None:
            parts.append((self.target - state.score).clip(0) / layout.total_scale)
        for ahead in range(self.players if self.players > 1 else 0):
            parts += self._seat_block(state, (seat + ahead) % self.players)
        return xp.concatenate([self._floats(part) for part in parts], axis=-1), mask

    def state_of(self, observation: AnyArray) -> ArrayState:
        """Rebuild the games from their observations, so that an agent can search them.

        Args:
            observation: What the player to move sees, in a game with these rules, players and
                target. Its values are not checked.

        Returns:
            A state that gives this observation and plays on as the game does, with the player in
            seat 0. Solitaire does not show its points, so a filled box holds 0, and the score is 0
            or the target minus the points still needed.

        Raises:
            ValueError: If the observation has the wrong length, or is in bfloat16.
        """
        xp, layout, rules = self._xp, self._layout, self.rules
        if "bfloat16" in str(getattr(observation, "dtype", "")):
            raise InputError(f"The observation is in {TOO_COARSE}")
        seen = self._floats(observation)
        if seen.shape[-1:] != (self.observation_size,):
            raise InputError(
                f"This game's observation has {self.observation_size} numbers, not the shape "
                f"{tuple(seen.shape)}. Check the rules, the players and the target. To get a "
                "table's observations, an agent needs sees_table = True."
            )

        def whole(values: AnyArray, scale: int = 1) -> AnyArray:
            return xp.asarray(xp.round(values * scale), dtype=self._bits.dtype)

        at = layout.slices
        dice, rolls_left = whole(seen[..., at["dice"]]), whole(seen[..., at["rolls_left"]])
        has_dice = dice.any(-1)
        hand = self._throw_onto(EMPTY_HAND, (dice * self._throw_of_die).sum(-1))
        hand = xp.where(has_dice, hand, EMPTY_HAND)
        rolls_left = xp.where(has_dice, (rolls_left * self._rolls).sum(-1), rules.rolls - 1)
        if self.players == 1:
            cards = seen[..., None, :]
            upper = whole(seen[..., at["upper_total"]], rules.upper_target)
            points, score = self._bits * 0, upper * 0
            if self.target is not None:
                score = self.target - whole(seen[..., -1:], layout.total_scale)
        else:
            cards = seen[..., layout.size :].reshape(*hand.shape, self.players, layout.seat_size)
            at = layout.seat_slices
            points = whole(cards[..., at["points"]], layout.points_scale)
            upper = (points * (self._bits & self._upper_boxes != 0)).sum(-1)
            upper = upper.clip(0, rules.upper_target)
            score = whole(cards[..., at["total"].start], layout.total_scale)
        is_filled = cards[..., at["open"]] < 0.5
        filled, card = (is_filled * self._bits).sum(-1), xp.where(is_filled, points, OPEN)
        bonuses_left = whole(cards[..., at["yahtzee_bonuses"].start], BONUSES_SCALE)
        return ArrayState(hand, rolls_left, hand * 0, filled, upper, bonuses_left, score, card)

    def _progress(self, state: ArrayState, seat: AnyArray) -> tuple[AnyArray, AnyArray, AnyArray]:
        """A card's open boxes, its Yahtzee bonuses to be had, and its turns left, as observed."""
        filled = self._of_seat(state.filled, seat)[..., None]
        turns = self._turns_left[filled]
        bonuses = self._xp.minimum(self._of_seat(state.bonuses_left, seat)[..., None], turns)
        return filled & self._bits == 0, bonuses / BONUSES_SCALE, turns / len(self.rules.boxes)

    def _seat_block(self, state: ArrayState, seat: AnyArray) -> list[AnyArray]:
        is_open, bonuses, turns_left = self._progress(state, seat)
        points = self._of_seat(state.card.mT, seat[..., None]).clip(0) / self._layout.points_scale
        total = self._of_seat(state.score, seat)[..., None] / self._layout.total_scale
        return [is_open, points, bonuses, total, turns_left]
