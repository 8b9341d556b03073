"""A2C, masked: one gradient step on each rollout, with PPO's network."""

from yahtzee_agents.algorithms.a2c.recipe import A2CRecipe
from yahtzee_agents.algorithms.registry import Algorithm
from yahtzee_agents.players.networks.actor_critic import ActorCritic

_LEARNER = "yahtzee_agents.algorithms.a2c.learner:A2CLearner"
ALGORITHM = Algorithm(A2CRecipe, ActorCritic, _LEARNER, torch_learner=_LEARNER)
