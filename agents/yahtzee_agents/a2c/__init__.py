"""A2C, masked: one gradient step on each rollout, with PPO's network."""

from yahtzee_agents.a2c.recipe import A2CRecipe
from yahtzee_agents.algorithms import Algorithm
from yahtzee_agents.players.networks.actor_critic import ActorCritic

ALGORITHM = Algorithm(A2CRecipe, ActorCritic, "yahtzee_agents.a2c.learner:A2CLearner")
