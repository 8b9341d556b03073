"""Making the networks that PPO, A2C and DQN train: for an architecture, or to begin a run."""

from typing import Any

from stable_baselines3.common.policies import BasePolicy
from torch.optim import Optimizer

from yahtzee_agents.algorithms.learner import load_start, misfit
from yahtzee_agents.algorithms.muon import build_optimizer
from yahtzee_agents.algorithms.ppo.network import Network
from yahtzee_agents.algorithms.ppo.target_network import TargetNetwork
from yahtzee_agents.algorithms.ppo.versus_network import VersusNetwork
from yahtzee_agents.algorithms.recipe import Recipe
from yahtzee_agents.players.networks.actor_critic import ActorCritic
from yahtzee_agents.players.networks.mlp import Weights
from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game import presets
from yahtzee_env.game.settings import MAX_BOXES


def build_network(architecture: ActorCritic, rules: Rules) -> Network:
    merges = architecture.merge_duplicate_keeps
    if architecture.target is not None:
        return TargetNetwork(rules, architecture.net_arch, merges, architecture.target)
    if architecture.base_net_arch is None:
        return Network(rules, architecture.net_arch, merges)
    base = Network(rules, architecture.base_net_arch, merges)
    return VersusNetwork(architecture.net_arch, base, architecture.last_turns)


def begin_network(
    recipe: Recipe, merge_duplicate_keeps: bool, last_turns: int = MAX_BOXES
) -> tuple[ActorCritic, Weights]:
    """What a learner's `begin` returns. `last_turns` counts only in `versus`."""
    own = ActorCritic(
        net_arch=recipe.net_arch, merge_duplicate_keeps=merge_duplicate_keeps, target=recipe.target
    )
    if recipe.start_from is None:
        return own, build_network(own, recipe.rules).weights()
    theirs, earlier = load_start(recipe, ActorCritic)
    if (theirs.target is None) != (own.target is None):
        aim = "points" if theirs.target is None else "a target"
        raise InputError(f"start_from {recipe.start_from} plays for {aim}, and this run does not.")
    if recipe.game == "versus":
        base = theirs.base_net_arch or theirs.net_arch
        own = own.model_copy(update={"base_net_arch": base, "last_turns": last_turns})
        if theirs.base_net_arch is None:
            network = build_network(own, recipe.rules)
            assert isinstance(network, VersusNetwork)
            network.base.load_weights(earlier)
            return own, network.weights()
    if (theirs.net_arch, theirs.base_net_arch) != (own.net_arch, own.base_net_arch):
        raise misfit(recipe, theirs)
    return own, earlier


class BuildsOurNetwork(BasePolicy):
    """An SB3 policy's arguments for our network and optimiser. Saved models store them."""

    def __init__(
        self,
        *args: Any,
        architecture: dict[str, Any],
        muon: bool = True,
        weight_decay: float = 0,
        rules: str = presets.DEFAULT,
        **kwargs: Any,
    ) -> None:
        self._architecture, self._rules = architecture, rules
        self._muon, self._weight_decay = muon, weight_decay
        super().__init__(*args, **kwargs)

    def new_network(self) -> Network:
        return build_network(ActorCritic(**self._architecture), resolve_rules(self._rules))

    def new_optimizer(self, network: Network, learning_rate: float) -> Optimizer:
        learned = network.learned_parameters()
        return build_optimizer(
            network.trunk, learned, self._muon, learning_rate, self._weight_decay
        )

    def _get_constructor_parameters(self) -> dict[str, Any]:
        names = ("architecture", "muon", "weight_decay", "rules")
        return super()._get_constructor_parameters() | {n: getattr(self, f"_{n}") for n in names}


def policy_kwargs(recipe: Recipe, architecture: ActorCritic, rules: Rules) -> dict[str, Any]:
    """The arguments of `BuildsOurNetwork`."""
    return {
        "architecture": architecture.model_dump(),
        "muon": recipe.optimizer == "muon",
        "weight_decay": recipe.weight_decay,
        "rules": str(rules),
    }
