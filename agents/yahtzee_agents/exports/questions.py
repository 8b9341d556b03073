"""Questions as rows of JSON, and grading a reply by its row alone, as TRL's reward does."""

import functools
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from yahtzee_agents.evaluation.exams import Question, exam_questions, questions_in
from yahtzee_agents.evaluation.grading import decisions_of
from yahtzee_agents.evaluation.recordings import Recording
from yahtzee_env import InputError, Rules, decode_observation, describe_move, resolve_rules
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.text.prompts import Prompter, legal_moves_of, position_seen, position_to_move
from yahtzee_env.text.replies import ILLEGAL, LEGAL, UNREAD, read_reply

FORMAT_VERSION = 1
MAX_QUESTION_GAMES = 100_000  # the positions written so far are held in memory
_GRADING_COLUMNS = ("rules", "dice", "rolls_left", "open_boxes", "moves", "regrets")

Chat = Sequence[Mapping[str, Any]]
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


def _models_text(completion: str | Chat) -> str | None:
    """In a chat, the model's last message that has text. The others are its tools' results."""
    if isinstance(completion, str):
        return completion
    for message in reversed(completion):
        if message.get("role", "assistant") == "assistant" and (content := message.get("content")):
            is_parts = isinstance(content, list)
            return "\n".join(part.get("text") or "" for part in content) if is_parts else content
    return None


def regret_reward(completions: Sequence[str | Chat], **columns: Any) -> list[float | None]:
    """Pay each reply to a question minus its regret, as `YahtzeeText-v0` does.

    The regrets are the solver's, so a model that trains on this learns by imitation.

    Args:
        completions: The replies, each as text or as a chat. In a chat the reply is the assistant's
            last message that has text.
        **columns: The columns of a file of questions, each a list with an entry for each reply.
            If TRL gives `log_metric`, the shares of unreadable and illegal replies are logged.

    Returns:
        A reward for each reply. One that names no legal move gets that of the worst legal move.
        A row of another task, which has no `regrets`, gets None.

    Raises:
        InputError: If a column is missing, or the questions are of a later format.
    """
    if missing := [name for name in _GRADING_COLUMNS if name not in columns]:
        raise InputError(
            f"The questions lack {', '.join(missing)}. Keep the columns that yahtzee dataset wrote."
        )
    ours = [i for i, regrets in enumerate(columns["regrets"]) if regrets is not None]
    if max(filter(None, columns.get("format_version", ())), default=0) > FORMAT_VERSION:
        raise InputError("A later release wrote these questions. Upgrade yahtzee-env.")
    rewards: list[float | None] = [None] * len(completions)
    statuses = []
    for i in ours:
        row = {name: columns[name][i] for name in _GRADING_COLUMNS}
        regret, status = grade_reply(_models_text(completions[i]), row)
        rewards[i] = 0.0 - regret
        statuses.append(status)
    if ours and (log := columns.get("log_metric")):
        log("unreadable_reply_rate", sum(status in UNREAD for status in statuses) / len(ours))
        log("illegal_move_rate", statuses.count(ILLEGAL) / len(ours))
    return rewards
