"""PPO, as the trainer runs it."""

from stable_baselines3.common.type_aliases import GymEnv

from yahtzee_agents.algorithms.games import TrainingGames
from yahtzee_agents.algorithms.ppo.algorithm import YahtzeePPO
from yahtzee_agents.algorithms.ppo.building import begin_network, build_network, policy_kwargs
from yahtzee_agents.algorithms.ppo.loss import scaled_vf_coef
from yahtzee_agents.algorithms.ppo.network import Network
from yahtzee_agents.algorithms.ppo.policy import YahtzeePolicy
from yahtzee_agents.algorithms.ppo.recipe import PPORecipe
from yahtzee_agents.algorithms.ppo.self_play import SelfPlayGames
from yahtzee_agents.algorithms.ppo.versus_network import VersusNetwork
from yahtzee_agents.algorithms.sb3_learner import SB3Learner
from yahtzee_agents.algorithms.vec_env import GameVecEnv
from yahtzee_agents.players.networks.actor_critic import ActorCritic
from yahtzee_agents.players.networks.mlp import Weights


def build_model(
    recipe: PPORecipe, architecture: ActorCritic, network: Network, env: GymEnv
) -> YahtzeePPO:
    """A model with the recipe's settings, which trains `network` itself and not a copy."""
    model = YahtzeePPO(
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
        vf_coef=scaled_vf_coef(recipe.vf_coef, network),
        max_grad_norm=recipe.max_grad_norm,
        stats_window_size=10_000,
        policy_kwargs=policy_kwargs(recipe, architecture, network.layout.rulebook.rules),
        device=recipe.device,
    )
    assert isinstance(model.policy, YahtzeePolicy)
    model.policy.adopt(network.to(model.device), recipe.learning_rate)
    return model


class PPOLearner(SB3Learner[PPORecipe, ActorCritic]):
    def __init__(self, recipe: PPORecipe, architecture: ActorCritic, weights: Weights) -> None:
        super().__init__(recipe, architecture, weights)
        self.network = network = build_network(architecture, recipe.rules)
        network.load_weights(weights)
        games = (
            SelfPlayGames(recipe.n_envs, recipe.rules, network, recipe.seed)
            if isinstance(network, VersusNetwork)
            else TrainingGames(recipe.n_envs, recipe.rules, target=recipe.target)
        )
        env = GameVecEnv(games, "raise", full_infos=False)
        self.model = build_model(recipe, architecture, network, env)
        self.attach(self.model, env)

    @classmethod
    def begin(cls, recipe: PPORecipe) -> tuple[ActorCritic, Weights]:
        return begin_network(recipe, recipe.merge_duplicate_keeps, recipe.last_turns)

    def learn(self, rollout: int) -> dict[str, float]:
        self.model.ent_coef = self.recipe.ent_coef_at(rollout)
        figures = self.run_model(rollout) | {"train/ent_coef": self.model.ent_coef}
        del figures["train/n_updates"]
        return figures
