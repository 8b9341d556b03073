"""DQN with action masks: it learns the value of each legal move from a replay buffer."""

from yahtzee_agents.algorithms.dqn.recipe import DQNRecipe
from yahtzee_agents.algorithms.registry import Algorithm
from yahtzee_agents.players.networks.actor_critic import ActorCritic

ALGORITHM = Algorithm(DQNRecipe, ActorCritic, "yahtzee_agents.algorithms.dqn.learner:DQNLearner")
