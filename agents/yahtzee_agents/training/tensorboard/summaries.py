"""Numbers, tables and pictures as TensorBoard's summaries."""

import html
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch.utils.tensorboard import summary

from yahtzee_agents.evaluation.batches import deal_batches
from yahtzee_agents.evaluation.statistics import bin_width
from yahtzee_agents.players.protocol import Player
from yahtzee_env.game.chance import Purpose
from yahtzee_env.game.rules import Rules
from yahtzee_env.rendering.picture import paint_table
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.strings import printable
from yahtzee_env.text.notation import describe_move, dice_words

_summary: Any = summary  # torch's functions have no types


def scalars(values: Mapping[str, float]) -> list[Any]:
    return [_summary.scalar(tag, float(value)) for tag, value in values.items()]


def histogram(tag: str, values: Array) -> Any:
    top = int(values.max())
    return _summary.histogram(tag, values, np.arange(0, top + 2 * bin_width(top), bin_width(top)))


def hparams(settings: dict[str, Any], finals: dict[str, float]) -> list[Any]:
    """One row of the HParams page. TensorBoard finds the columns from the rows."""
    _, start, end = _summary.hparams(settings, finals)
    return [start, end, *scalars(finals)]


def as_text(value: object) -> str:
    """TensorBoard renders Markdown and HTML, so each character of either becomes an entity."""
    escaped = html.escape(printable(str(value)), quote=False)
    return re.sub(r"[\\`*_\[\]()|!#~]", lambda match: f"&#{ord(match[0])};", escaped)


def as_tag(name: str) -> str:
    """A slash would start a section, and nothing else in a tag is interpreted."""
    return printable(name).replace("/", "\N{DIVISION SLASH}")


def table(tag: str, heads: list[str], rows: list[list[object]]) -> Any:
    lines = [heads, ["---"] * len(heads), *([as_text(cell) for cell in row] for row in rows)]
    return _summary.text(tag, "\n".join(f"| {' | '.join(line)} |" for line in lines))


def sample_game(player: Player, rules: Rules, seed: int) -> list[Any]:
    """The first validation game, move by move, and a picture of its card."""
    _, games = next(deal_batches(1, rules, seed, Purpose.VALIDATION))
    rows: list[list[object]] = []
    while not games.finished()[0]:
        before, actions = games.positions()[0], player.choose(games)
        games.move(actions)
        move = describe_move(actions.item(), before)
        rows.append(
            [len(before.card) + 1, dice_words(before.dice), move, games.positions()[0].score]
        )
    card = paint_table(games.positions(), ["Agent"])
    return [
        table("sample_game/moves", ["Turn", "Dice", "Move", "Score"], rows),
        _summary.image("sample_game/card", card, dataformats="HWC"),
    ]
