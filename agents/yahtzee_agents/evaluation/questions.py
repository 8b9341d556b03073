"""Single positions with the regret of every move, and the fixed exam made of them."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from yahtzee_agents.evaluation.recording import Recording, record_games
from yahtzee_agents.players.functions import FunctionAgent
from yahtzee_agents.players.protocol import Player
from yahtzee_env import Rules
from yahtzee_env.game import engine
from yahtzee_env.game.rng import MAX_SEED
from yahtzee_env.game.rules import digest
from yahtzee_env.observation.decoding import states_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.solver import Solver
from yahtzee_env.solver.points import BEST_WITHIN
from yahtzee_env.support.arrays import Floats

# Changing any of these makes another exam, whose scores cannot be compared with today's.
EXAM_SIZE, _SEED, _GAMES, _RANDOM_MOVES = 1000, MAX_SEED, 2048, 0.2


class Question(NamedTuple):
    key: tuple[int, ...]  # equal for two positions if their prompts are
    turn: int  # from 1
    rolls_left: int
    observation: Floats
    regrets: Floats  # of each action; inf if it is illegal

    @property
    def worst(self) -> float:
        return float(self.regrets[np.isfinite(self.regrets)].max())


def questions_in(recording: Recording, rules: Rules) -> Iterator[Question]:
    """The positions of these games in which some move is worse than another."""
    observations, values = (
        recording.columns[name][recording.moved] for name in ("observations", "move_values")
    )
    regrets = values.max(axis=1, keepdims=True) - values
    states = states_of(observations, layout_of(rules))[:, 0]
    # Prompts leave out what cannot matter.
    states[:, engine.UPPER] *= rules.upper_bonus > 0
    open_boxes = len(rules.boxes) - states[:, engine.TURN]
    states[:, engine.BONUSES_LEFT] = np.minimum(states[:, engine.BONUSES_LEFT], open_boxes)
    for i in np.flatnonzero((np.isfinite(regrets) & (regrets > BEST_WITHIN)).any(axis=1)):
        state = states[i].tolist()
        key = tuple(state[field] for field in engine.MDP_STATE)
        yield Question(
            key, state[engine.TURN] + 1, state[engine.ROLLS_LEFT], observations[i], regrets[i]
        )


def _best_player(rules: Rules) -> Player:
    """Unlike `optimal`, it breaks ties in the same way whatever a processor's rounding."""
    solver = Solver(rules)

    def act(observations: Floats) -> object:
        values = solver.move_values(observations)
        return (values >= values.max(axis=1, keepdims=True) - BEST_WITHIN).argmax(axis=1)

    agent = FunctionAgent(act)
    agent.fixed_batch = False
    return Player("best", agent)


@functools.lru_cache(maxsize=8)
def exam_questions(rules: Rules) -> tuple[Question, ...]:
    """An equal share from each roll of each turn, in random order.

    It takes at most half of the positions met at any stage, so that others are left to train on.
    """
    recordings = record_games(_best_player(rules), rules, _GAMES, _SEED, _RANDOM_MOVES)
    met = [question for one in recordings for question in questions_in(one, rules)]
    random = np.random.default_rng(_SEED)
    stages: dict[tuple[int, int], dict[tuple[int, ...], Question]] = defaultdict(dict)
    for i in random.random(len(met)).argsort():
        stages[met[i].turn, met[i].rolls_left].setdefault(met[i].key, met[i])
    halves = [list(stage.values())[: (len(stage) + 1) // 2] for stage in stages.values()]
    chosen = list(islice((one for row in zip_longest(*halves) for one in row if one), EXAM_SIZE))
    # Copies, so that the cache does not hold on to all the games.
    return tuple(
        one._replace(observation=one.observation.copy(), regrets=one.regrets.copy())
        for one in map(chosen.__getitem__, random.random(len(chosen)).argsort())
    )


def exam_id(rules: Rules) -> str:
    """A digest of the rules and of the exam's positions, in order."""
    keys = [question.key for question in exam_questions(rules)]
    return hashlib.sha256(f"{digest(rules)} {keys}".encode()).hexdigest()[:8]
