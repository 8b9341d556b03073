"""A model's prompts and replies as JSON Lines, from which an interrupted job goes on."""

import json
import os
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from yahtzee_agents.support.locks import file_lock
from yahtzee_agents.support.schema import check_format
from yahtzee_env import InputError
from yahtzee_env.support.documents import Document, read_text
from yahtzee_env.support.storage import append_whole, real_path, write_atomically
from yahtzee_env.text.replies import MAX_REPLY

FORMAT_VERSION = 1
MAX_BYTES = 2**30
_LOCK_SECONDS = 600
_KEYS = ("agent", "prompt", "reply")
_START = '{"format_version": '


def _entry(line: str, where: str, may_be_cut: bool) -> dict[str, str] | None:
    """None for a last line that was cut off."""
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        if may_be_cut and _START.startswith(line[: len(_START)]):
            return None
        raise InputError(f"{where} is not JSON, as each line of a transcript is.") from None
    check_format(Document(where, entry), "transcript", FORMAT_VERSION)
    for key in _KEYS:
        if not isinstance(entry.get(key), str):
            raise InputError(f"{where} has no text for {key!r}, as each line of a transcript has.")
    return entry  # type: ignore[no-any-return]


def _as_lines(entries: Iterable[object]) -> bytes:
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()


class Transcript:
    """Each stored reply is used once, so a prompt that recurs gets as many samples as without."""

    def __init__(self, path: Path, agent: str) -> None:
        self._path, self._agent = real_path(path), agent
        self._replies: dict[str, deque[str]] = defaultdict(deque)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        append_whole(path, b"")  # so that a bad path fails before any reply is paid for
        with self._locked():
            for entry in self._mended():
                if entry["agent"] == agent:
                    self._replies[entry["prompt"]].append(entry["reply"])

    def _locked(self) -> AbstractContextManager[None]:
        """Without it, one process takes another's unfinished line for a cut-off one."""
        lock = self._path.with_name(f".{self._path.name}.lock")
        return file_lock(lock, f"Another process does not let go of {self._path}.", _LOCK_SECONDS)

    def _mended(self) -> list[dict[str, str]]:
        """The entries, after rewriting a file that has a cut-off line or another encoding."""
        text, entries = read_text(self._path, MAX_BYTES), []
        lines = text.rstrip("\0\n ").split("\n")
        # A last line that was written to its end is damaged, not cut off, and must not be dropped.
        cut = 0 if text.endswith("}\n") else len(lines)
        for number, line in enumerate(map(str.strip, lines), 1):
            if entry := line and _entry(line, f"{self._path}, line {number}", number == cut):
                entries.append(entry)
        if self._path.read_bytes() != (clean := _as_lines(entries)):
            write_atomically(self._path, clean)
        return entries

    def take(self, prompt: str) -> str | None:
        """The next stored reply to the prompt, or None."""
        return stored.popleft() if (stored := self._replies.get(prompt)) else None

    def add(self, exchanges: Iterable[tuple[str, str | None]]) -> None:
        """Store the replies. None is a failure to get one, so that prompt is asked again."""
        head = {"format_version": FORMAT_VERSION, "agent": self._agent}
        lines = _as_lines(
            head | {"prompt": prompt, "reply": reply[: MAX_REPLY + 1]}
            for prompt, reply in exchanges
            if reply is not None
        )
        with self._locked():
            with self._path.open("a+b") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
                last_byte = file.read()
            if last_byte.strip(b"\n"):  # another process was killed while it wrote
                self._mended()
            append_whole(self._path, lines)
