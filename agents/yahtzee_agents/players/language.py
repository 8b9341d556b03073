"""`TextAgent`, which plays a language model, and the transcript that keeps its replies."""

import copy
import json
import os
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

import numpy as np

from yahtzee_agents.players.protocol import MoveReport
from yahtzee_agents.support.run_folder import file_lock
from yahtzee_agents.support.schema import check_format
from yahtzee_env import InputError, Rules, RulesLike, decode_observation, resolve_rules
from yahtzee_env.support.arrays import Array, Bools, Floats
from yahtzee_env.support.documents import Document, read_text, user_path
from yahtzee_env.support.errors import quoted, whole_number
from yahtzee_env.support.storage import append_whole, note_read, real_path, write_atomically
from yahtzee_env.support.strings import printable
from yahtzee_env.text.prompts import Prompter, position_seen
from yahtzee_env.text.replies import LEGAL, MAX_REPLY, read_reply

_MAX_BATCH = 1_000_000
PROGRESS_SECONDS = 5.0
_FORMAT_VERSION = 1  # of a transcript
_MAX_BYTES = 2**30
_LOCK_SECONDS = 600
_KEYS = ("agent", "prompt", "reply")
_START = '{"format_version": '


class TextAgent:
    """A language model as an agent, with the prompts and the reader of `YahtzeeText-v0`.

    A reply that names no legal move scores the first box allowed, and results count such replies.
    It sees neither a target nor its rivals' cards.

    Args:
        function: Takes a list of prompts, and returns a list of as many replies. None
            stands for a reply that did not come: it is graded as empty, and is not stored.
        batch_size: The most prompts in one call.
        transcript: A file to which each batch of replies is added. Every evaluation uses those
            stored under this agent's name before it asks for more.
        name: Its name in results, which by default is the function's. A transcript needs one,
            which must stand for this model and its settings alone.
        legal_moves: As for `YahtzeeText-v0`.
        template: As for `YahtzeeText-v0`.
        rules: The game that it plays if the caller names none. By default, `classic`.
        progress: Whether to print a line on standard error every few seconds.

    Raises:
        InputError: If an argument is invalid, or `transcript` has no `name` or is another kind of
            file.
        OSError: If the transcript cannot be written.
    """

    fixed_batch = False  # padding would repeat prompts

    def __init__(
        self,
        function: Callable[[list[str]], Iterable[str | None]],
        batch_size: int = 32,
        transcript: str | Path | None = None,
        name: str | None = None,
        legal_moves: bool = False,
        template: str | Path | None = None,
        rules: RulesLike | None = None,
        progress: bool = True,
    ) -> None:
        self.__name__: str = name or getattr(function, "__name__", type(function).__name__)
        self.rules = None if rules is None else resolve_rules(rules)
        self._function, self._progress = function, progress
        self._batch_size = whole_number("batch_size", batch_size, 1, _MAX_BATCH)
        self._prompter, self._template = Prompter(legal_moves, template), template
        self._path = None if transcript is None else user_path(transcript, "transcript")
        if self._path and not name:
            raise InputError(
                "A transcript needs the model's name, as in name='my-model-v2', because one "
                "function can ask different models. To use the replies that a file already has, "
                "give the name under 'agent' in its lines."
            )
        self._begin()

    def _begin(self) -> None:
        self._transcript = self._path and Transcript(self._path, self.__name__)
        self._asked, self._last_printed = 0, time.monotonic()
        self._move_reports: list[MoveReport] = []

    def _copy_for(self, rules: Rules) -> Self:
        """A copy for one evaluation, which starts at the top of the transcript."""
        agent = copy.copy(self)
        agent.rules = rules
        agent._begin()  # this reads the transcript, so no output can replace it
        if self._template is not None:
            note_read(user_path(self._template))
        return agent

    def act(self, observations: Floats, masks: Bools) -> Array:
        """Ask the model for a move in each game that is not finished.

        Args:
            observations: A row for each game.
            masks: The legal actions, which the observations also give.

        Returns:
            A legal action for each row, or 0 for a finished game.

        Raises:
            InputError: If an observation is not of this game, or the function does not return one
                reply for each prompt.
        """
        rules = self.rules or Rules()
        views = (decode_observation(observation, rules) for observation in observations)
        moving = {row: seen for row, seen in enumerate(views) if seen.dice}
        turns = {len(rules.boxes) - len(seen.open_boxes) + 1 for seen in moving.values()}
        # Games move on together, so their turn shows how far they are. An exam has every turn.
        is_exam = len(turns) in (0, len(rules.boxes))
        stage = "" if is_exam else f", in turn {min(turns)} of {len(rules.boxes)}"
        prompts = {row: self._prompter.write(seen, rules) for row, seen in moving.items()}
        replies = {row: self._stored(prompt) for row, prompt in prompts.items()}
        missing = {row: prompts[row] for row, reply in replies.items() if reply is None}
        replies |= self._ask_in_batches(missing, len(prompts), stage)

        actions = np.zeros(len(observations), np.int64)
        self._move_reports = [MoveReport(LEGAL, None, False)] * len(actions)
        for row, seen in moving.items():
            actions[row], status = read_reply(replies[row], position_seen(seen, rules))
            self._move_reports[row] = MoveReport(status, replies[row], row not in missing)
        return actions

    def _stored(self, prompt: str) -> str | None:
        return self._transcript.take(prompt) if self._transcript else None

    def _ask_in_batches(
        self, prompts: dict[int, str], positions: int, stage: str
    ) -> dict[int, str | None]:
        """A reply for each row. `positions` also counts those that the transcript answered."""
        replies: dict[int, str | None] = {}
        waiting = list(prompts)
        for first in range(0, len(waiting), self._batch_size):
            rows = waiting[first : first + self._batch_size]
            replies.update(zip(rows, self._ask([prompts[row] for row in rows]), strict=True))
            self._asked += len(rows)
            if self._progress and time.monotonic() >= self._last_printed + PROGRESS_SECONDS:
                done = positions - len(prompts) + len(replies)
                line = f"{done:,} of {positions:,} positions{stage}; {self._asked:,} asked in all"
                print(f"{printable(self.__name__)}: {line}", file=sys.stderr, flush=True)
                self._last_printed = time.monotonic()
        return replies

    def _ask(self, prompts: list[str]) -> list[str | None]:
        given = self._function(list(prompts))
        is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
        listed = list(given) if is_list else given
        if not is_list or len(listed) != len(prompts):  # type: ignore[arg-type]
            raise InputError(
                f"The function must return a list with a reply for each prompt ({len(prompts)}), "
                f"not {quoted(listed)}"
            )
        replies = list(listed)
        for reply in replies:
            if not isinstance(reply, str | None):
                raise InputError(f"A reply must be text, not {quoted(reply)}.")
        if self._transcript:
            self._transcript.add(zip(prompts, replies, strict=True))
        return replies


class Transcript:
    """An agent's stored replies. Each is used once, so a repeated prompt gets a new sample."""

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
        """Without a lock, a line that another process is writing would look cut off."""
        lock = self._path.with_name(f".{self._path.name}.lock")
        return file_lock(lock, f"Another process does not let go of {self._path}.", _LOCK_SECONDS)

    def _mended(self) -> list[dict[str, str]]:
        """The entries, after rewriting a file that has a cut-off line or another encoding."""
        text, entries = read_text(self._path, _MAX_BYTES), []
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
        head = {"format_version": _FORMAT_VERSION, "agent": self._agent}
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


def _entry(line: str, where: str, may_be_cut: bool) -> dict[str, str] | None:
    """One line of a transcript, or None for a last line that was cut off."""
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        if may_be_cut and _START.startswith(line[: len(_START)]):
            return None
        raise InputError(f"{where} is not JSON, as each line of a transcript is.") from None
    check_format(Document(where, entry), "transcript", _FORMAT_VERSION)
    for key in _KEYS:
        if not isinstance(entry.get(key), str):
            raise InputError(f"{where} has no text for {key!r}, as each line of a transcript has.")
    return entry  # type: ignore[no-any-return]


def _as_lines(entries: Iterable[object]) -> bytes:
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()
