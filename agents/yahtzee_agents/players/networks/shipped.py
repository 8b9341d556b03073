"""Finding trained weights: those in the package, and those in a run folder."""

import warnings
from pathlib import Path

from yahtzee_agents.players.networks.layers import Module
from yahtzee_agents.players.networks.weights import Description, load_network
from yahtzee_agents.players.protocol import CannotPlayError, check_card
from yahtzee_agents.support.run_folder import SHIPPED, require_run
from yahtzee_env import Rules
from yahtzee_env.game import presets
from yahtzee_env.game.rules import preset, same_card, title
from yahtzee_env.support.documents import user_path

_FOLDER = Path(__file__).parents[2] / "trained"


def trained_folder(spec: str | Path, rules: Rules) -> Path:
    """Where a shipped agent's weights for `rules` are, or a run folder's."""
    name = spec.strip().lower() if isinstance(spec, str) else None
    if name not in SHIPPED:
        return require_run(user_path(spec))
    presets_on_the_card = [
        one
        for one in presets.NAMES
        if (_FOLDER / f"{name}-{one}").is_dir() and same_card(preset(one), rules)
    ]
    if not presets_on_the_card:
        command = {"ppo": "train", "ppo-versus": "train versus"}.get(name, f"train {name}")
        raise CannotPlayError(
            f"{name} has no weights for {title(rules)}. "
            f"Train some with: yahtzee {command} --set rules=RULES"
        )
    nearest = max(
        presets_on_the_card,
        key=lambda one: (preset(one).joker == "none") == (rules.joker == "none"),
    )
    if rules != preset(nearest):
        warnings.warn(
            f"{name} has no weights for the rules {title(rules)}, so it uses those for {nearest}.",
            stacklevel=4,
        )
    return _FOLDER / f"{name}-{nearest}"


def load_trained(spec: str | Path, rules: Rules) -> tuple[Module, Description]:
    """A shipped network, as a player of `rules`, or a run's, as a player of its own."""
    folder = trained_folder(spec, rules)
    network, description = load_network(
        folder, rules if folder.parent == _FOLDER and isinstance(spec, str) else None
    )
    check_card(str(spec), description.rules, rules)
    return network, description
