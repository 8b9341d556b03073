"""The games that ship with the package. Each is a rules file like any user's."""

import functools
from pathlib import Path
from typing import Any

from yahtzee_env.support.documents import read_text, read_yaml

DEFAULT = "classic"
NAMES = ("classic", "official", "yatzy", "yacht", "mini", "tiny")
ENV_IDS = {
    "Yatzy-v0": "yatzy",
    "Yacht-v0": "yacht",
    "YahtzeeMini-v0": "mini",
    "YahtzeeTiny-v0": "tiny",
}


def _file(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.yaml")


@functools.cache
def as_written(name: str) -> dict[str, Any]:
    return read_yaml(_file(name)).content  # type: ignore[no-any-return]


def summary(name: str) -> str:
    """The comment that heads the preset's file."""
    return read_text(_file(name)).partition("\n")[0].removeprefix("# ")
