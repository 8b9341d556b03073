"""`exam`: agents answering the same single positions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from yahtzee_agents.evaluation.grading import decisions_of
from yahtzee_agents.evaluation.questions import EXAM_SIZE, Question, exam_id, exam_questions
from yahtzee_agents.evaluation.statistics import as_keys, mean_of, share_of
from yahtzee_agents.players.loading import Agents, load_agent, load_players, name_agents
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.players.text.agent import TextAgent, reused_replies
from yahtzee_agents.reports.comparisons import MAX_AGENTS, files_of
from yahtzee_agents.reports.tables import (
    Blocks,
    ResultDict,
    Table,
    reuse_notes,
    rules_title,
    with_margin,
)
from yahtzee_agents.support.csv_writing import AddRows, as_cell, csv_file
from yahtzee_agents.support.outputs import Outputs
from yahtzee_env import InputError, Rules, RulesLike, describe_move, resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.observation.decoding import decode_observation, states_of
from yahtzee_env.solver.points import BEST_WITHIN
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.errors import whole_number
from yahtzee_env.support.strings import counted
from yahtzee_env.text.prompts import position_seen
from yahtzee_env.text.replies import ILLEGAL, LEGAL

REFERENCES = ("random", "greedy", "expert", "ppo")
_POSITION = "dice", "rolls_left", "open_boxes"
_COLUMNS = "question", "agent", *_POSITION, "reply", "move", "status", "regret", "best_move"


def _can_play(name: str, rules: Rules) -> bool:
    try:
        load_agent(name, rules)
    except InputError:
        return False
    return True


def _figures(regrets: Array) -> dict[str, Any]:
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
        if isinstance(player.agent, TextAgent):
            reply, status = player.agent._last_replies[i], player.agent._statuses[i]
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


def _sit(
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
        **_figures(regrets),
        "illegal_move_rate": player.illegal_move_rate,
        "unreadable_reply_rate": player.unreadable_reply_rate,
        "reused_replies": reused_replies(player.agent),
        "by_decision": {kind: _figures(part) for kind, part in parts.items() if len(part)},
    }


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
    named = named or [(name, name) for name in REFERENCES if _can_play(name, rules or Rules())]
    whole_number("The number of agents", len(named), 1, MAX_AGENTS)
    players, rules = load_players(named, rules, illegal_action="fallback", trust_code=trust_code)
    for player in players:
        player.check_no_memory("an exam")
    outputs.protect(files_of(named))
    csv = outputs.file("csv", csv)
    if not (asked := exam_questions(rules)[:count]):
        raise InputError("This game has no exam, because all its moves are equally good.")
    result = {"rules": str(rules), "exam_id": exam_id(rules), "questions": len(asked)}
    with csv_file(csv, _COLUMNS, outputs.write) as add:
        graded = [_sit(one, asked, rules, add) for one in players]
    return ResultDict(result | {"agents": graded}, exam_blocks)


def _regret(figures: dict[str, Any]) -> str:
    return with_margin(figures, "regret", "regret_ci95")


def exam_blocks(result: dict[str, Any]) -> Blocks:
    agents, count = result["agents"], counted(result["questions"], "question")
    yield f"{count}; rules {rules_title(result)}; exam {result['exam_id']}."
    rates = {"best_move_rate": "Best"}
    if any(one["illegal_move_rate"] or one["unreadable_reply_rate"] is not None for one in agents):
        rates |= {"unreadable_reply_rate": "Unreadable", "illegal_move_rate": "Illegal"}
    kinds = [kind.replace("_", " ").capitalize() for kind in agents[0]["by_decision"]]
    rows = [
        [
            agent["name"],
            _regret(agent),
            *("-" if agent[rate] is None else f"{agent[rate]:.1%}" for rate in rates),
            *map(_regret, agent["by_decision"].values()),
        ]
        for agent in agents
    ]
    yield Table(["Agent", "Regret ± 95%", *rates.values(), *kinds], rows)
    yield "Regret: points lost a question against the best move. Best: share of best moves."
    yield f"{', '.join(kinds)}: the regret after each roll of a turn."
    yield from reuse_notes(agents)
