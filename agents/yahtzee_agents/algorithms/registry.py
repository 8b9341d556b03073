"""The learners that a recipe's `algorithm` can name."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict

from yahtzee_agents.algorithms.recipe import A2CRecipe, DQNRecipe, PPORecipe, Recipe, TDRecipe
from yahtzee_agents.support.schema import AlgorithmName, Schema, validate
from yahtzee_agents.support.users_code import is_code
from yahtzee_env.support.documents import Document
from yahtzee_env.support.errors import quoted, suggestion

DEFAULT = "ppo"
ALGORITHMS: dict[str, type[Recipe]] = {
    "ppo": PPORecipe,
    "a2c": A2CRecipe,
    "dqn": DQNRecipe,
    "td": TDRecipe,
}

_SUBCLASS = "For other changes, subclass PPO and name the class as 'algorithm'."
# The keys of SB3 and its Zoo that a recipe lacks, and what to write in their place.
_ZOO_KEYS = {
    "n_timesteps": "Did you mean 'total_timesteps'?",
    "policy_kwargs": f"Give the widths of the layers as 'net_arch'. {_SUBCLASS}",
    "env_kwargs": "Choose the game with 'game' and 'rules'.",
    **dict.fromkeys(
        ("policy", "normalize", "normalize_advantage", "frame_stack", "use_sde", "sde_sample_freq"),
        f"Remove it: a recipe sets only the network's 'net_arch'. {_SUBCLASS}",
    ),
    **dict.fromkeys(
        ("env_wrapper", "vec_env_wrapper", "monitor_kwargs", "callback"),
        "Remove it. For wrappers and callbacks, use make_vec_env with SB3 itself.",
    ),
    **dict.fromkeys(("clip_range_vf", "target_kl"), "Remove it: this trainer's PPO is plain."),
    **dict.fromkeys(("tensorboard_log", "verbose"), "Remove it: every run logs in its own folder."),
}


def family_of(algorithm: object) -> str:
    """The name of the learner whose keys a recipe has. A user's class has PPO's."""
    name = str(algorithm).strip().lower()
    return "ppo" if is_code(name) else name


def _registered(name: str) -> str:
    if family_of(name) not in ALGORITHMS:
        raise ValueError(
            f"there is no learner {quoted(name)}. {suggestion(name, ALGORITHMS)} "
            "Your own subclass of PPO is given as module:Class."
        )
    return family_of(name)


class _Chosen(Schema):
    model_config = ConfigDict(extra="ignore")
    algorithm: Annotated[AlgorithmName, AfterValidator(_registered)] = DEFAULT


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
