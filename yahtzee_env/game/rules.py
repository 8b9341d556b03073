"""The rules of a game as data, and the ways of naming them."""

import functools
import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import yaml

from yahtzee_env.game import presets
from yahtzee_env.game.settings import KEYS, RulesError, read_settings
from yahtzee_env.support.documents import Document, parse_yaml, read_yaml, user_path
from yahtzee_env.support.errors import FaultsError, InputError, quoted, suggestion

# What a game with its own boxes lacks unless it asks.
_NO_EXTRAS = {"upper_target": 0, "upper_bonus": 0, "joker": "none", "max_yahtzee_bonuses": 0}
# JSON leaves these as they are, and YAML would not read them back.
_UNREADABLE = re.compile("[\x7f-\x9f\ufeff\ufffe\uffff]")
# The same card can be played with or without these.
_TABLE_KEYS = ("joker", "max_yahtzee_bonuses", "in_order")


def _settings(given: Mapping[Any, Any], base: str = presets.DEFAULT) -> dict[str, Any]:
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
    """A game. The defaults are `classic`'s, and docs/games.md explains each field."""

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
    def _whole(self) -> str:
        """Every setting, in a form that minds the order of the boxes."""
        return json.dumps(_values(self), ensure_ascii=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and self._whole == other._whole

    def __hash__(self) -> int:
        return hash(self._whole)

    def __repr__(self) -> str:
        changed = _changes(self, presets.DEFAULT)
        shown = [one.name for one in fields(self)[:2]]
        shown += [key for key in changed if key not in shown]
        return f"Rules({', '.join(f'{key}={getattr(self, key)!r}' for key in shown)})"

    def __str__(self) -> str:
        """Text that gives these rules back, wherever rules are asked for."""
        return _short_text(self) or _UNREADABLE.sub(lambda c: f"\\u{ord(c[0]):04x}", self._whole)


RulesLike = Rules | str | Path | Mapping[str, Any]


def _values(rules: Rules) -> dict[str, Any]:
    return {key: getattr(rules, key) for key in KEYS}


def _changes(rules: Rules, base: str) -> dict[str, Any]:
    theirs = _preset_settings(base)
    return {k: v for k, v in _values(rules).items() if json.dumps(v) != json.dumps(theirs[k])}


@functools.lru_cache(maxsize=64)
def _short_text(rules: Rules) -> str | None:
    """For a preset, or one with its boxes unchanged."""
    changes = {name: _changes(rules, name) for name in presets.NAMES}
    bases = [name for name, changed in changes.items() if "boxes" not in changed]
    for name in bases:
        if not changes[name]:
            return name
    if not bases:
        return None
    changed = changes[bases[0]]
    if bases[0] != presets.DEFAULT:
        changed = {"base": bases[0]} | changed
    elif changed.keys() <= {"joker", "max_yahtzee_bonuses"}:
        changed = {"joker": rules.joker, "max_yahtzee_bonuses": rules.max_yahtzee_bonuses}
    return ", ".join(f"{key}={str(value).lower()}" for key, value in changed.items())


@functools.cache
def preset(name: str) -> Rules:
    return Rules(**_preset_settings(name))


def digest(rules: Rules) -> str:
    return hashlib.sha256(ascii(rules._whole).encode()).hexdigest()


def title(rules: Rules) -> str:
    """What messages call the rules: short, and free of users' text."""
    return _short_text(rules) or f"house-{digest(rules)[:6]}"


def same_card(one: Rules, other: Rules) -> bool:
    """Whether they differ in no more than jokers, Yahtzee bonuses and the order of play."""
    ours, theirs = (
        json.dumps([value for key, value in _values(rules).items() if key not in _TABLE_KEYS])
        for rules in (one, other)
    )
    return ours == theirs


@functools.lru_cache(maxsize=32)
def has_default_card(rules: Rules) -> bool:
    return same_card(rules, preset(presets.DEFAULT))


def as_stored(rules: Rules) -> str | dict[str, Any]:
    """For a file: never a path, so that the file needs no other."""
    return _short_text(rules) or json.loads(rules._whole)


def as_file(rules: Rules, unicode: bool = True) -> str:
    """A rules file that states every key. Without `unicode`, it is ASCII with escapes."""
    settings = json.loads(rules._whole)
    boxes = settings.pop("boxes")
    lines = [*yaml.safe_dump(settings, sort_keys=False).splitlines(), "boxes:"]
    for name, needs in boxes.items():
        line = yaml.safe_dump(
            {name: needs},
            default_flow_style=True,
            sort_keys=False,
            allow_unicode=unicode,
            width=10**6,
        )
        lines.append(f"  {line.strip()[1:-1]}")
    return "\n".join(lines) + "\n"


def _from_document(document: Document, base: str = presets.DEFAULT) -> Rules:
    try:
        return Rules(**_settings(document.as_dict(), base))
    except RulesError as error:
        faults = zip(error.places, error.args, strict=True)
        raise FaultsError(*(f"{document.where(keys)}: {cause}" for keys, cause in faults)) from None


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
    """The rules themselves, given them, a preset's name, what `str(rules)` wrote, a mapping or a
    file's path. Text or a mapping that names no base changes the preset `base`."""
    if isinstance(rules, Rules):
        return rules
    if isinstance(rules, Mapping):
        return Rules(**_settings(rules, base))
    if isinstance(rules, str) and rules.strip().lower() in presets.NAMES:
        return preset(rules.strip().lower())
    # Unlike Path's, this check does not raise for a name that is too long.
    if isinstance(rules, str | os.PathLike) and os.path.isfile(user_path(rules)):  # noqa: PTH113
        return _from_document(read_yaml(user_path(rules)))
    if isinstance(rules, str) and ("=" in rules or rules.lstrip().startswith("{")):
        return _from_text(rules, base)
    shown = os.fspath(rules) if isinstance(rules, os.PathLike) else rules
    raise InputError(
        f"Unknown rules {quoted(shown)}: neither a preset nor a file. "
        f"{suggestion(shown, presets.NAMES)}"
    )
