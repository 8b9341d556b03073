"""Our network as an SB3 policy, so that SB3's own tools work on it, and as a run's first one."""

from typing import Any

from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import nn
from torch.optim import Optimizer

from yahtzee_agents.algorithms.learner import load_start, misfit
from yahtzee_agents.algorithms.muon import build_optimizer
from yahtzee_agents.algorithms.recipe import Recipe
from yahtzee_agents.players.networks.actor_critic import (
    MakeTrunk,
    Network,
    VersusNetwork,
    build_network,
)
from yahtzee_agents.players.networks.architecture import ActorCritic, Weights
from yahtzee_agents.players.networks.layers import MisfitError
from yahtzee_agents.support.users_code import trusting
from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game import presets
from yahtzee_env.observation.decoding import legal_moves


class BuildsOurNetwork(BasePolicy):
    """An SB3 policy's arguments for our network and optimiser. Saved models store them."""

    def __init__(
        self,
        *args: Any,
        architecture: dict[str, Any],
        muon: bool = True,
        weight_decay: float = 0,
        rules: str = presets.DEFAULT,
        make_trunk: MakeTrunk | None = None,
        **kwargs: Any,
    ) -> None:
        self._architecture, self._rules = architecture, rules
        self._muon, self._weight_decay, self._make_trunk = muon, weight_decay, make_trunk
        super().__init__(*args, **kwargs)
        del self._make_trunk  # a method of the model, which copies of the policy should not hold

    def new_network(self) -> Network:
        architecture = ActorCritic(**self._architecture)
        # These arguments come from a program, from a pickle, or from a run that is trusted already.
        with trusting(True):
            return build_network(architecture, resolve_rules(self._rules), self._make_trunk)

    def new_optimizer(self, network: Network, learning_rate: float) -> Optimizer:
        return build_optimizer(network, self._muon, learning_rate, self._weight_decay)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        names = ("architecture", "muon", "weight_decay", "rules")
        return super()._get_constructor_parameters() | {n: getattr(self, f"_{n}") for n in names}


class YahtzeePolicy(BuildsOurNetwork, MaskableActorCriticPolicy):
    __module__ = "yahtzee_agents.ppo.policy"  # saved models name it, so it never moves

    @property
    def network(self) -> Network:
        return self.mlp_extractor  # type: ignore[return-value]

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        """Where a caller such as SB3's own `evaluate_policy` brings no masks, read them."""
        if action_masks is None:
            action_masks = legal_moves(obs.cpu().numpy(), self.network.layout)
        return super().get_distribution(obs, action_masks)

    def _build(self, lr_schedule: Schedule) -> None:
        # The network gives logits and values itself, so SB3's own heads pass them through.
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        self.mlp_extractor = self.new_network()  # type: ignore[assignment]
        self.optimizer = self.new_optimizer(self.network, lr_schedule(1))


def policy_kwargs(recipe: Recipe, architecture: ActorCritic, rules: Rules) -> dict[str, Any]:
    """The arguments of `BuildsOurNetwork`."""
    return {
        "architecture": architecture.model_dump(),
        "muon": recipe.optimizer == "muon",
        "weight_decay": recipe.weight_decay,
        "rules": str(rules),
    }


def begin_network(recipe: Recipe) -> tuple[ActorCritic, Weights]:
    """What a learner's `begin` returns: a new network, or one built on `start_from`."""
    keys = {"net_arch", "merge_duplicate_keeps", "target", "share_keep_weights"}
    own = ActorCritic(**recipe.model_dump(include=keys), code=recipe.code)
    if recipe.start_from is None:
        return own, build_network(own, recipe.rules).weights()
    theirs, weights = load_start(recipe, ActorCritic)
    if (theirs.target is None) != (own.target is None):
        aim = "points" if theirs.target is None else "a target"
        raise InputError(f"start_from {recipe.start_from} plays for {aim}, and this run does not.")
    changes: dict[str, Any] = {"share_keep_weights": theirs.share_keep_weights}
    is_new_base = recipe.game == "versus" and theirs.base_net_arch is None
    if recipe.game == "versus":
        base = theirs if is_new_base else theirs.base()
        changes |= {"base_net_arch": base.net_arch, "base_code": base.code}
        changes |= recipe.model_dump(include={"last_turns"})
    own = own.model_copy(update=changes)
    if not is_new_base and (theirs.net_arch, theirs.base_net_arch) != (
        own.net_arch,
        own.base_net_arch,
    ):
        raise misfit(recipe, theirs)
    network = build_network(own, recipe.rules)
    receiver = network.base if isinstance(network, VersusNetwork) and is_new_base else network
    try:
        receiver.load_weights(weights)
    except MisfitError as error:
        raise InputError(
            f"start_from {recipe.start_from} has another trunk than {recipe.algorithm}: {error}"
        ) from None
    return own, network.weights()
