"""PPO on the torch backend: the games, the sampling, the advantages and the update on a device."""

from collections.abc import Callable

import torch
from torch import Tensor

from yahtzee_agents.algorithms.cuda_graph import CudaGraph
from yahtzee_agents.algorithms.device_games import DeviceGames
from yahtzee_agents.algorithms.learner import Learner
from yahtzee_agents.algorithms.muon import build_optimizer
from yahtzee_agents.algorithms.ppo import loss
from yahtzee_agents.algorithms.ppo.building import begin_network, build_network
from yahtzee_agents.algorithms.ppo.network import Features
from yahtzee_agents.algorithms.ppo.recipe import PPORecipe
from yahtzee_agents.players.networks.actor_critic import ActorCritic
from yahtzee_agents.players.networks.mlp import NEVER, Weights
from yahtzee_env.support.arrays import Array

_QUEUED_ON_CUDA = 32


def advantages_of(
    rewards: Tensor, ended: Tensor, values: Tensor, gamma: float, gae_lambda: float
) -> Tensor:
    """[step, game]: generalised advantage estimates. `values` has a row for after the last step."""
    discounts = gamma * ~ended
    errors = rewards + discounts * values[1:] - values[:-1]
    advantages = [errors[-1]]
    for step in reversed(range(len(errors) - 1)):
        advantages.append(errors[step].addcmul(discounts[step], advantages[-1], value=gae_lambda))
    return torch.stack(advantages[::-1])


class TorchPPOLearner(Learner[PPORecipe, ActorCritic]):
    def __init__(self, recipe: PPORecipe, architecture: ActorCritic, weights: Weights) -> None:
        super().__init__(recipe, architecture, weights)
        self.network = network = build_network(architecture, recipe.rules)
        network.load_weights(weights)
        self._network = network.to(device := torch.device(recipe.device))
        self.optimizer = build_optimizer(
            network.trunk,
            network.learned_parameters(),
            recipe.optimizer == "muon",
            recipe.learning_rate,
            recipe.weight_decay,
        )
        self._games = DeviceGames(recipe)
        # A captured graph reads the schedules from these, and writes its figures to the last.
        self._rate, self._ent_coef = torch.zeros((), device=device), torch.zeros((), device=device)
        self._figures: dict[str, Tensor] = {}
        if recipe.compile:
            self._act = torch.compile(self._act, dynamic=False, fullgraph=True)  # type: ignore[method-assign]
            self._losses = torch.compile(self._losses, dynamic=False, fullgraph=True)  # type: ignore[method-assign]
        self._run: Callable[[], None] = self.play_and_update
        if device.type == "cuda":
            self._run, self.queue = CudaGraph(self._run, device), _QUEUED_ON_CUDA

    @classmethod
    def begin(cls, recipe: PPORecipe) -> tuple[ActorCritic, Weights]:
        return begin_network(recipe, recipe.merge_duplicate_keeps)

    def learn(self, rollout: int) -> dict[str, float]:
        ent_coef = self.recipe.ent_coef_at(rollout)
        self._rate.fill_(self.recipe.learning_rate_at(rollout))
        self._ent_coef.fill_(ent_coef)
        self._run()
        return {"train/clip_range": self.recipe.clip_range, "train/ent_coef": ent_coef}

    def wait(self) -> dict[str, float]:
        self.recent_games.extend(self._games.take_finished())
        values = torch.stack(list(self._figures.values())).tolist()
        return dict(zip(self._figures, values, strict=True))

    def state(self) -> dict[str, Array]:
        return {f"games/{name}": array for name, array in self._games.save().items()}

    def restore(self, steps: int) -> None:
        self._games.load()

    def play_and_update(self) -> None:
        """One rollout and its updates. Nothing in here may read a value on the host."""
        recipe, device = self.recipe, self._rate.device
        for group in self.optimizer.param_groups:
            group.update(lr=self._rate, capturable=True)
        columns, explained_variance = self._play()
        rows = []
        for _ in range(recipe.n_epochs):
            order = torch.rand(recipe.rollout_size, device=device).argsort()
            for chosen in order.split(recipe.batch_size):  # type: ignore[no-untyped-call]
                self.optimizer.zero_grad()
                losses = self._losses(*loss.minibatch_of([column[chosen] for column in columns]))
                losses["train/loss"].backward()  # type: ignore[no-untyped-call]
                torch.nn.utils.clip_grad_norm_(self._network.parameters(), recipe.max_grad_norm)
                self.optimizer.step()
                rows.append(torch.stack([part.detach() for part in losses.values()]))
        means = dict(zip(losses, torch.stack(rows).mean(0), strict=True))
        for tag, value in (means | {"train/explained_variance": explained_variance}).items():
            self._figures.setdefault(tag, value).copy_(value)

    @torch.no_grad()
    def _play(self) -> tuple[list[Tensor], Tensor]:
        """The columns of a rollout's minibatches, and the variance that its values explain."""
        recipe, game, device = self.recipe, self._games.game, self._rate.device
        steps = []
        for throws in torch.randint(game.throws, (recipe.n_steps, recipe.n_envs), device=device):
            steps.append(
                self._act(torch.rand(recipe.n_envs, game.n_actions, device=device), throws)
            )
        *columns, values, rewards, ended = (torch.stack(part) for part in zip(*steps, strict=True))
        last_values = self._network.forward_critic(game.observe(self._games.state)[0])
        advantages = advantages_of(
            rewards, ended, torch.cat([values, last_values.T]), recipe.gamma, recipe.gae_lambda
        )
        returns = values + advantages
        columns = [column.flatten(0, 1) for column in (*columns, advantages, returns)]
        return columns, 1 - advantages.var() / returns.var()

    def _act(self, uniforms: Tensor, throws: Tensor) -> tuple[Tensor, ...]:
        """Make one move in each game, with these random numbers."""
        network, games = self._network, self._games
        observations, masks = games.game.observe(games.state)
        features = network.read_with_rolls(observations, games.rolls())
        features = features._replace(prior_logits=features.prior_logits.where(masks, NEVER))
        hidden = network.hidden(features.inputs)
        log_probs = network.logits(hidden, features).log_softmax(1)
        gumbel = -(-uniforms.clamp(1e-10, 1 - 1e-7).log()).log()
        actions = (log_probs + gumbel).argmax(1)
        taken = log_probs.gather(1, actions[:, None])[:, 0]
        values = network.values(hidden, features.prior_values)
        return *features, actions, taken, values, *games.step(actions, throws)

    def _losses(self, features: Features, samples: loss.Samples) -> dict[str, Tensor]:
        network, recipe = self._network, self.recipe
        hidden = network.hidden(features.inputs)
        return loss.losses(
            loss.actor_terms(network.logits(hidden, features), samples, recipe.clip_range),
            loss.value_loss(network, hidden, features, samples.returns),
            self._ent_coef,
            loss.scaled_vf_coef(recipe.vf_coef, network),
        )
