"""The single environment, and what all the environments share."""

from yahtzee_env.env.single import YahtzeeEnv as YahtzeeEnv  # stored specs name it here
