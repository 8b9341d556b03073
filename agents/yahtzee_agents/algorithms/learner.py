"""What the trainer asks of a learner, and what those that rest on an SB3 model share."""

from abc import ABC, abstractmethod
from collections import deque
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import ConstantSchedule
from torch import nn
from torch.optim import Optimizer

from yahtzee_agents.algorithms.games import GameVecEnv
from yahtzee_agents.algorithms.muon import build_optimizer
from yahtzee_agents.algorithms.recipe import Recipe
from yahtzee_agents.players.architecture import ActorCritic, Architecture, Weights
from yahtzee_agents.players.networks import (
    MakeTrunk,
    MisfitError,
    Module,
    Network,
    VersusNetwork,
    build_network,
)
from yahtzee_agents.players.weights import load_trained
from yahtzee_agents.support.users_code import trusting
from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game import presets
from yahtzee_env.observation.decoding import legal_moves
from yahtzee_env.support.arrays import Array

R = TypeVar("R", bound=Recipe)
A = TypeVar("A", bound=Architecture)


class Learner(ABC, Generic[R, A]):
    """It builds its network, and gives it the `weights` unless they are empty.

    The trainer seeds the global generators of torch, NumPy and Python before each call, from
    the run's seed and the rollout's number. A learner that draws from no others, and keeps all else
    in its `network`, `optimizer` and `state`, resumes exactly.
    """

    network: Module
    optimizer: torch.optim.Optimizer
    queue = 1  # the calls of `learn` that may come before one of `wait`

    def __init__(self, recipe: R, architecture: A, weights: Weights) -> None:
        self.recipe = recipe
        # Each finished game's return "r" and length "l", until the trainer charts them.
        self.recent_games: deque[dict[str, Any]] = deque()

    @classmethod
    @abstractmethod
    def begin(cls, recipe: R) -> tuple[A, Weights]:
        """The run's architecture, and its first weights if `start_from` gives any."""

    def set_learning_rate(self, rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = rate

    @abstractmethod
    def learn(self, rollout: int) -> dict[str, float]:
        """Play and learn from `recipe.rollout_size` steps, after `rollout` earlier calls.

        The optimiser has its learning rate. Returns metrics to chart, "train/loss" among them.
        """

    def wait(self) -> dict[str, float]:
        """Finish any work that `learn` left queued on a device, and return its metrics."""
        return {}

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """Arrays to save, such as the games in progress. A resumed run writes into them.

        One whose name ends in "/states" must hold the engine's states, and is checked as such.
        """

    def restore(self, steps: int) -> None:
        """Prepare to continue after `steps` steps, once a checkpoint has filled `state`."""


def load_start(recipe: Recipe, kind: type[A]) -> tuple[A, Weights]:
    """The network that `start_from` names, which must be of this kind."""
    network, description = load_trained(str(recipe.start_from), recipe.rules)
    if not isinstance(description.architecture, kind):
        raise InputError(
            f"start_from {recipe.start_from} was trained by {description.algorithm}, "
            f"whose network {recipe.algorithm} cannot use."
        )
    return description.architecture, network.weights()


def misfit(recipe: Recipe, theirs: Architecture, more: str = "") -> InputError:
    """For a `start_from` whose sizes are not the recipe's."""
    if theirs.base_net_arch and not recipe.plays_versus:
        return InputError(
            f"start_from {recipe.start_from} learned to win at a table, "
            f"and {recipe.algorithm} plays alone. Start from a solitaire player."
        )
    game = "versus" if theirs.base_net_arch else "solitaire"
    return InputError(
        f"start_from {recipe.start_from} needs game: {game} and net_arch: {theirs.net_arch}{more}."
    )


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


class SB3Learner(Learner[R, ActorCritic]):
    model: BaseAlgorithm

    @classmethod
    def begin(cls, recipe: R) -> tuple[ActorCritic, Weights]:
        keys = {"net_arch", "merge_duplicate_keeps", "target", "share_keep_weights"}
        own = ActorCritic(**recipe.model_dump(include=keys), code=recipe.code)
        return (own, {}) if recipe.start_from is None else _built_on_start(own, recipe)

    def attach(self, env: GameVecEnv) -> None:
        """Have the model play in `env`, and deal the first games."""
        self.env = self.model.env = env
        self.optimizer = self.model.policy.optimizer
        self.model.set_logger(Logger(None, []))
        # Each `learn` would make a callback of its own, in a cycle that holds a whole rollout.
        self.callback = ConvertCallback(None)
        self.callback.init_callback(self.model)
        env.seed(self.recipe.seed)
        env.reset()

    def set_learning_rate(self, rate: float) -> None:
        self.model.lr_schedule = ConstantSchedule(rate)

    def state(self) -> dict[str, Array]:
        return {f"games/{name}": array for name, array in self.env.in_progress().items()}

    def restore(self, steps: int) -> None:
        """Set what SB3's `learn` would have, so that it goes on with the games in progress."""
        model = self.model
        model._last_obs, model.num_timesteps = self.env.look(), steps
        model._last_episode_starts = np.zeros(self.env.num_envs, bool)
        model.ep_info_buffer, model.ep_success_buffer = self.recent_games, deque()


def _built_on_start(own: ActorCritic, recipe: Recipe) -> tuple[ActorCritic, Weights]:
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
    fits = theirs.net_arch == own.net_arch and theirs.base_net_arch == own.base_net_arch
    if not (fits or is_new_base):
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
