"""What is best in one position: for points, for a target or for the win."""

from yahtzee_agents.advice.ranking import rank_moves as rank_moves
