"""`export_policy`: a trained agent as an ONNX file."""

from pathlib import Path

from yahtzee_agents.exports.destination import drafting
from yahtzee_agents.players.loading import load_players, name_agents
from yahtzee_agents.players.networks.acting import NetworkAgent
from yahtzee_agents.support.extras import require
from yahtzee_env import InputError, RulesLike, resolve_rules
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import quoted


def export_policy(
    agent: str | Path, out: str | Path = "policy.onnx", rules: RulesLike | None = None
) -> Path:
    """Write a trained solitaire policy as an ONNX graph.

    The graph's inputs are `observations` (float32) and `masks` (bool), with a row for each game.
    Its outputs are `actions` and `logits`, which are `-inf` for illegal moves. A run that trained
    for a target takes the observations of `YahtzeeTarget-v0`.

    Args:
        agent: `"ppo"`, or the folder of a solitaire run of PPO, A2C or DQN.
        out: The file to write, which must not exist.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default, those
            that the agent was made for, or `classic`.

    Returns:
        The path of the file.

    Raises:
        InputError: If the agent is not such a policy or cannot play the game, `out` exists, or the
            `onnx` extra is not installed.
        OSError: If the file cannot be written.
    """
    target = user_path(out, "out")
    require("onnx", "Exporting a policy", "onnx")
    rules = None if rules is None else resolve_rules(rules)
    (player,), rules = load_players(name_agents("agents", [agent]), rules)
    if getattr(player.agent, "sees_table", False):
        raise InputError(
            f"{quoted(player.name)} plays at a table, where it runs the game's own code to assess "
            "its rivals, and ONNX cannot hold that. Export a solitaire network, such as ppo."
        )
    if not isinstance(player.agent, NetworkAgent):
        raise InputError(
            f"{quoted(player.name)} is not one of this project's networks from observations to "
            "moves, so it cannot be exported. Give ppo, or the folder of a run that trained one."
        )
    from yahtzee_agents.exports.onnx_graph import model_of

    model = model_of(player.agent.network, {"rules": str(rules)})
    with drafting(target) as draft:
        draft.write_bytes(model.SerializeToString())
    return target
