"""The one agent that an export comes from."""

from pathlib import Path

from yahtzee_agents.players.loading import BUILT_IN, load_players
from yahtzee_agents.players.protocol import Player, check_rules
from yahtzee_agents.run_folder import trained_rules
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules
from yahtzee_env.support.documents import user_path


def load_source(agent: str | Path, rules: RulesLike | None, seed: int = 0) -> tuple[Player, Rules]:
    """The player, and the rules: by default those that it was made for, or `classic`."""
    chosen = None if rules is None else resolve_rules(rules)
    if isinstance(agent, Path) or (isinstance(agent, str) and agent.lower() not in BUILT_IN):
        chosen = chosen or trained_rules(user_path(agent))
    (player,) = load_players([agent], chosen or Rules(), seed)
    chosen = chosen or player.rules or Rules()
    check_rules([player], chosen)
    return player, chosen
