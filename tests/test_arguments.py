"""The public functions' numbers, names and agents, given wrongly or as NumPy numbers."""

import json
from functools import partial

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest

from helpers import start
from yahtzee_agents import (
    Charts,
    TextAgent,
    advise,
    duel,
    evaluate,
    exam,
    exploitability,
    load_agent,
    load_model,
    make_vec_env,
    review,
)
from yahtzee_env import Rules, decode_observation
from yahtzee_env.solver import RecordRegret, RecordRegretVector, Solver, TableSolver
from yahtzee_env.support.errors import InputError

JUNK = [object(), {1: 2}, [[1], 2], 1.5, b"x", np.ones((2, 2))]
NAMED = ("rules", "agent", "agents", "spec", "opponents", "reward", "illegal_action", "preprocess")
ENV = {"rules": "classic", "illegal_action": "raise", "render_mode": "ansi"}
COMPARE = {"agents": ["random", "greedy"], "games": 2, "seed": 1, "rules": "classic"}
COMPARE |= {"on_progress": None, "illegal_action": None, "csv": None, "overwrite": np.False_}
CHARTS = {"folder": "c", "rules": "tiny", "games": 2, "total_steps": 9, "rival": None}


def reset(make, **arguments):
    return make().reset(**arguments)[0].tolist()


def step(make, action):
    env = make()
    env.reset(seed=0)
    return env.step(action)[0].tolist()


def regret(observations=None, actions=3):
    return float(Solver().regret(start()[1] if observations is None else observations, actions))


def batch(**arguments):
    return gym.make_vec("Yahtzee-v0", **arguments)


def single():
    return gym.make("Yahtzee-v0").unwrapped


def record(agent, step):
    return Charts(**CHARTS, resume=True).record(agent, step)


def log(values, step):
    return Charts(**CHARTS, resume=True).log(values, step)


CALLS = {
    "Rules": (Rules, {"joker": "free", "max_yahtzee_bonuses": 2}),
    "decode_observation": (decode_observation, {"observation": np.zeros(123)}),
    "Solver": (Solver, {"rules": "tiny", "target": 40}),
    "TableSolver": (TableSolver, {"rules": "tiny"}),
    "TableSolver.value": (TableSolver("tiny").value, {"observations": [{}, {}]}),
    "regret": (regret, {"observations": None, "actions": 3}),
    "RecordRegret": (RecordRegret, {"env": single()}),
    "RecordRegretVector": (RecordRegretVector, {"env": batch()}),
    "make": (partial(gym.make, "Yahtzee-v0"), {"rules": "classic", "illegal_action": "raise"}),
    "target": (partial(gym.make, "YahtzeeTarget-v0"), {"target": 40, "rules": "tiny"}),
    "versus": (partial(gym.make, "YahtzeeVersus-v0"), {"opponents": "random", "reward": "win"}),
    "batch": (batch, ENV | {"num_envs": 2, "autoreset_mode": "disabled", "max_episode_steps": 5}),
    "table": (partial(pettingzoo.make, "aec", "yahtzee/table-v0"), ENV | {"players": 3}),
    "self-play": (
        partial(gym.make_vec, "YahtzeeSelfPlay-v0"),
        ENV | {"num_envs": 2, "players": 3, "reward": "win", "max_episode_steps": 5},
    ),
    "reset": (partial(reset, single), {"seed": 1, "options": {}}),
    "reset a batch": (partial(reset, batch), {"seed": 1, "options": {}}),
    "step": (partial(step, single), {"action": 3}),
    "step a batch": (partial(step, batch), {"action": 3}),
    "advise": (advise, {"dice": "12345", "rolls_left": 1, "card": "", "yahtzee_bonuses": 0}),
    "advise for a target": (partial(advise, "123", rules="tiny"), {"target": 40}),
    "advise for the win": (partial(advise, "123", rules="tiny"), {"against": "", "game": None}),
    "evaluate": (evaluate, COMPARE | {"report": None, "start": None}),
    "evaluate for a target": (partial(evaluate, "greedy", 2, rules="tiny"), {"target": 40}),
    "duel": (duel, COMPARE | {"regret_turns": 1, "pairs": np.False_}),
    "a league": (partial(duel, ["random", "greedy"], pairs=True), {"games": 2}),
    "text": (
        partial(gym.make, "YahtzeeText-v0"),
        {"reward": "points", "template": None, "legal_moves": np.True_, "rules_once": np.True_},
    ),
    "TextAgent": (
        TextAgent,
        {"function": list, "batch_size": 2, "transcript": None, "name": "a", "rules": "tiny"},
    ),
    "exam": (exam, {"agents": "greedy", "rules": "tiny", "questions": 5, "csv": None}),
    "review": (
        partial(review, rules="tiny"),
        {"source": "greedy", "game": 1, "seed": 1, "out": None, "games": 2, "target": 40}
        | {"start": None, "illegal_action": None, "on_progress": None},
    ),
    "review the worst": (partial(review, "greedy", games=2), {"worst": np.True_, "rules": "tiny"}),
    "exploitability": (
        exploitability,
        {"agent": "greedy", "rules": "tiny", "on_progress": None, "illegal_action": None},
    ),
    "load_agent": (
        load_agent,
        {"spec": "random", "rules": "classic", "seed": 1, "preprocess": None},
    ),
    "load_model": (load_model, {"spec": "ppo", "rules": None, "env": None}),
    "make_vec_env": (make_vec_env, ENV | {"num_envs": 2, "opponents": "random", "reward": "win"}),
    "make_vec_env with regret": (make_vec_env, {"regret": np.True_}),
    "make_vec_env with a target": (make_vec_env, {"target": 40}),
    "Charts": (Charts, CHARTS | {"illegal_action": None}),
    "Charts with a rival": (partial(Charts, "c", "tiny", rival="random"), {"regret_turns": 1}),
    "Charts.record": (record, {"agent": "greedy", "step": 250}),
    "Charts.log": (partial(log, {"loss": 1}), {"step": 250}),
}
CHECKED = [
    (name, key)
    for name, (_, given) in CALLS.items()
    for key, value in given.items()
    if key in NAMED or isinstance(value, int)
]


@pytest.mark.parametrize(("name", "argument"), CHECKED)
def test_a_wrong_number_name_or_agent_is_a_value_error(name, argument):
    function, arguments = CALLS[name]
    for junk in JUNK:
        with pytest.raises(InputError):
            function(**arguments | {argument: junk})


@pytest.mark.parametrize("name", CALLS)
def test_numpy_numbers_work_as_plain_ones(name):
    function, arguments = CALLS[name]
    plain = function(**arguments)
    for kind in (np.int64, np.uint64, np.uint8):
        given = {k: kind(v) if isinstance(v, int) else v for k, v in arguments.items()}
        result = function(**given)
        if isinstance(plain, dict | list | float):
            assert json.dumps(result) == json.dumps(plain)
        else:
            assert type(result) is type(plain)
