"""PPO: its networks in torch, its update, and its self-play."""

from yahtzee_agents.algorithms import Algorithm
from yahtzee_agents.players.networks.actor_critic import ActorCritic
from yahtzee_agents.ppo.recipe import PPORecipe

ALGORITHM = Algorithm(
    PPORecipe,
    ActorCritic,
    "yahtzee_agents.ppo.learner:PPOLearner",
    torch_learner="yahtzee_agents.ppo.torch_learner:TorchPPOLearner",
)
