"""PPO and A2C as the trainer runs them: the model from a recipe, its games and its schedules."""

import gc
import numbers
from collections.abc import Callable
from typing import Any

import torch
from stable_baselines3.common.type_aliases import GymEnv

from yahtzee_agents.algorithms.games import DeviceGames, GameVecEnv, SelfPlayGames, TrainingGames
from yahtzee_agents.algorithms.learner import SB3Learner, YahtzeePolicy, policy_kwargs
from yahtzee_agents.algorithms.muon import Muon
from yahtzee_agents.algorithms.ppo import PPO
from yahtzee_agents.algorithms.recipe import A2CRecipe, PPORecipe
from yahtzee_agents.players.architecture import ActorCritic, Weights
from yahtzee_agents.players.networks import VersusNetwork
from yahtzee_agents.support.users_code import users_class
from yahtzee_env import InputError
from yahtzee_env.support.arrays import Array

_QUEUED_ON_CUDA = 32
_CONSTANT_IN_A2C = ("train/approx_kl", "train/clip_fraction", "train/clip_range")
_WARM_UPS = 3  # calls that compile, make the optimiser's state and set up CUDA's libraries


def build_model(
    recipe: PPORecipe | A2CRecipe, architecture: ActorCritic, weights: Weights, env: GymEnv
) -> PPO:
    """Our PPO or the user's subclass, with the recipe's settings and any weights."""
    model: PPO = (users_class(architecture.code) if architecture.code else PPO)(
        YahtzeePolicy,
        env,
        learning_rate=recipe.learning_rate,
        n_steps=recipe.n_steps,
        batch_size=recipe.batch_size,
        n_epochs=recipe.n_epochs,
        gamma=recipe.gamma,
        gae_lambda=recipe.gae_lambda,
        clip_range=recipe.clip_range,
        ent_coef=recipe.ent_coef,
        vf_coef=recipe.vf_coef,
        max_grad_norm=recipe.max_grad_norm,
        stats_window_size=10_000,
        policy_kwargs=policy_kwargs(recipe, architecture, recipe.rules),
        device=recipe.device,
    )
    if weights:
        model.policy.network.load_weights(weights)
    # The same as dividing the rewards, but it works on any environment that a user brings.
    model.vf_coef /= model.policy.network.value_unit**2
    return model


def _check_nothing_is_ignored(model: PPO, recipe: PPORecipe | A2CRecipe) -> None:
    for key in ("learning_rate", "ent_coef", "n_steps"):
        if getattr(model, key) != getattr(recipe, key):
            raise InputError(f"{recipe.code} changes {key}. Set that in the recipe instead.")
    for method in ("learn", "predict"):
        if getattr(type(model), method) is not getattr(PPO, method):
            raise InputError(
                f"{recipe.code} overrides {method}, which training and grading do not call. "
                "Override make_trunk, shape_rewards or loss."
            )


