"""PPO (Schulman and others, 2017), from playing a rollout to the optimiser's step.

`learn` calls `collect_rollouts` and then `train`, over and over. Both backends run this same code.
On a GPU it is captured as a CUDA graph, so it reads no tensor's value on the host.
"""

import contextlib
from collections import defaultdict
from typing import Any, ClassVar, NamedTuple, Self

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from yahtzee_agents.algorithms.games import DeviceGames, EnvGames
from yahtzee_agents.algorithms.learner import YahtzeePolicy
from yahtzee_agents.algorithms.recipe import PPORecipe
from yahtzee_agents.players.architecture import NEVER, ActorCritic
from yahtzee_agents.players.networks import Inputs, Trunk, VersusNetwork
from yahtzee_agents.players.sb3 import env_rules, env_target
from yahtzee_agents.support.users_code import blaming
from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game import presets

_NEGLIGIBLE = -30  # a log probability. Lower ones add nothing, and are slow to compute with.


class Batch(NamedTuple):
    """A minibatch of moves, as `PPO.loss` gets it. Each field has a row for each move.

    Attributes:
        observations: [n, inputs] What the trunk was given.
        actions: [n] The actions that were taken.
        rewards: [n] Their rewards, after `shape_rewards`.
        old_log_probs: [n] Their log probabilities, under the policy that played.
        old_values: [n] The critic's values when they were played.
        advantages: [n] Generalised advantage estimates, not yet normalised.
        returns: [n] The critic's targets, in the unit of the rewards.
        masks: [n, actions] The moves that the policy chose among.
        features: [n, width] The trunk's output. This and the next two have gradients.
        logits: [n, actions] The actor's output, which is -1e8 outside the masks.
        values: [n] The critic's output.
    """

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    old_log_probs: Tensor
    old_values: Tensor
    advantages: Tensor
    returns: Tensor
    masks: Tensor
    features: Tensor
    logits: Tensor
    values: Tensor


class Moves(NamedTuple):
    """What a rollout keeps of each move, beside the network's `Inputs`."""

    actions: Tensor
    rewards: Tensor
    log_probs: Tensor
    values: Tensor
    advantages: Tensor
    returns: Tensor


