"""The reward function for TRL's `GRPOTrainer`. It does not import TRL."""

from collections.abc import Mapping, Sequence
from typing import Any

from yahtzee_agents.exports.questions import FORMAT_VERSION, GRADING_COLUMNS, grade_reply
from yahtzee_env import InputError
from yahtzee_env.text.replies import ILLEGAL, UNREAD

Chat = Sequence[Mapping[str, Any]]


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
    if missing := [name for name in GRADING_COLUMNS if name not in columns]:
        raise InputError(
            f"The questions lack {', '.join(missing)}. Keep the columns that yahtzee dataset wrote."
        )
    ours = [i for i, regrets in enumerate(columns["regrets"]) if regrets is not None]
    if max(filter(None, columns.get("format_version", ())), default=0) > FORMAT_VERSION:
        raise InputError("A later release wrote these questions. Upgrade yahtzee-env.")
    rewards: list[float | None] = [None] * len(completions)
    statuses = []
    for i in ours:
        row = {name: columns[name][i] for name in GRADING_COLUMNS}
        regret, status = grade_reply(_models_text(completions[i]), row)
        rewards[i] = 0.0 - regret
        statuses.append(status)
    if ours and (log := columns.get("log_metric")):
        log("unreadable_reply_rate", sum(status in UNREAD for status in statuses) / len(ours))
        log("illegal_move_rate", statuses.count(ILLEGAL) / len(ours))
    return rewards