class PPOLearner(SB3Learner[PPORecipe | A2CRecipe]):
    model: PPO

    def __init__(
        self, recipe: PPORecipe | A2CRecipe, architecture: ActorCritic, weights: Weights
    ) -> None:
        super().__init__(recipe, architecture, weights)
        players = 2 if recipe.game == "versus" else 1
        games = TrainingGames(recipe.n_envs, recipe.rules, players, target=recipe.target)
        self.model = model = build_model(recipe, architecture, weights, GameVecEnv(games))
        _check_nothing_is_ignored(model, recipe)
        self.network = network = model.policy.network
        if isinstance(network, VersusNetwork):
            games = SelfPlayGames(recipe.n_envs, recipe.rules, network, recipe.seed)
        self.attach(GameVecEnv(games, "raise", full_infos=False))
        model.bfloat16 = recipe.precision == "bfloat16"
        if model.bfloat16 and isinstance(self.optimizer, Muon):
            self.optimizer.dtype = torch.bfloat16

        # A captured graph reads the schedules from tensors that stay in place.
        self._rate, self._ent_coef = (torch.zeros((), device=model.device) for _ in range(2))
        super().set_learning_rate(self._rate)  # type: ignore[arg-type]
        model.ent_coef = self._ent_coef  # type: ignore[assignment]
        self._device_games: DeviceGames | None = None
        self._graph: CudaGraph | None = None
        if recipe.backend == "torch":
            self._use_the_torch_backend()

    def _use_the_torch_backend(self) -> None:
        model = self.model
        self._device_games = DeviceGames(self.env.in_progress(), self.recipe.rules, model.device)
        del model.rollout_buffer  # it would stay empty, and a change to it would do nothing
        if self.recipe.compile:
            torch.compiler.reset()  # or torch would compile for only eight runs in a process
            parts = (model, "_choose"), (model, "_loss_of_rows"), (self._device_games, "step")
            for owner, name in parts:
                setattr(owner, name, torch.compile(getattr(owner, name), dynamic=False))
        if model.device.type == "cuda" and (type(model) is PPO or model.capturable):
            self._graph, self.queue = CudaGraph(model.device), _QUEUED_ON_CUDA

    def set_learning_rate(self, rate: float) -> None:
        self._rate.fill_(rate)

    def learn(self, rollout: int) -> dict[str, float]:
        model, recipe = self.model, self.recipe
        model.num_timesteps = rollout * recipe.rollout_size
        model._current_progress_remaining = recipe.share_left("linear", rollout)
        self._ent_coef.fill_(ent_coef := recipe.ent_coef_at(rollout))
        if self._graph:
            self._graph.run(self.play_and_update)
        else:
            self.play_and_update()
        return {"train/ent_coef": ent_coef}

    def play_and_update(self) -> None:
        """What SB3's `learn` repeats. On the torch backend, none of it may read from the device."""
        model, games = self.model, self._device_games or self.env
        for group in self.optimizer.param_groups:
            group["capturable"] = self._graph is not None
        buffer: Any = getattr(model, "rollout_buffer", None)
        with model._blaming("collect_rollouts"):
            model.collect_rollouts(games, self.callback, buffer, model.n_steps)
        model.num_timesteps += self.recipe.rollout_size if self._device_games else 0
        with model._blaming("train"):
            model.train()

    def wait(self) -> dict[str, float]:
        if self._device_games:
            self.recent_games.extend(self._device_games.take_finished())
        logger = self.model.logger
        logged: dict[str, Any] = {
            tag: value
            for tag, value in logger.name_to_value.items()
            if isinstance(value, numbers.Real) and "tensorboard" not in logger.name_to_excluded[tag]
        }
        left_out = _CONSTANT_IN_A2C if isinstance(self.recipe, A2CRecipe) else ()
        metrics = logged | self.model.metrics
        return {tag: float(value) for tag, value in metrics.items() if tag not in left_out}

    def state(self) -> dict[str, Array]:
        if self._device_games:
            self._device_games.save()
        return super().state()

    def restore(self, steps: int) -> None:
        super().restore(steps)
        if self._device_games:
            self._device_games.load()


class CudaGraph:
    """Does some work once at each call: in Python at first, and then by replaying its kernels.

    So the work must be the same each time, keep what lasts in tensors that stay in place, and read
    no value on the host. It is not stored, since its owner would then be in a cycle with the graph.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._calls = device, 0
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        self._graph = torch.cuda.CUDAGraph()

    def run(self, work: Callable[[], None]) -> None:
        with torch.cuda.device(self._device):
            if self._calls < _WARM_UPS:
                self._stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self._stream):
                    work()
                torch.cuda.synchronize()
            else:
                if self._calls == _WARM_UPS:
                    gc.collect()  # destroying an old graph during a capture would break it
                    # Other threads, such as a tracker's, must not end the capture.
                    with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                        work()  # recorded, and not run
                self._graph.replay()
        self._calls += 1
