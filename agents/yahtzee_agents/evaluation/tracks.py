"""The benchmark's tracks, and their final grading, on dice that nothing is trained or tuned on."""

import re
from collections.abc import Callable
from typing import NamedTuple

from yahtzee_agents.evaluation.best_response import check_reach, exploit
from yahtzee_agents.evaluation.solitaire import play_solitaire
from yahtzee_agents.players.protocol import Player
from yahtzee_env import Rules, resolve_rules
from yahtzee_env.game.rules import title
from yahtzee_env.game.targets import check_target

FINAL_GAMES = 5000
FINAL_SEED = 314159  # not 0, 1 or 42, on which people tune their agents
_AIM = re.compile(r"\s(?:to\s+([0-9]{1,18})|(in\s+self[- ]?play))\s*$", re.IGNORECASE)


class Track(NamedTuple):
    """A game, played alone for points, alone for a target, or by two for the win."""

    rules: Rules
    target: int | None = None
    self_play: bool = False

    @property
    def _aim(self) -> str:
        return " in self-play" * self.self_play if self.target is None else f" to {self.target}"

    @property
    def is_for_points(self) -> bool:
        return not self._aim

    @property
    def heading(self) -> str:
        return title(self.rules) + self._aim

    def __str__(self) -> str:
        return f"{self.rules}{self._aim}"


def read_track(text: str, resolve: Callable[[str], Rules] = resolve_rules) -> Track:
    """The track that `mini`, `mini to 120` or `tiny in self-play` names."""
    if not (aim := _AIM.search(text)):
        return Track(resolve(text))
    target = None if aim[1] is None else check_target(int(aim[1]))
    return Track(resolve(text[: aim.start()].strip()), target, bool(aim[2]))


def grade_finally(player: Player, track: Track) -> dict[str, float]:
    """The exact exploitability in self-play. Otherwise, what `evaluate` gives for `FINAL_SEED`.

    The margin is half the 95% interval of the regret, or of the score if the game is not solved.
    """
    if track.self_play:
        check_reach(track.rules, player)
        return {"exploitability": exploit(player, track.rules)["exploitability"]}
    record = play_solitaire(player, track.rules, FINAL_GAMES, FINAL_SEED, target=track.target)
    value, ci95 = record.regret or record.mean
    assert ci95
    regret = {"regret": value} if record.regret else {}
    return regret | {"score": record.mean.value, "margin": ci95[1] - value}
