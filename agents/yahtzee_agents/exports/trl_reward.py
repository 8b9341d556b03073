"""The reward function for TRL's `GRPOTrainer`. It does not import TRL."""

from collections.abc import Mapping, Sequence
from typing import Any

from yahtzee_agents.exports.questions import FORMAT_VERSION, GRADING_COLUMNS, grade_reply
from yahtzee_env import InputError
from yahtzee_env.text.replies import ILLEGAL, UNREAD

Chat = Sequence[Mapping[str, Any]]


def regret_reward(completions: Sequence[str | Chat], **columns: Any) -> list[float]:
    """Pay each reply to a question minus its regret, as `YahtzeeText-v0` does.

    The regrets are the solver's, so a model that trains on this learns by imitation.

    Args:
        completions: The replies, each as text or as a chat whose last message is the reply.
        **columns: The columns of a file of questions, each a list with an entry for each reply.
            If TRL gives `log_metric`, the shares of unreadable and illegal replies are logged.

    Returns:
        A reward for each reply. One that names no legal move gets that of the worst legal move.

    Raises:
        InputError: If a column is missing, or the questions are of a later format.
    """
    if missing := [name for name in GRADING_COLUMNS if name not in columns]:
        raise InputError(
            f"The questions lack {', '.join(missing)}. Keep the columns that yahtzee dataset wrote."
        )
    if max(columns.get("format_version", ()), default=0) > FORMAT_VERSION:
        raise InputError("A later release wrote these questions. Upgrade yahtzee-env.")
    grades = [
        grade_reply(
            reply if isinstance(reply, str) else reply[-1].get("content"),
            {name: columns[name][i] for name in GRADING_COLUMNS},
        )
        for i, reply in enumerate(completions)
    ]
    if grades and (log := columns.get("log_metric")):
        log("unreadable_reply_rate", sum(status in UNREAD for _, status in grades) / len(grades))
        log("illegal_move_rate", sum(status == ILLEGAL for _, status in grades) / len(grades))
    return [0.0 - regret for regret, _ in grades]
