"""Yahtzee players, and the work done with them: training, evaluation, duels and advice."""

import lazy_loader

from yahtzee_agents.support.interrupts import guard_the_command

guard_the_command()  # before the first slow import

import yahtzee_env  # noqa: E402, F401 - registers the environments

# The public names are in __init__.pyi. Each is imported on first use, because torch takes seconds
# to load and most work does not need it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
