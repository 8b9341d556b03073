"""The rules of a game as data, and their forms as text and files."""

import functools
import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from yahtzee_env.game import presets
from yahtzee_env.game.settings import KEYS, read_settings
from yahtzee_env.support.documents import Document, parse_yaml, read_yaml, user_path
from yahtzee_env.support.errors import FaultsError, InputError, quoted, suggestion
from yahtzee_env.support.strings import printable

# The defaults for a game that defines its own boxes.
_NO_EXTRAS = {"upper_target": 0, "upper_bonus": 0, "joker": "none", "max_yahtzee_bonuses": 0}
# JSON leaves these as they are. YAML cannot read some of them, and the others reorder a line.
_NEEDS_ESCAPE = re.compile(
    "[\x7f-\x9f\ufeff\ufffe\uffff\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"
)
# Settings that do not change the card.
_OPTION_KEYS = ("joker", "max_yahtzee_bonuses", "in_order")


def _settings(given: Mapping[Any, Any], base: str = presets.DEFAULT) -> dict[str, Any]:
    """Every setting, checked: those in `given`, and the rest from the base preset."""
    keys = {str(key).strip().lower(): value for key, value in given.items()}
    named = str(keys.get("base")).strip().lower()  # `read_settings` refuses any other
    others = _preset_settings(named if named in presets.NAMES else base)
    return read_settings(given, others | (_NO_EXTRAS if "boxes" in keys else {}))


@functools.cache
def _preset_settings(name: str) -> dict[str, Any]:
    written = presets.as_written(name)
    return read_settings(written, {}) if name == presets.DEFAULT else _settings(written)


_DEFAULTS = _preset_settings(presets.DEFAULT)


