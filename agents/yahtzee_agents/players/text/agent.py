"""`TextAgent`: a function from prompts to replies, as an agent."""

import copy
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Self

import numpy as np

from yahtzee_agents.players.text.transcript import Transcript
from yahtzee_env import InputError, Rules, RulesLike, decode_observation, resolve_rules
from yahtzee_env.support.arrays import Array, Bools, Floats
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import check_type, quoted, whole_number
from yahtzee_env.support.strings import printable
from yahtzee_env.text.prompts import Prompter, position_seen
from yahtzee_env.text.replies import LEGAL, read_reply

MAX_BATCH = 1_000_000
PROGRESS_SECONDS = 5.0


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
        check_type("function", function, Callable, "a function")  # type: ignore[arg-type]
        check_type("name", name, str | None, "text")
        check_type("progress", progress, bool | np.bool_, "True or False")
        self.__name__: str = name or getattr(function, "__name__", type(function).__name__)
        self.rules = None if rules is None else resolve_rules(rules)
        self._function, self._progress = function, progress
        self._batch_size = whole_number("batch_size", batch_size, 1, MAX_BATCH)
        self._prompter = Prompter(legal_moves, template)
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
        self._asked, self._reused, self._told = 0, 0, time.monotonic()
        self._statuses: list[str] = []  # of the last call's replies, which `Player` counts
        self._last_replies: dict[int, str | None] = {}  # by row

    def _playing(self, rules: Rules) -> Self:
        """A copy for one evaluation, which starts at the top of the transcript."""
        agent = copy.copy(self)
        agent.rules = rules
        agent._begin()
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
        self._last_replies = replies = self._replies(prompts, stage)
        actions = np.zeros(len(observations), np.int64)
        self._statuses = [LEGAL] * len(actions)
        for row, seen in moving.items():
            actions[row], self._statuses[row] = read_reply(replies[row], position_seen(seen, rules))
        return actions

    def _replies(self, prompts: dict[int, str], stage: str) -> dict[int, str | None]:
        stored = self._transcript
        replies = {row: stored.take(prompt) if stored else None for row, prompt in prompts.items()}
        missing = [row for row, reply in replies.items() if reply is None]
        self._reused += len(prompts) - len(missing)
        for first in range(0, len(missing), self._batch_size):
            rows = missing[first : first + self._batch_size]
            replies.update(zip(rows, self._ask([prompts[row] for row in rows]), strict=True))
            self._asked += len(rows)
            if self._progress and time.monotonic() >= self._told + PROGRESS_SECONDS:
                done = len(prompts) - len(missing) + first + len(rows)
                line = (
                    f"{done:,} of {len(prompts):,} positions{stage}; {self._asked:,} asked in all"
                )
                print(f"{printable(self.__name__)}: {line}", file=sys.stderr, flush=True)
                self._told = time.monotonic()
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
            check_type("A reply", reply, str | None, "text")
        if self._transcript:
            self._transcript.add(zip(prompts, replies, strict=True))
        return replies


def reused_replies(agent: object) -> int | None:
    """How many replies a language model has taken from its transcript. None for other agents."""
    return agent._reused if isinstance(agent, TextAgent) else None
