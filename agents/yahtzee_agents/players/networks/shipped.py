"""Finding trained weights: those in the package, and those in a run folder."""

import warnings
from pathlib import Path

from yahtzee_agents.players.networks.mlp import Weights
from yahtzee_agents.players.networks.weights import Description, load_weights
from yahtzee_agents.run_folder import require_run
from yahtzee_env.game.rules import PRESETS, Rules
from yahtzee_env.support.documents import user_path

SHIPPED = ("ppo", "ppo-versus")
_FOLDER = Path(__file__).parents[2] / "trained"


def trained_folder(spec: str | Path, rules: Rules) -> Path:
    """Where a shipped agent's weights for `rules` are, or a run folder's."""
    name = spec.strip().lower() if isinstance(spec, str) else None
    if name not in SHIPPED:
        return require_run(user_path(spec))
    preset = "classic" if rules.joker == "none" else "official"
    if rules != PRESETS[preset]:
        warnings.warn(
            f"{name} has no weights for the rules {rules}, so it uses those for {preset}.",
            stacklevel=4,
        )
    return _FOLDER / f"{name}-{preset}"


def load_trained(spec: str | Path, rules: Rules) -> tuple[Weights, Description]:
    return load_weights(trained_folder(spec, rules))
