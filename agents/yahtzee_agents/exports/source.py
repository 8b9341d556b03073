"""The one agent that an export comes from."""

from yahtzee_agents.players.loading import AgentLike, as_player, shared_rules
from yahtzee_agents.players.protocol import Player, check_rules
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules


def load_source(agent: AgentLike, rules: RulesLike | None, seed: int = 0) -> tuple[Player, Rules]:
    """The player, and the rules: by default those that it was made for, or `classic`."""
    chosen = shared_rules([agent]) if rules is None else resolve_rules(rules)
    player = as_player(agent, chosen, seed)
    check_rules([player], chosen)
    return player, chosen
