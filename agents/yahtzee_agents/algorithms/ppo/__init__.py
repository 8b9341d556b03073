"""PPO: its networks in torch, its update, and its self-play."""

from yahtzee_agents.algorithms.ppo.recipe import PPORecipe
from yahtzee_agents.algorithms.registry import Algorithm
from yahtzee_agents.players.networks.actor_critic import ActorCritic

ALGORITHM = Algorithm(
    PPORecipe,
    ActorCritic,
    "yahtzee_agents.algorithms.ppo.learner:PPOLearner",
    torch_learner="yahtzee_agents.algorithms.ppo.torch_learner:TorchPPOLearner",
)
