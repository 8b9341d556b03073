"""A game's boxes and other settings: checking them, in the forms in which people write them.

This does not use pydantic, which would add about a third to the time of `import yahtzee_env`, and
skips the checks between fields once any field has failed.
"""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import permutations
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from yahtzee_env.game import presets
from yahtzee_env.support.documents import Keys, read_number
from yahtzee_env.support.errors import (
    FaultsError,
    InputError,
    check_type,
    one_of,
    quoted,
    suggestion,
    whole_number,
)
from yahtzee_env.support.strings import bare

Dice = tuple[int, ...]
_Faults = list[tuple[Keys, str]]  # the path of keys to each fault, and its message
_Reader = Callable[[str, Any], Any]  # from a key and its value as written, to the checked value

MAX_DICE = 6
MAX_FACES = 8
MAX_ROLLS = 4
MAX_BOXES = 20
MAX_POINTS = 1000  # in a box, and for the upper target and bonus
_MAX_NAME = 40
JOKERS = ("none", "free", "forced")
_NEEDS = ("face", "alike", "run", "shows")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Box(NamedTuple):
    """At most one of `face`, `alike`, `run` and `shows` is set."""

    face: int = 0
    alike: tuple[int, ...] = ()
    same_face: bool = False
    run: int = 0
    shows: Dice = ()
    pays: Literal["matched", "all"] | int = "matched"

    def points(self, dice: Dice) -> int:
        """What the dice score in this box, without jokers."""
        if isinstance(self.pays, int):
            return self.pays if self.matches(dice) else 0
        return sum(self.added_up(dice))

    def added_up(self, dice: Dice) -> Dice:
        """The dice whose sum the box pays: none if it pays a number, or if they do not fit."""
        if isinstance(self.pays, int) or not (matches := self.matches(dice)):
            return ()
        return dice if self.pays == "all" else max(matches, key=sum)

    def matches(self, dice: Dice) -> list[Dice]:
        """Each subset of the dice that meets the box's condition."""
        if self.face:
            return [(self.face,) * dice.count(self.face)]
        faces = set(dice)
        if self.alike and self.same_face and len(faces) == 1:
            return [dice[: sum(self.alike)]]
        if self.alike:
            groups = (
                zip(each, self.alike, strict=True) for each in permutations(faces, len(self.alike))
            )
            wanted = [tuple(face for face, size in group for _ in range(size)) for group in groups]
        elif self.run:
            wanted = [tuple(range(low, low + self.run)) for low in faces]
        else:
            wanted = [self.shows or dice]
        return [some for some in wanted if all(some.count(f) <= dice.count(f) for f in some)]

    def why_unfit(self, dice: int, faces: int) -> str | None:
        """Why no roll of such dice can meet the box's condition, or None if one can."""
        needed = max(sum(self.alike), self.run, len(self.shows))
        if needed > dice:
            return f"it needs {needed} dice, and the game has {dice}"
        if (highest := max((self.face, *self.shows))) > faces:
            return f"it needs a {highest}, and the dice show 1 to {faces}"
        if (different := max(self.run, 0 if self.same_face else len(self.alike))) > faces:
            return f"it needs {different} different faces, and the dice have {faces}"
        return None


