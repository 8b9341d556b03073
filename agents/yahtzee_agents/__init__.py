"""Yahtzee players, and the work done with them: training, evaluation, duels and advice."""

import importlib
from typing import TYPE_CHECKING, Any

from yahtzee_agents.interrupts import guard_the_command

guard_the_command()  # before the first slow import

import yahtzee_env  # noqa: E402, F401 - registers the environments

if TYPE_CHECKING:
    from yahtzee_agents.advisor.advise import advise
    from yahtzee_agents.benchmarking.benchmark import benchmark
    from yahtzee_agents.catalogue import describe_rules
    from yahtzee_agents.evaluation.comparing import duel, evaluate
    from yahtzee_agents.exports.datasets import write_dataset
    from yahtzee_agents.exports.policies import export_policy
    from yahtzee_agents.play.terminal import play_game
    from yahtzee_agents.players.loading import load_agent
    from yahtzee_agents.players.protocol import Agent
    from yahtzee_agents.sb3 import make_vec_env
    from yahtzee_agents.sweeps.sweep import sweep
    from yahtzee_agents.training.lifecycle import resume, train
    from yahtzee_agents.training.model import load_model
    from yahtzee_agents.training.tensorboard.callback import ChartsCallback
    from yahtzee_agents.training.tensorboard.charts import Charts

__all__ = [
    "Agent",
    "Charts",
    "ChartsCallback",
    "advise",
    "benchmark",
    "describe_rules",
    "duel",
    "evaluate",
    "export_policy",
    "load_agent",
    "load_model",
    "make_vec_env",
    "play_game",
    "resume",
    "sweep",
    "train",
    "write_dataset",
]

# Each name is imported on first use: torch takes seconds to load, and most work needs none of it.
_HOMES = {
    "Agent": "players.protocol",
    "Charts": "training.tensorboard.charts",
    "ChartsCallback": "training.tensorboard.callback",
    "advise": "advisor.advise",
    "benchmark": "benchmarking.benchmark",
    "describe_rules": "catalogue",
    "duel": "evaluation.comparing",
    "evaluate": "evaluation.comparing",
    "export_policy": "exports.policies",
    "load_agent": "players.loading",
    "load_model": "training.model",
    "make_vec_env": "sb3",
    "play_game": "play.terminal",
    "resume": "training.lifecycle",
    "sweep": "sweeps.sweep",
    "train": "training.lifecycle",
    "write_dataset": "exports.datasets",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
