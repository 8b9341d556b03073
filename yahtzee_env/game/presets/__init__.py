"""The games that ship with the package. Each is a rules file like any user's."""

import functools
from pathlib import Path
from typing import Any

from yahtzee_env.support.documents import parse_yaml

DEFAULT = "classic"
# Other games on these cards are named as changes to them. Stored charts and sweeps go by those
# names, so a new preset cannot join them.
BASES = ("classic", "official", "yatzy", "yacht", "mini", "tiny")
NAMES = (*BASES, "maxi")
ENV_IDS = {
    "Yatzy-v0": "yatzy",
    "MaxiYatzy-v0": "maxi",
    "Yacht-v0": "yacht",
    "YahtzeeMini-v0": "mini",
    "YahtzeeTiny-v0": "tiny",
}


def _text(name: str) -> str:
    return Path(__file__).with_name(f"{name}.yaml").read_text(encoding="utf-8")


@functools.cache
def as_written(name: str) -> dict[str, Any]:
    """The preset's settings as its file has them, unchecked."""
    return parse_yaml(_text(name), name).content  # type: ignore[no-any-return]


def summary(name: str) -> str:
    """The comment that heads the preset's file."""
    return _text(name).partition("\n")[0].removeprefix("# ")
