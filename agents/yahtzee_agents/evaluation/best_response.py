"""An agent's exploitability: what a rival wins who knows how it plays, and answers perfectly."""

from typing import Any

import numpy as np

from yahtzee_agents.evaluation.batches import OnProgress
from yahtzee_agents.players.protocol import Player
from yahtzee_env import InputError, Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.responses import MOST_ASKED, best_responses, check_game, check_response
from yahtzee_env.support.arrays import Array, Ints
from yahtzee_env.support.errors import quoted

# To find an agent that moves at random, its first batches are asked twice, and then some others.
_FIRST_REPEATED = 100_000  # observations
_SHARE_REPEATED = 1 / 16
_INSTEAD = "A duel gives win regret in any game."


class _Policy:
    """Asks an agent for its probabilities, and checks that one without them is deterministic."""

    def __init__(self, player: Player, rules: Rules) -> None:
        self._player, self._games = player, Games(MOST_ASKED, rules, 1 + player.sees_table)
        self.asked = self._repeated = 0

    def __call__(self, states: Ints) -> Array:
        player, games, count = self._player, self._games, len(states)
        games.states[:count] = states
        games.take_dice_away(np.arange(games.count) >= count)
        self.asked += count
        if player.offers_probabilities:
            return player.probabilities(games)
        actions = player.choose(games)
        if self._repeated < _FIRST_REPEATED + _SHARE_REPEATED * self.asked:
            self._repeated += count
            # The batch must be the same, since another may round a network's sums differently.
            if (player.choose(games) != actions).any():
                raise InputError(
                    f"The agent {quoted(player.name)} made different moves for the same "
                    "observations, so its moves cannot give an exact figure. Give it the method "
                    "probabilities(observations, masks), or have it make its likeliest move."
                )
        return np.eye(games.book.n_actions, dtype=bool)[actions[:count]]


def check_reach(rules: Rules, player: Player | None = None) -> None:
    """Refuse, at once, a player with memory, or a game too large for this player or for any."""
    if player:
        player.check_no_memory("exploitability")
    try:
        check_game(rulebook_of(rules))
        if player:
            check_response(rulebook_of(rules), player.sees_table)
    except TooLargeError as error:
        whose = f" of {quoted(player.name)}" if player else ""
        raise TooLargeError(
            f"The exploitability{whose} is out of reach. {error} {_INSTEAD}"
        ) from None


def exploit(
    player: Player, rules: Rules, on_steps: OnProgress = lambda steps: None
) -> dict[str, Any]:
    """The figures of a player that has passed `check_reach`."""
    policy = _Policy(player, rules)
    first, second = best_responses(rulebook_of(rules), policy, player.sees_table, on_steps)
    return {
        "name": player.name,
        "model_based": player.is_model_based,
        "exploitability": max((first + second) / 2 - 0.5, 0.0),  # below 0 only by rounding
        "best_response_first": first,
        "best_response_second": second,
        "by_probabilities": player.offers_probabilities,
        "observations": policy.asked,
        "illegal_move_rate": player.illegal_move_rate,
    }
