"""A model's prompts and replies as JSON Lines, from which an interrupted job goes on."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path

from yahtzee_agents.support.schema import check_format
from yahtzee_env import InputError
from yahtzee_env.support.documents import Document, read_text
from yahtzee_env.support.storage import append_whole, write_atomically
from yahtzee_env.text.replies import MAX_REPLY

FORMAT_VERSION = 1
MAX_BYTES = 2**30
_KEYS = ("agent", "prompt", "reply")
_START = '{"format_version": '


def _entry(line: str, where: str, is_last: bool) -> dict[str, str] | None:
    """None for a last line that was cut off."""
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        if is_last and _START.startswith(line[: len(_START)]):
            return None
        raise InputError(f"{where} is not JSON, as each line of a transcript is.") from None
    check_format(Document(where, entry), "transcript", FORMAT_VERSION)
    for key in _KEYS:
        if not isinstance(entry.get(key), str):
            raise InputError(f"{where} has no text for {key!r}, as each line of a transcript has.")
    return entry  # type: ignore[no-any-return]


class Transcript:
    """Each stored reply is used once, so a prompt that recurs gets as many samples as without."""

    def __init__(self, path: Path, agent: str) -> None:
        self._path, self._agent = path.absolute(), agent
        self._replies: dict[str, deque[str]] = defaultdict(deque)
        path.parent.mkdir(parents=True, exist_ok=True)
        append_whole(path, b"")  # so that a bad path fails before any reply is paid for
        lines, whole = read_text(path, MAX_BYTES).rstrip("\0\n ").split("\n"), []
        for number, line in enumerate(map(str.strip, lines), 1):
            if entry := line and _entry(line, f"{path}, line {number}", number == len(lines)):
                whole.append(json.dumps(entry) + "\n")
                if entry["agent"] == agent:
                    self._replies[entry["prompt"]].append(entry["reply"])
        # New lines cannot follow a cut-off one, nor another encoding.
        if path.read_bytes() != (clean := "".join(whole).encode()):
            write_atomically(path, clean)

    def take(self, prompt: str) -> str | None:
        """The next stored reply to the prompt, or None."""
        return stored.popleft() if (stored := self._replies.get(prompt)) else None

    def add(self, exchanges: Iterable[tuple[str, str]]) -> None:
        head = {"format_version": FORMAT_VERSION, "agent": self._agent}
        entries = (
            head | {"prompt": prompt, "reply": reply[: MAX_REPLY + 1]}
            for prompt, reply in exchanges
        )
        append_whole(self._path, "".join(json.dumps(entry) + "\n" for entry in entries).encode())
