"""The learners that a recipe's `algorithm` can name."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict

from yahtzee_agents.algorithms.a2c.recipe import A2CRecipe
from yahtzee_agents.algorithms.dqn.recipe import DQNRecipe
from yahtzee_agents.algorithms.ppo.recipe import PPORecipe
from yahtzee_agents.algorithms.recipe import Recipe
from yahtzee_agents.algorithms.td.recipe import TDRecipe
from yahtzee_agents.support.schema import AnyCase, Schema, validate
from yahtzee_env.support.documents import Document
from yahtzee_env.support.errors import quoted, suggestion

DEFAULT = "ppo"
ALGORITHMS: dict[str, type[Recipe]] = {
    "ppo": PPORecipe,
    "a2c": A2CRecipe,
    "dqn": DQNRecipe,
    "td": TDRecipe,
}

# The keys of SB3 and its Zoo that a recipe lacks, and what to write in their place.
_ZOO_KEYS = {
    "n_timesteps": "Did you mean 'total_timesteps'?",
    "policy_kwargs": "Give the widths of the layers as 'net_arch'; the rest is fixed.",
    "env_kwargs": "Choose the game with 'game' and 'rules'.",
    **dict.fromkeys(
        ("policy", "normalize", "normalize_advantage", "frame_stack", "use_sde", "sde_sample_freq"),
        "Remove it: the network and its inputs are fixed, but for 'net_arch'.",
    ),
    **dict.fromkeys(
        ("env_wrapper", "vec_env_wrapper", "monitor_kwargs", "callback"),
        "Remove it: a recipe runs no code. For that, use make_vec_env with SB3 itself.",
    ),
    **dict.fromkeys(("clip_range_vf", "target_kl"), "Remove it: this trainer's PPO is plain."),
    **dict.fromkeys(("tensorboard_log", "verbose"), "Remove it: every run logs in its own folder."),
}


def _registered(name: str) -> str:
    if name not in ALGORITHMS:
        raise ValueError(f"there is no learner {quoted(name)}. {suggestion(name, ALGORITHMS)}")
    return name


class _Chosen(Schema):
    model_config = ConfigDict(extra="ignore")
    algorithm: Annotated[str, AnyCase, AfterValidator(_registered)] = DEFAULT


def foreign_keys(algorithm: str) -> dict[str, list[str]]:
    """The recipe keys that this learner lacks, each with the learners that have it."""
    owners: dict[str, list[str]] = {}
    for name, recipe in ALGORITHMS.items():
        for key in recipe.model_fields.keys() - ALGORITHMS[algorithm].model_fields.keys():
            owners.setdefault(key, []).append(name)
    return owners


def check_recipe(document: Document) -> Recipe:
    """The document, as a recipe of the learner that it names."""
    chosen = validate(_Chosen, document).algorithm
    hints = {
        key: f"Remove it: it applies to {' and '.join(names)}, and the algorithm is {chosen}."
        for key, names in foreign_keys(chosen).items()
    }
    return validate(ALGORITHMS[chosen], document, _ZOO_KEYS | hints | ALGORITHMS[chosen].key_hints)