class Frozen(dict[str, Any]):
    """An immutable dict. Unlike a `MappingProxyType`, it can be pickled and written as JSON."""

    def _refuse(self, *arguments: Any, **named: Any) -> NoReturn:
        raise TypeError("Rules cannot be changed. Make new ones, as with dataclasses.replace.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return Frozen, (dict(self),)


@contextlib.contextmanager
def _collect(faults: _Faults, keys: Keys, prefix: str = "") -> Iterator[None]:
    """Record an InputError from the block and carry on, so that all faults are reported at once."""
    try:
        yield
    except InputError as error:
        faults.append((keys, f"{prefix}{error}"))


def _integer(name: str, value: Any, low: int, high: int) -> int:
    value = read_number(value.strip()) if isinstance(value, str) else value
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return whole_number(name, int(value) if is_whole else value, low, high)


def _integers(name: str, value: Any, high: int, descending: bool) -> tuple[int, ...]:
    if isinstance(value, str):
        value = value.replace(",", " ").split()
    listed = list(value) if isinstance(value, list | tuple) or np.ndim(value) else [value]
    whole_number(f"The length of {name}", len(listed), 1, MAX_DICE)
    return tuple(
        sorted((_integer(f"Each of {name}", n, 1, high) for n in listed), reverse=descending)
    )


def _boolean(name: str, value: Any) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if not isinstance(value, str) or value.strip().lower() not in _BOOLEANS:
        raise InputError(f"{name} must be true or false, not {quoted(value)}.")
    return _BOOLEANS[value.strip().lower()]


def _pays(name: str, value: Any) -> str | int:
    if isinstance(value, str) and isinstance(read_number(value.strip()), str):
        if value.strip().lower() not in ("matched", "all"):
            raise InputError(f"{name} is matched, all or a number, not {quoted(value)}.")
        return value.strip().lower()
    return _integer(name, value, 0, MAX_POINTS)


def _joker(name: str, value: Any) -> str:
    return one_of(name, "none" if value is None or value is False else value, JOKERS)


def _bonus_limit(name: str, value: Any) -> int | None:
    if value is None or (isinstance(value, str) and value.strip().lower() in ("none", "null")):
        return None
    return _integer(name, value, 0, 10**6)


_BOX_READERS: dict[str, _Reader] = {
    "face": partial(_integer, low=1, high=MAX_FACES),
    "alike": partial(_integers, high=MAX_DICE, descending=True),
    "same_face": _boolean,
    "run": partial(_integer, low=1, high=MAX_DICE),
    "shows": partial(_integers, high=MAX_FACES, descending=False),
    "pays": _pays,
}
_READERS: dict[str, _Reader] = {
    "dice": partial(_integer, low=1, high=MAX_DICE),
    "faces": partial(_integer, low=2, high=MAX_FACES),
    "rolls": partial(_integer, low=1, high=MAX_ROLLS),
    "upper_target": partial(_integer, low=0, high=MAX_POINTS),
    "upper_bonus": partial(_integer, low=0, high=MAX_POINTS),
    "joker": _joker,
    "max_yahtzee_bonuses": _bonus_limit,
    "in_order": _boolean,
}
KEYS = (*_READERS, "boxes")


def _read_keys(
    given: Mapping[Any, Any], readers: dict[str, _Reader], faults: _Faults, box: str = ""
) -> dict[str, Any]:
    """The valid settings of the game, or of one `box`, under their keys in lower case."""
    outer, prefix = (("boxes", box), f"the box {quoted(box)}: ") if box else ((), "")
    read: dict[str, Any] = {}
    for written, value in given.items():
        key, place = str(written).strip().lower(), (*outer, written)
        if key.isdecimal() and value is None:  # YAML splits {pays: 1,000} at the comma
            advice = "Write 1000 with no comma, and a list as [3, 2]."
            faults.append((place, f"{quoted(written)} stands alone. {advice}"))
        elif key not in readers:
            faults.append((place, f"unknown key {quoted(written)}. {suggestion(key, readers)}"))
        elif key in read:
            faults.append((place, f"the key {key} is given twice. Keep one."))
        else:
            with _collect(faults, place, prefix):
                read[key] = readers[key](key, value)
    return read


def _read_box(name: str, given: Any, faults: _Faults) -> Frozen:
    read = {}
    with _collect(faults, ("boxes", name), f"the box {quoted(name)}: "):
        check_type("It", given, Mapping | None, "keys and values, such as {alike: [3]} or {}")
        read = _read_keys(given or {}, _BOX_READERS, faults, name)
        if len(needs := [key for key in _NEEDS if key in read]) > 1:
            raise InputError(f"it has {' and '.join(needs)}, but a box needs one thing.")
        if read.get("same_face") and needs != ["alike"]:
            raise InputError("same_face goes only with alike.")
    box = Box(**read)._asdict()
    return Frozen({key: value for key, value in box.items() if value != Box._field_defaults[key]})


def _check_name(name: Any, earlier: Mapping[str, Any]) -> None:
    is_text = isinstance(name, str) and not re.search("[\ud800-\udfff]", name)
    if not is_text or not bare(name) or len(name) > _MAX_NAME:
        raise InputError(
            f"{quoted(name)} cannot name a box. A name is text with a letter, digit or symbol, "
            f"and at most {_MAX_NAME} characters."
        )
    for other in earlier:
        if bare(other) == bare(name):
            raise InputError(f"the names {quoted(other)} and {quoted(name)} read the same.")


def _read_boxes(key: str, given: Any, faults: _Faults) -> Frozen:
    check_type(key, given, Mapping, "a name and a colon for each box, such as chance: {}")
    whole_number("The number of boxes", len(given), 1, MAX_BOXES)
    boxes: dict[str, Frozen] = {}
    for name, needs in given.items():
        with _collect(faults, (key, name)):
            _check_name(name, boxes)
            boxes[" ".join(name.split())] = _read_box(name, needs, faults)
    return Frozen(boxes)


def _blame(given: Mapping[Any, Any], *keys: str) -> Keys:
    """The first of `keys` that the user gave, since the others come from a preset."""
    written = {str(key).strip().lower(): key for key in given}
    return next(((written[key],) for key in keys if key in written), ())


def _unfit_boxes(settings: dict[str, Any], given: Mapping[Any, Any]) -> Iterator[tuple[Keys, str]]:
    own_boxes = _blame(given, "boxes")
    for name, needs in settings["boxes"].items():
        if why := Box(**needs).why_unfit(settings["dice"], settings["faces"]):
            place = (*own_boxes, name) if own_boxes else _blame(given, "dice", "faces")
            yield place, f"no roll can fit the box {quoted(name)}: {why}."


def _conflicts(settings: dict[str, Any], given: Mapping[Any, Any]) -> Iterator[tuple[Keys, str]]:
    """The bonuses and jokers that the boxes cannot give."""
    dice, boxes = settings["dice"], [Box(**needs) for needs in settings["boxes"].values()]
    target, bonus = settings["upper_target"], settings["upper_bonus"]
    top_roll = (settings["faces"],) * dice  # the best roll for an upper box that pays all the dice
    upper = [box for box in boxes if box.face]
    most = sum(max(box.points((box.face,) * dice), box.points(top_roll)) for box in upper)
    if bonus and not target:
        yield _blame(given, "upper_bonus", "upper_target"), "upper_bonus needs an upper_target."
    elif target and not bonus and not _blame(given, "upper_bonus"):
        yield _blame(given, "upper_target"), "upper_target needs an upper_bonus."
    elif target > most:
        cause = f"upper_target is {target}, but the boxes with a face can total at most {most}."
        yield _blame(given, "upper_target", "boxes", "dice"), cause
    has_yahtzee_box = any(box.alike == (dice,) for box in boxes)
    for key, off in (("joker", "none"), ("max_yahtzee_bonuses", 0)):
        if settings[key] != off and not has_yahtzee_box:
            cause = f"{key} needs a Yahtzee box, such as {{alike: [{dice}], pays: 50}}."
            yield _blame(given, key, "boxes", "dice"), f"{cause} Add one, or set {key} to {off}."


def read_settings(given: Mapping[Any, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting, from `given` or else from `defaults`, which must already be checked.

    Raises FaultsError with all the faults in `given`, and their places.
    """
    faults: _Faults = []
    readers: dict[str, _Reader] = {
        **_READERS,
        "boxes": partial(_read_boxes, faults=faults),
        "base": partial(one_of, choices=presets.NAMES),
    }
    settings = {**defaults, **_read_keys(given, readers, faults)}
    # Boxes are measured against the dice, so a fault in those would cause false ones here.
    faulty = {str(keys[0]).strip().lower() for keys, _ in faults if len(keys) == 1}
    if faulty.isdisjoint({"base", "dice", "faces", "boxes"}):
        faults += _unfit_boxes(settings, given)
    if faults := faults or list(_conflicts(settings, given)):
        error = FaultsError(*(cause for _, cause in faults))
        error.places = tuple(keys for keys, _ in faults)
        raise error
    return {key: settings[key] for key in KEYS}