@dataclass(frozen=True, eq=False, repr=False)
class Rules:
    """The rules of a game. They are immutable, and the defaults are those of `classic`.

    Args:
        joker: The rule for a Yahtzee rolled after the Yahtzee box is filled. With "none" it scores
            like any roll. With "free" it also earns the fixed points of any box, once the upper
            box of its face is filled. "forced" adds that it must go in that upper box if it is
            open, and otherwise in a lower box if one is open.
        max_yahtzee_bonuses: The most Yahtzee bonuses that a player can earn, or None for no limit.
        dice: The number of dice, from 1 to 6.
        faces: The number of faces on a die, from 2 to 8.
        rolls: The rolls in a turn, from 1 to 4, including the first.
        boxes: The 1 to 20 boxes of the card, in order. Each name maps to what the box needs and
            pays, as in `{"full_house": {"alike": [3, 2], "pays": 25}}`. The keys are `face`,
            `alike`, `same_face`, `run`, `shows` and `pays`, which docs/games.md explains.
        upper_target: The total of the upper boxes that earns the upper bonus, up to 1,000.
        upper_bonus: The points of the upper bonus, up to 1,000.
        in_order: If true, only the first open box may be scored.

    Raises:
        ValueError: If a value is invalid or the values conflict, as when no roll fits a box. The
            message has a line for each fault.
    """

    joker: Literal["none", "free", "forced"] = _DEFAULTS["joker"]
    max_yahtzee_bonuses: int | None = _DEFAULTS["max_yahtzee_bonuses"]
    dice: int = _DEFAULTS["dice"]
    faces: int = _DEFAULTS["faces"]
    rolls: int = _DEFAULTS["rolls"]
    boxes: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: _DEFAULTS["boxes"])
    upper_target: int = _DEFAULTS["upper_target"]
    upper_bonus: int = _DEFAULTS["upper_bonus"]
    in_order: bool = _DEFAULTS["in_order"]

    def __post_init__(self) -> None:
        for key, value in read_settings(_values(self), {}).items():
            object.__setattr__(self, key, value)

    @functools.cached_property
    def _json(self) -> str:
        """Every setting as JSON. Unlike dicts, these differ if the order of the boxes does."""
        return json.dumps(_values(self), ensure_ascii=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and self._json == other._json

    def __hash__(self) -> int:
        return hash(self._json)

    def __repr__(self) -> str:
        changed = _changes(self, presets.DEFAULT)
        return f"Rules({', '.join(f'{key}={value!r}' for key, value in changed.items())})"

    def __str__(self) -> str:
        """Text that any `rules` argument accepts, and reads as these rules."""
        return _short_text(self) or _NEEDS_ESCAPE.sub(lambda c: f"\\u{ord(c[0]):04x}", self._json)


RulesLike = Rules | str | Path | Mapping[str, Any]


def _values(rules: Rules) -> dict[str, Any]:
    return {key: getattr(rules, key) for key in KEYS}


def _changes(rules: Rules, base: str) -> dict[str, Any]:
    theirs = _preset_settings(base)
    return {k: v for k, v in _values(rules).items() if json.dumps(v) != json.dumps(theirs[k])}


@functools.lru_cache(maxsize=64)
def _short_text(rules: Rules) -> str | None:
    """A preset's name or changes to one, as in `base=mini, rolls=2`. None for other boxes."""
    changes = {name: _changes(rules, name) for name in presets.NAMES}
    for name, changed in changes.items():
        if not changed:
            return name
    bases = [name for name in presets.BASES if "boxes" not in changes[name]]
    if not bases:
        return None
    changed = changes[bases[0]]
    if bases[0] != presets.DEFAULT:
        changed = {"base": bases[0]} | changed
    elif changed.keys() <= {"joker", "max_yahtzee_bonuses"}:  # stored charts' labels have both
        changed = {"joker": rules.joker, "max_yahtzee_bonuses": rules.max_yahtzee_bonuses}
    return ", ".join(f"{key}={str(value).lower()}" for key, value in changed.items())


@functools.cache
def preset(name: str) -> Rules:
    return Rules(**_preset_settings(name))


def digest(rules: Rules) -> str:
    return hashlib.sha256(ascii(rules._json).encode()).hexdigest()


def title(rules: Rules) -> str:
    """A short name for messages. It holds no text that a user wrote."""
    return _short_text(rules) or f"house-{digest(rules)[:6]}"


def same_card(one: Rules, other: Rules) -> bool:
    """Whether the rules are equal apart from jokers, Yahtzee bonuses and `in_order`."""
    ours, theirs = (
        json.dumps([value for key, value in _values(rules).items() if key not in _OPTION_KEYS])
        for rules in (one, other)
    )
    return ours == theirs


@functools.lru_cache(maxsize=32)
def has_default_card(rules: Rules) -> bool:
    return same_card(rules, preset(presets.DEFAULT))


def as_stored(rules: Rules) -> str | dict[str, Any]:
    """The rules as a JSON value. It is never a path, so a file that holds it is self-contained."""
    return _short_text(rules) or json.loads(rules._json)


def as_file(rules: Rules, unicode: bool = True) -> str:
    """A rules file that states every key. Without `unicode`, it is ASCII with escapes."""
    settings = json.loads(rules._json)
    boxes = settings.pop("boxes")
    lines = [*yaml.safe_dump(settings, sort_keys=False).splitlines(), "boxes:"]
    for name, needs in boxes.items():
        line = yaml.safe_dump(
            {name: needs},
            default_flow_style=True,
            sort_keys=False,
            allow_unicode=unicode and name == printable(name),
            width=10**6,
        )
        lines.append(f"  {line.strip()[1:-1]}")
    return "\n".join(lines) + "\n"


def _from_document(document: Document, base: str) -> Rules:
    try:
        return Rules(**_settings(document.as_dict(), base))
    except FaultsError as error:
        faults = zip(error.places, error.args, strict=True)
        raise FaultsError(*(f"{document.where(keys)}: {cause}" for keys, cause in faults)) from None


def _from_file(path: Path, base: str) -> Rules:
    document = read_yaml(path)
    # A file with its own boxes is a whole game, and must be the same one wherever it is used.
    is_whole = any(str(key).strip().lower() == "boxes" for key in document.as_dict())
    return _from_document(document, presets.DEFAULT if is_whole else base)


def _from_text(text: str, base: str) -> Rules:
    if text.lstrip().startswith("{"):
        return _from_document(parse_yaml(text, "rules", with_lines=False), base)
    given: dict[str, str] = {}
    for setting in text.lower().split(","):
        key, _, value = (part.strip() for part in setting.partition("="))
        if key in given:
            raise InputError(f"The rule {key} is given twice.")
        given[key] = value
    return Rules(**_settings(given, base))


def resolve_rules(rules: RulesLike, base: str = presets.DEFAULT) -> Rules:
    """Turn any form of a `rules` argument into `Rules`.

    Args:
        rules: `Rules`, a preset's name, the path of a rules file, a mapping of settings, or text
            such as `"base=mini, rolls=2"`, which is what `str(rules)` gives.
        base: The preset that text, a mapping or a file changes, unless it names its own. A file
            that has `boxes` ignores this argument.

    Returns:
        The rules.

    Raises:
        InputError: If `rules` is none of these, or its settings are invalid.
    """
    if isinstance(rules, Rules):
        return rules
    if isinstance(rules, Mapping):
        return Rules(**_settings(rules, base))
    if isinstance(rules, str) and rules.strip().lower() in presets.NAMES:
        return preset(rules.strip().lower())
    # Unlike Path's, this check does not raise for a name that is too long.
    if isinstance(rules, str | os.PathLike) and os.path.isfile(user_path(rules)):  # noqa: PTH113
        return _from_file(user_path(rules), base)
    if isinstance(rules, str) and ("=" in rules or rules.lstrip().startswith("{")):
        return _from_text(rules, base)
    shown = os.fspath(rules) if isinstance(rules, os.PathLike) else rules
    raise InputError(
        f"Unknown rules {quoted(shown)}: neither a preset nor a file. "
        f"{suggestion(shown, presets.NAMES)}"
    )