class PPO(MaskablePPO):
    """Our PPO: a `MaskablePPO`, with its arguments, that trains our network.

    To change it, override `make_trunk`, `shape_rewards` or `loss` in a subclass, and name that in a
    recipe as `algorithm: module:Class`.

    Attributes:
        metrics: Tensors of one number that `loss` wants charted, by their tags.
        capturable: Whether a subclass may be captured as a CUDA graph, which is much faster. A
            graph repeats only the tensor operations, so Python's numbers and branches stay fixed.
    """

    policy_aliases: ClassVar[dict[str, Any]] = {"MlpPolicy": YahtzeePolicy}
    capturable: ClassVar[bool] = False
    policy: YahtzeePolicy
    metrics: dict[str, Tensor]
    bfloat16 = False  # whether the trunk and the actor compute in it while training

    # The three methods to override.

    def make_trunk(self, inputs: int) -> nn.Module:
        """Make the layers that the actor and the critic share.

        Args:
            inputs: The length of an observation.

        Returns:
            A module from float32 observations [n, inputs] to features [n, any width]. It holds all
            that your class learns, such as an auxiliary head.
        """
        layers = Trunk(inputs, self.net_arch)
        # In a Sequential, a subclass can add to them, and they are checked as its own code.
        return layers if type(self).make_trunk is PPO.make_trunk else nn.Sequential(layers)

    def shape_rewards(
        self, rewards: Tensor, observations: Tensor, next_observations: Tensor
    ) -> Tensor:
        """Change the rewards of one step of every game. Scores and grades do not see this.

        Args:
            rewards: [n] The game's own rewards.
            observations: [n, size] Before the moves.
            next_observations: [n, size] After them. For a game that has just ended, this is its
                final card, with no turns left.

        Returns:
            [n] The rewards to learn from.
        """
        return rewards

    def loss(self, batch: Batch) -> Tensor:
        """Compute the loss: the clipped objective, the entropy bonus and the critic's error.

        Args:
            batch: A minibatch, with the network's outputs for it.

        Returns:
            The one number to minimise.
        """
        advantages = batch.advantages
        if self.normalize_advantage and len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        log_probs = batch.logits.log_softmax(1)
        log_ratio = log_probs.gather(1, batch.actions[:, None])[:, 0] - batch.old_log_probs
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - self._clip_range, 1 + self._clip_range)
        policy_loss = -torch.minimum(advantages * ratio, advantages * clipped).mean()
        floored = log_probs.clamp(min=_NEGLIGIBLE)
        entropy = -(floored.exp() * floored).sum(1).mean()

        values = batch.values
        if (limit := self._clip_range_vf) is not None:
            values = batch.old_values + (values - batch.old_values).clamp(-limit, limit)
        value_loss = nn.functional.mse_loss(values, batch.returns)

        self.metrics["train/policy_gradient_loss"] = policy_loss
        self.metrics["train/entropy_loss"] = -entropy
        self.metrics["train/value_loss"] = value_loss
        self.metrics["train/approx_kl"] = (ratio - 1 - log_ratio).mean()
        self.metrics["train/clip_fraction"] = (ratio != clipped).float().mean()
        return policy_loss - self.ent_coef * entropy + self.vf_coef * value_loss

    # Playing.

    @torch.no_grad()
    def collect_rollouts(
        self,
        env: VecEnv | DeviceGames,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        """Make `n_rollout_steps` moves in every game, and keep them for `train`."""
        games = env if isinstance(env, DeviceGames) else EnvGames(self, env, callback, use_masking)
        self._on_host = isinstance(games, EnvGames)
        self.policy.set_training_mode(False)
        callback.on_rollout_start()
        seen, steps = [], []
        for _ in range(n_rollout_steps):
            observations, masks = games.observe()
            with self._blaming("make_trunk"):
                inputs, actions, log_probs, values = self._choose(observations, masks)
            callback.update_locals(locals())
            next_observations, rewards, ended, truncated = games.step(actions)
            if games.stopped:
                return False
            with self._blaming("shape_rewards"):
                rewards = self.shape_rewards(rewards, observations, next_observations)
                _check_shape(rewards, actions.shape)
            if truncated is not None:  # a game that was cut short still had a future
                rewards = rewards + truncated * self.gamma * self._values(next_observations)
            seen.append(inputs)
            steps.append((actions, rewards.float(), log_probs, values, ended))

        actions, rewards, log_probs, values, ended = map(torch.stack, zip(*steps, strict=True))
        last_values = self._values(games.observe()[0])
        advantages = advantages_of(rewards, ended, values, last_values, self.gamma, self.gae_lambda)
        moves = Moves(actions, rewards, log_probs, values, advantages, values + advantages)
        games.share(moves._asdict())
        self._rollout = (
            Inputs(*map(torch.cat, zip(*seen, strict=True))),
            Moves(*(field.flatten() for field in moves)),
        )
        callback.on_rollout_end()
        return True

    def _choose(self, observations: Tensor, masks: Tensor) -> tuple[Inputs, Tensor, Tensor, Tensor]:
        """Sample an action in each game. Returns its log probability and the value with it."""
        network = self.policy.network
        seen, rolls, prior_logits, prior_values = network.read(observations)
        inputs = Inputs(seen, rolls, prior_logits.where(masks, NEVER), prior_values)
        _, logits, values = network.run(inputs, self.bfloat16)
        actions = sample(logits.softmax(1), masks)
        return inputs, actions, logits.log_softmax(1).gather(1, actions[:, None])[:, 0], values

    def _values(self, observations: Tensor) -> Tensor:
        network = self.policy.network
        return network.run(network.read(observations), self.bfloat16).values

    # Learning.

    def train(self) -> None:
        """Make `n_epochs` passes over the rollout, with an optimiser step for each minibatch."""
        self._check_what_learns()
        self.policy.set_training_mode(True)
        self._update_learning_rate(optimizer := self.policy.optimizer)
        left = self._current_progress_remaining
        self._clip_range = self.clip_range(left)  # type: ignore[operator]
        self._clip_range_vf = self.clip_range_vf and self.clip_range_vf(left)  # type: ignore[operator]
        inputs, moves = self._rollout
        if self._on_host and not self.rollout_buffer.generator_ready:  # callbacks may change it
            shown = (getattr(self.rollout_buffer, name) for name in Moves._fields)
            moves = Moves(*(torch.as_tensor(one, device=self.device).flatten() for one in shown))
        history = defaultdict(list)
        for rows in self._minibatches(len(moves.actions)):
            self.metrics = {}
            optimizer.zero_grad()
            with self._blaming("loss"):
                loss = self._loss_of_rows(inputs, moves, rows)
                _check_shape(loss, ())
                loss.backward()  # type: ignore[no-untyped-call]
                for tag, value in (self.metrics | {"train/loss": loss}).items():
                    history[tag].append(torch.as_tensor(value).detach().float())
            if self.target_kl and self.metrics["train/approx_kl"] > 1.5 * self.target_kl:
                break
            nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
            optimizer.step()

        self._n_updates += self.n_epochs
        self.metrics = {tag: torch.stack(values).mean() for tag, values in history.items()}
        self.metrics["train/explained_variance"] = 1 - moves.advantages.var() / moves.returns.var()
        if self._on_host:  # otherwise the trainer reads them, once the device has caught up
            for tag, value in self.metrics.items():
                self.logger.record(tag, value.item())
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/clip_range", self._clip_range)

    def _minibatches(self, size: int) -> list[Tensor]:
        """The rows of each. A last one of a single row is left out: it cannot be normalised."""
        length = self.batch_size or size
        orders = [torch.rand(size, device=self.device).argsort() for _ in range(self.n_epochs)]
        starts = range(0, size - (length > 1 and size > 1), length)
        return [order[start : start + length] for order in orders for start in starts]

    def _loss_of_rows(self, all_inputs: Inputs, all_moves: Moves, rows: Tensor) -> Tensor:
        inputs = Inputs(*(field.index_select(0, rows) for field in all_inputs))
        moves = Moves(*(field.index_select(0, rows) for field in all_moves))
        outputs = self.policy.network.run(inputs, self.bfloat16)
        masks = inputs.prior_logits > NEVER / 2
        return self.loss(Batch(inputs.observations, *moves, masks, *outputs))

    # Setting up and saving.

    @property
    def rules(self) -> Rules:
        """The game that it learns."""
        return resolve_rules(self.policy_kwargs.get("rules", presets.DEFAULT))

    @property
    def net_arch(self) -> list[int]:
        """The recipe's widths of the hidden layers."""
        return list(self.policy_kwargs["architecture"]["net_arch"])

    @classmethod
    def without_games(cls, architecture: ActorCritic, rules: Rules) -> Self:
        """A model that can only `make_trunk`, which is all that playing needs."""
        settings = {"architecture": architecture.model_dump(), "rules": str(rules)}
        unbuilt: Any = {"env": None, "device": "cpu", "_init_setup_model": False}
        return cls(YahtzeePolicy, policy_kwargs=settings, **unbuilt)

    def _setup_model(self) -> None:
        """Build the policy. Without our own arguments for it, they follow from the environment."""
        settings = dict(self.policy_kwargs)
        if "architecture" not in settings:
            widths = settings.pop("net_arch", PPORecipe().net_arch)
            settings["architecture"] = {"net_arch": widths, "target": env_target(self.env)}
            settings.setdefault("rules", str(env_rules(self.env) or presets.DEFAULT))
        architecture = settings["architecture"]
        if type(self) is not PPO and not architecture.get("code"):
            architecture = architecture | {"code": f"{type(self).__module__}:{type(self).__name__}"}
        self.policy_kwargs = settings = settings | {"architecture": architecture}
        # `PPO.load` of a subclass's zip leaves the trunk to the class that the zip names.
        if type(self) is not PPO or not architecture.get("code"):
            self.policy_kwargs = settings | {"make_trunk": self.make_trunk}
        super()._setup_model()
        self.policy_kwargs, self.metrics = settings, {}

    def _check_what_learns(self) -> None:
        network = self.policy.network
        if not any(weight.requires_grad for weight in network.parameters()):
            raise InputError("Every layer is frozen, so there is nothing to train.")
        if isinstance(network, VersusNetwork) and any(
            w.requires_grad for w in network.base.parameters()
        ):
            raise InputError("A table player's base cannot be trained, so leave it frozen.")
        own = set(network.parameters())
        for name, held in vars(self).items():
            if any(weight.requires_grad and weight not in own for weight in _weights_in(held)):
                raise InputError(f"self.{name} would not be trained or saved. Put it in the trunk.")

    def _blaming(self, method: str) -> contextlib.AbstractContextManager[None]:
        code = self.policy.network.architecture.code
        return blaming(f"{code}.{method}") if code else contextlib.nullcontext()

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_rollout", "metrics", "rollout_buffer_class"]


def sample(probabilities: Tensor, masks: Tensor) -> Tensor:
    """An action for each row. One random number a row is much quicker than `torch.multinomial`."""
    totals = probabilities.cumsum(1)
    drawn = torch.rand_like(totals[:, -1:]) * totals[:, -1:] * (1 - 1e-6)
    # With that margin and the masks, neither rounding nor a NaN can give an illegal action.
    return (masks & ~(totals <= drawn)).byte().argmax(1)


def advantages_of(
    rewards: Tensor,
    ended: Tensor,
    values: Tensor,
    last_values: Tensor,
    gamma: float,
    gae_lambda: float,
) -> Tensor:
    """[step, game]: generalised advantage estimates (Schulman and others, 2016)."""
    discounts = gamma * ~ended
    errors = rewards + discounts * torch.cat([values[1:], last_values[None]]) - values
    advantages = [errors[-1]]
    for step in reversed(range(len(errors) - 1)):
        advantages.append(errors[step] + gae_lambda * discounts[step] * advantages[-1])
    return torch.stack(advantages[::-1])


def _weights_in(held: object) -> list[nn.Parameter]:
    if isinstance(held, dict | list | tuple):
        parts = held.values() if isinstance(held, dict) else held
        held = nn.ParameterList(p for p in parts if isinstance(p, nn.Module | nn.Parameter))
    if isinstance(held, nn.Module):
        return list(held.parameters())
    return [held] if isinstance(held, nn.Parameter) else []


def _check_shape(result: object, shape: tuple[int, ...]) -> None:
    if not isinstance(result, Tensor) or result.shape != shape:
        found = tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__
        raise ValueError(f"it must return a tensor of shape {tuple(shape)}, not {found}")
