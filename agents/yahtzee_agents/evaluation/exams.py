"""The exam: fixed positions with the regret of every move, which agents answer."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from yahtzee_agents.evaluation.evaluate import MAX_AGENTS
from yahtzee_agents.evaluation.grading import decisions_of
from yahtzee_agents.evaluation.recordings import Recording, record_games
from yahtzee_agents.evaluation.statistics import as_keys, mean_of, share_of
from yahtzee_agents.evaluation.tables import ResultDict, exam_blocks
from yahtzee_agents.players.loading import Agents, load_agent, load_players, name_agents
from yahtzee_agents.players.protocol import FunctionAgent, Player
from yahtzee_agents.support.outputs import AddRows, Outputs, as_cell, csv_bytes
from yahtzee_env import InputError, Rules, RulesLike, describe_move, resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.rng import MAX_SEED
from yahtzee_env.game.rules import digest
from yahtzee_env.observation.decoding import decode_observation, states_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.solver import Solver
from yahtzee_env.solver.points import BEST_WITHIN
from yahtzee_env.support.arrays import Array, Floats
from yahtzee_env.support.errors import whole_number
from yahtzee_env.text.prompts import position_seen
from yahtzee_env.text.replies import ILLEGAL, LEGAL

# Changing any of these makes another exam, whose scores cannot be compared with today's.
EXAM_SIZE, _SEED, _GAMES, _RANDOM_MOVES = 1000, MAX_SEED, 2048, 0.2
_REFERENCES = ("random", "greedy", "expert", "ppo")
_POSITION = "dice", "rolls_left", "open_boxes"
_COLUMNS = "question", "agent", *_POSITION, "reply", "move", "status", "regret", "best_move"


class Question(NamedTuple):
    key: tuple[int, ...]  # equal for two positions if their prompts are
    turn: int  # from 1
    rolls_left: int
    observation: Floats
    regrets: Floats  # of each action; inf if it is illegal

    @property
    def worst(self) -> float:
        return float(self.regrets[np.isfinite(self.regrets)].max())


def exam(
    agents: Agents = (),
    rules: RulesLike | None = None,
    questions: int = EXAM_SIZE,
    csv: str | Path | None = None,
    trust_code: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Grade agents on a game's exam: fixed positions from every stage, with one move in each.

    An illegal move, or a reply that names no move, has the regret of the worst legal move.

    Args:
        agents: As in `evaluate`. By default, those of `random`, `greedy`, `expert` and `ppo` that
            can play the game.
        rules: As in `evaluate`.
        questions: Ask only so many, from the start of the exam. Its order is random.
        csv: A file for a row for each question and agent, with the reply, the move that was read,
            its status and its regret.
        trust_code: As in `load_agent`.
        overwrite: As in `evaluate`.

    Returns:
        What `yahtzee exam --json` prints: `rules`, `exam_id`, `questions` and `agents`. Among each
        agent's keys are its `name`, its mean `regret` with `regret_ci95`, its `best_move_rate`, and
        `by_decision`. A notebook shows the dict as tables.

    Raises:
        InputError: If an argument is invalid, or the game is too large to solve or has no choices.
            Also if an agent cannot be loaded, cannot play the game, or fails, or `csv` is taken
            or cannot be written.
    """
    outputs = Outputs(overwrite)
    count = whole_number("questions", questions, 1, EXAM_SIZE)
    rules = None if rules is None else resolve_rules(rules)
    named = name_agents("agents", () if agents is None else agents)
    named = named or [(name, name) for name in _REFERENCES if _can_play(name, rules)]
    whole_number("The number of agents", len(named), 1, MAX_AGENTS)
    players, rules = load_players(named, rules, illegal_action="fallback", trust_code=trust_code)
    for player in players:
        player.check_no_memory("an exam")
    csv = outputs.file("csv", csv)
    if not (asked := exam_questions(rules)[:count]):
        raise InputError("This game has no exam, because all its moves are equally good.")
    result = {"rules": str(rules), "exam_id": exam_id(rules), "questions": len(asked)}
    rows: list[Sequence[object]] = [_COLUMNS]
    graded = [_grade(player, asked, rules, rows.extend if csv else None) for player in players]
    if csv:
        outputs.write(csv, csv_bytes(rows))
    return ResultDict(result | {"agents": graded}, exam_blocks)


def _can_play(name: str, rules: RulesLike | None) -> bool:
    try:
        load_agent(name, rules)
    except InputError:
        return False
    return True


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


def _grade(
    player: Player, questions: Sequence[Question], rules: Rules, add: AddRows | None
) -> dict[str, Any]:
    games = Games(len(questions), rules)
    games.states[:] = states_of([one.observation for one in questions], games.layout)
    actions = player.choose(games)
    answers = zip(questions, actions, player.replaced, strict=True)
    regrets = np.array([one.worst if bad else one.regrets[action] for one, action, bad in answers])
    if add:
        add(_rows(player, questions, actions, regrets, rules))
    rolls_made = games.book.rerolls - np.array([one.rolls_left for one in questions])
    parts = {kind: regrets[rolls_made == i] for i, kind in enumerate(decisions_of(games.book))}
    return {
        "name": player.name,
        **_metrics(regrets),
        **player.move_metrics(),
        "by_decision": {kind: _metrics(part) for kind, part in parts.items() if len(part)},
    }


def _metrics(regrets: Array) -> dict[str, Any]:
    return (
        {"questions": len(regrets)}
        | as_keys(mean_of(regrets), "regret", "regret_ci95")
        | as_keys(share_of(regrets <= BEST_WITHIN), "best_move_rate", "best_move_ci95")
    )


def _rows(
    player: Player, questions: Sequence[Question], actions: Array, regrets: Array, rules: Rules
) -> Iterator[list[object]]:
    """The player's last moves, in `_COLUMNS`."""
    for i, question in enumerate(questions):
        seen = decode_observation(question.observation, rules)
        position = position_seen(seen, rules)
        reply, status = None, ILLEGAL if player.replaced[i] else LEGAL
        if player.reports:
            status, reply, _ = player.reports[i]
        yield [
            i + 1,
            as_cell(player.name),
            str(list(seen.dice)),
            seen.rolls_left,
            as_cell(", ".join(seen.open_boxes)),
            as_cell(reply or ""),
            describe_move(actions[i], position) if status == LEGAL else "",
            status,
            round(float(regrets[i]), 6),
            describe_move(int(question.regrets.argmin()), position),
        ]
