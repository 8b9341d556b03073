"""Questions as rows of JSON, and grading a reply by its row alone."""

import functools
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from yahtzee_agents.evaluation.grading import decisions_of
from yahtzee_agents.evaluation.questions import Question, exam_questions, questions_in
from yahtzee_agents.evaluation.recording import Recording
from yahtzee_env import InputError, Rules, decode_observation, describe_move, resolve_rules
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.text.prompts import Prompter, legal_moves_of, position_seen, position_to_move
from yahtzee_env.text.replies import LEGAL, read_reply

FORMAT_VERSION = 1
MAX_QUESTION_GAMES = 100_000  # the positions written so far are held in memory
GRADING_COLUMNS = ("rules", "dice", "rolls_left", "open_boxes", "moves", "regrets")

_rules_of = functools.lru_cache(maxsize=32)(resolve_rules)


def as_row(question: Question, rules: Rules, prompter: Prompter) -> dict[str, Any]:
    """Every row has the same keys and types in any game, as Hugging Face's data sets need."""
    seen = decode_observation(question.observation, rules)
    moves = legal_moves_of(position_seen(seen, rules))
    return {
        "format_version": FORMAT_VERSION,
        "prompt": prompter.write(seen, rules),
        "best_move": moves[min(moves, key=lambda action: question.regrets[action])],
        "moves": list(moves.values()),
        "regrets": [round(float(question.regrets[action]), 6) for action in moves],
        "decision": decisions_of(rulebook_of(rules))[-1 - seen.rolls_left],
        "turn": question.turn,
        "rules": str(rules),
        "dice": list(seen.dice),
        "rolls_left": seen.rolls_left,
        "open_boxes": list(seen.open_boxes),
    }


def write_questions(
    draft: Path, rules: Rules, recordings: Iterable[Recording], prompter: Prompter
) -> int:
    """Write each position that is not in the exam, once. Returns their number."""
    exam = exam_questions(rules)
    taken = {question.key for question in exam}
    with draft.open("w", encoding="ascii", newline="\n") as file:
        for question in (one for games in recordings for one in questions_in(games, rules)):
            if question.key not in taken:
                taken.add(question.key)
                print(json.dumps(as_row(question, rules, prompter)), file=file)
    if len(taken) == len(exam):
        raise InputError("These games have no choice to make outside the exam. Play more games.")
    return len(taken) - len(exam)


def grade_reply(reply: str | None, row: Mapping[str, Any]) -> tuple[float, str]:
    """The reply's regret, which is the worst if it names no legal move, and its status."""
    rules = _rules_of(row["rules"])
    position = position_to_move(row["dice"], row["rolls_left"], row["open_boxes"], rules)
    action, status = read_reply(reply, position)
    if status != LEGAL:
        return max(row["regrets"]), status
    return row["regrets"][row["moves"].index(describe_move(action, position))], status
