"""The templates, filled. A page holds its own style and script, and may load nothing else."""

import base64
import functools
import hashlib
import re
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from yahtzee_agents.analysis.words import amount, percent, rounded_sum
from yahtzee_env import decode_action
from yahtzee_env.game.names import box_words
from yahtzee_env.support.strings import counted, printable
from yahtzee_env.text.rendering import PIPS, Row, rolls_words, sheet_rows

# How `base.html` starts. A change to those lines must still match the pages that users have.
_OUR_START = re.compile(
    rb"<!doctype html>\n(.*\n){4}.* img-src data:; script-src 'sha256-.*\n"
    rb'<link rel="icon" href="data:,">\n<title>(?s:.*?)'
    rb'</style>\n</head>\n<body>\n<svg class="symbols"'
)


def is_page(start: bytes) -> bool:
    """Whether a file that starts so is a report or a review."""
    return _OUR_START.match(start) is not None


def _halves(rows: list[Row]) -> list[list[Row]]:
    """A card cut under its upper bonus if that is near the middle, and otherwise in the middle."""
    middle = len(rows) // 2
    ends = (i for i in range(1, len(rows)) if rows[i - 1].is_sum and not rows[i].is_sum)
    cut = next((end for end in ends if abs(end - middle) <= 2), middle)
    return [rows[:cut], rows[cut:]]


def _own_file(name: str) -> Markup:
    return Markup((files(__package__) / name).read_text(encoding="utf-8"))


@functools.cache
def _templates() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        printable=printable, counted=counted, words=lambda name: printable(box_words(name))
    )
    script = _own_file("review.js")
    pages.globals.update(
        style=_own_file("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        pips=PIPS,
        amount=amount,
        chance_words=percent,
        decode_action=decode_action,
        halves=_halves,
        rolls_words=rolls_words,
        rounded_sum=rounded_sum,
        sheet_rows=sheet_rows,
    )
    return pages


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)
