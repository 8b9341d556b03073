"""Numbers, tables and pictures as TensorBoard's summaries.

Charts must work without torch, so only `hparams` uses torch's builders. TensorBoard's own builders
need TensorFlow for a picture, and store a scalar or a histogram as a tensor, which
`EventAccumulator.Scalars` and `.Histograms` do not list.
"""

import html
import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.text.summary_v2 import text_pb

from yahtzee_agents.evaluation.batches import deal_batches
from yahtzee_agents.evaluation.statistics import bin_width
from yahtzee_agents.players.protocol import Player
from yahtzee_env import Rules, describe_move
from yahtzee_env.game.names import dice_words
from yahtzee_env.game.rng import Purpose
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.strings import printable
from yahtzee_env.text.rendering import paint_table


def _summary(tag: str, **content: Any) -> Any:
    return Summary(value=[Summary.Value(tag=tag, **content)])


def scalars(values: Mapping[str, float]) -> list[Any]:
    return [_summary(tag, simple_value=float(value)) for tag, value in values.items()]


def histogram(tag: str, scores: Array) -> Any:
    """The scores in buckets of a round width."""
    values, width = scores.astype(np.float64), bin_width(int(scores.max()))
    counts = np.bincount(scores // width)
    fields = {
        "min": values.min(),
        "max": values.max(),
        "num": len(values),
        "sum": values.sum(),
        "sum_squares": values @ values,
    }
    # Only right edges are stored, so an empty first bucket marks the left edge of the next.
    first = int(scores.min()) // width
    edges = width * np.arange(first, len(counts) + 1)
    buckets = {"bucket_limit": edges.tolist(), "bucket": [0, *counts[first:].tolist()]}
    return _summary(tag, histo=fields | buckets)


def picture(tag: str, pixels: Array) -> Any:
    png, (height, width, colours) = io.BytesIO(), pixels.shape
    Image.fromarray(pixels).save(png, "PNG")
    fields = {"height": height, "width": width, "colorspace": colours}
    return _summary(tag, image=fields | {"encoded_image_string": png.getvalue()})


def hparams(settings: dict[str, Any], finals: dict[str, float]) -> list[Any]:
    """One row of the HParams page. TensorBoard finds the columns from the rows."""
    from torch.utils.tensorboard import summary

    _, start, end = summary.hparams(settings, finals)  # type: ignore[no-untyped-call]
    return [start, end, *scalars(finals)]


def _escaped(value: object) -> str:
    """`value` as text, escaped because TensorBoard renders Markdown and HTML."""
    escaped = html.escape(printable(str(value)), quote=False)
    return re.sub(r"[\\`*_\[\]()|!#~]", lambda match: f"&#{ord(match[0])};", escaped)


def as_tag(name: str) -> str:
    """`name` as part of a tag, in which a slash would start a new section."""
    return printable(name).replace("/", "\N{DIVISION SLASH}")


def table(tag: str, heads: list[str], rows: list[list[object]]) -> Any:
    lines = [heads, ["---"] * len(heads), *([_escaped(cell) for cell in row] for row in rows)]
    return text_pb(f"{tag}/text_summary", "\n".join(f"| {' | '.join(line)} |" for line in lines))


def sample_game(player: Player, rules: Rules, seed: int, target: int | None) -> list[Any]:
    """The first validation game, move by move, and a picture of its card."""
    _, games = next(deal_batches(1, rules, seed, Purpose.VALIDATION, target=target))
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
        picture("sample_game/card", card),
    ]
