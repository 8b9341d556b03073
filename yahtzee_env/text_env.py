"""`YahtzeeText-v0`: solitaire in which observations are prompts and actions are replies."""

import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Text
from gymnasium.vector.utils import read_from_shared_memory

from yahtzee_env.env.adapter import env_rules
from yahtzee_env.env.games import Games
from yahtzee_env.env.infos import Info
from yahtzee_env.env.single import GameEnv
from yahtzee_env.game import presets
from yahtzee_env.game.rules import RulesLike
from yahtzee_env.observation.decoding import decode_observation
from yahtzee_env.solver.points import check_solvable
from yahtzee_env.solver.solver import state_values
from yahtzee_env.support.errors import one_of
from yahtzee_env.text.prompts import MAX_PART, Prompter
from yahtzee_env.text.replies import LEGAL, MAX_REPLY, read_reply


class _Replies(Text):
    """Text in any script. Samples are in ASCII."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length


class Prompts(Text):
    """Text that `AsyncVectorEnv` can pass through shared memory."""


@read_from_shared_memory.register(Prompts)
class _SharedPrompts(Sequence[str]):
    """`AsyncVectorEnv` reads its memory once, and then returns deep copies of what it read.

    That works for an array, which is a view of the memory. This is such a view of text.
    """

    def __init__(self, space: Text, shared_memory: Any, n: int = 1) -> None:
        self._characters = np.array(space.character_list)
        self._codes = np.frombuffer(shared_memory.get_obj(), np.int32).reshape(n, -1)

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, row: int) -> str:  # type: ignore[override]
        codes = self._codes[row]
        return "".join(self._characters[codes[codes < len(self._characters)]])

    def __deepcopy__(self, memo: object) -> tuple[str, ...]:
        return tuple(self)


class TextEnv(GameEnv, Env[str, str]):
    """`YahtzeeText-v0`: the game of `Yahtzee-v0`, played by a language model.

    The other arguments are as in `Yahtzee-v0`.

    Args:
        reward: `"points"` pays the points that a move earns, and `"regret"` minus its regret.
        legal_moves: Whether prompts list the legal moves.
        template: A prompt of your own, or the path of a file that holds one. `{rules}`, `{card}`,
            `{dice}`, `{rolls_left}`, `{moves}` and `{answer}` are filled in.
        rules_once: If true, only a game's first prompt has the rules, as a chat's first message.

    Raises:
        ValueError: If an argument is invalid, or `reward` is `"regret"` and the game is too large
            to solve.
    """

    observation_space: Text  # type: ignore[assignment]
    action_space: _Replies  # type: ignore[assignment]

    def __init__(
        self,
        rules: RulesLike = "classic",
        reward: str = "points",
        legal_moves: bool = False,
        template: str | Path | None = None,
        rules_once: bool = False,
        render_mode: str | None = None,
        base: str = presets.DEFAULT,
    ) -> None:
        super().__init__(Games(1, env_rules(rules, base)), "raise", render_mode)
        self._prompter, self._rules_once = Prompter(legal_moves, template), rules_once
        self._pays_regret = one_of("reward", reward, ("points", "regret")) == "regret"
        if self._pays_regret:
            check_solvable(self.rules)
        words = string.printable + self._prompter.template + "".join(self.rules.boxes)
        longest = len(self._prompter.template) + MAX_PART * self._prompter.template.count("{")
        self.observation_space = Prompts(longest, charset="".join(sorted(set(words))))
        self.action_space = _Replies(MAX_REPLY, min_length=0, charset=string.printable)

    def reset(  # type: ignore[override]
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, Info]:
        """As in `Yahtzee-v0`, which has the same dice. The observation is the first prompt."""
        observation, info = super().reset(seed=seed, options=options)
        return self._prompter.write(decode_observation(observation, self.rules), self.rules), info

    def step(self, action: str | None) -> tuple[str, float, bool, bool, Info]:  # type: ignore[override]
        """Make the move that a reply names.

        A reply that names no legal move scores the first box allowed. It is paid no points, or
        minus the regret of the worst legal move.

        Args:
            action: The reply, which ends with a line such as `Answer: keep 4 4`.

        Returns:
            The next prompt, the reward, `terminated`, `truncated` and the info. Besides the keys
            of `Yahtzee-v0`, the info has `reply`: `legal`, `illegal`, `ambiguous`, `unreadable`,
            `empty` or `overlong`. `illegal_action` is true for all but the first.

        Raises:
            ValueError: If the reply is neither text nor None.
            ResetNeeded: If `reset` has not been called, or the game is over.
        """
        (position,) = self._started().positions()
        if not position.dice:
            raise ResetNeeded("The game is over. Call reset().")
        move, status = read_reply(action, position)
        before = self._games.states[:, 0].copy()
        observation, points, over, _, info = super().step(move)
        info |= {"reply": status, "illegal_action": status != LEGAL}
        if self._pays_regret:
            (values,) = state_values(self.rules, before, None)
            earned = values[move] if status == LEGAL else values[np.isfinite(values)].min()
            reward = float(earned - values.max())
        else:
            reward = points if status == LEGAL else 0.0
        if over:
            return f"The game is over. Your score is {info['score']}.", reward, True, False, info
        seen = decode_observation(observation, self.rules)
        prompt = self._prompter.write(seen, self.rules, with_rules=not self._rules_once)
        return prompt, reward, False, False, info
