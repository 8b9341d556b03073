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


MAX_DICE = 6
MAX_FACES = 8
MAX_ROLLS = 4
MAX_BOXES = 20
MAX_POINTS = 1000  # in a box, and for the upper target and bonus
MAX_NAME = 40
JOKERS = ("none", "free", "forced")
_NEEDS = ("face", "alike", "run", "shows")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class RulesError(FaultsError):
    """Invalid settings. `places` holds the path of keys to each fault."""

    places: tuple[Keys, ...] = ()


class Frozen(dict[str, Any]):
    """An immutable dict. Unlike a `MappingProxyType`, it can be pickled and written as JSON."""

    def _refuse(self, *arguments: Any, **named: Any) -> NoReturn:
        raise TypeError("Rules cannot be changed. Make new ones, as with dataclasses.replace.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return Frozen, (dict(self),)


class _Faults:
    """Collects faults, so that all of those in a file are reported together."""

    def __init__(self) -> None:
        self.found: list[tuple[Keys, str]] = []

    def add(self, keys: Keys, cause: str) -> None:
        self.found.append((keys, cause))

    @contextlib.contextmanager
    def at(self, *keys: str, prefix: str = "") -> Iterator[None]:
        """Record an InputError from the block as a fault at `keys`, and carry on."""
        try:
            yield
        except InputError as error:
            self.add(keys, f"{prefix}{error}")

    def raise_any(self) -> None:
        if self.found:
            error = RulesError(*(cause for _, cause in self.found))
            error.places = tuple(keys for keys, _ in self.found)
            raise error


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


Reader = Callable[[str, Any], Any]
_BOX_READERS: dict[str, Reader] = {
    "face": partial(_integer, low=1, high=MAX_FACES),
    "alike": partial(_integers, high=MAX_DICE, descending=True),
    "same_face": _boolean,
    "run": partial(_integer, low=1, high=MAX_DICE),
    "shows": partial(_integers, high=MAX_FACES, descending=False),
    "pays": _pays,
}
_READERS: dict[str, Reader] = {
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


def _known_keys(
    given: Mapping[Any, Any], known: tuple[str, ...], faults: _Faults, *outer: str
) -> Iterator[tuple[str, str]]:
    """Each valid key, normalised and as written. Unknown and repeated keys are faults."""
    seen = set()
    for written in given:
        key = str(written).strip().lower()
        if key.isdecimal() and given[written] is None:  # YAML splits {pays: 1,000} at the comma
            cause = (
                f"{quoted(written)} stands alone. Write 1000 with no comma, and a list as [3, 2]."
            )
            faults.add((*outer, written), cause)
        elif key not in known:
            faults.add(
                (*outer, written), f"unknown key {quoted(written)}. {suggestion(key, known)}"
            )
        elif key in seen:
            faults.add((*outer, written), f"the key {key} is given twice. Keep one.")
        else:
            seen.add(key)
            yield key, written


def _read_box(name: str, given: Any, faults: _Faults) -> Frozen:
    read, prefix = {}, f"the box {quoted(name)}: "
    with faults.at("boxes", name, prefix=prefix):
        check_type("It", given, Mapping | None, "keys and values, such as {alike: [3]} or {}")
        for key, written in _known_keys(given or {}, tuple(_BOX_READERS), faults, "boxes", name):
            with faults.at("boxes", name, written, prefix=prefix):
                read[key] = _BOX_READERS[key](key, given[written])
        if len(needs := [key for key in _NEEDS if key in read]) > 1:
            raise InputError(f"it has {' and '.join(needs)}, but a box needs one thing.")
        if read.get("same_face") and needs != ["alike"]:
            raise InputError("same_face goes only with alike.")
    box = Box(**read)._asdict()
    return Frozen({key: value for key, value in box.items() if value != Box._field_defaults[key]})


def _read_boxes(given: Any, faults: _Faults) -> Frozen:
    boxes: dict[str, Frozen] = {}
    with faults.at("boxes"):
        check_type("boxes", given, Mapping, "a name and a colon for each box, such as chance: {}")
        whole_number("The number of boxes", len(given), 1, MAX_BOXES)
        for name, needs in given.items():
            with faults.at("boxes", name):
                check_type("A box's name", name, str, "text")
                if not bare(name) or len(name) > MAX_NAME or re.search("[\ud800-\udfff]", name):
                    raise InputError(
                        f"{quoted(name)} cannot name a box. A name has a letter, digit or symbol, "
                        f"and at most {MAX_NAME} characters."
                    )
                for other in boxes:
                    if bare(other) == bare(name):
                        raise InputError(
                            f"the names {quoted(other)} and {quoted(name)} read the same."
                        )
                boxes[" ".join(name.split())] = _read_box(name, needs, faults)
    return Frozen(boxes)


def _check_consistency(settings: dict[str, Any], given: Mapping[Any, Any], faults: _Faults) -> None:
    def blame(*keys: str) -> Keys:
        """The first of `keys` that the user gave, since the others come from a preset."""
        written = {str(key).strip().lower(): key for key in given}
        return next(((written[key],) for key in keys if key in written), ())

    dice, faces = settings["dice"], settings["faces"]
    boxes = {name: Box(**needs) for name, needs in settings["boxes"].items()}
    for name, box in boxes.items():
        if why := box.why_unfit(dice, faces):
            place = (*blame("boxes"), name) if blame("boxes") else blame("dice", "faces")
            faults.add(place, f"no roll can fit the box {quoted(name)}: {why}.")
    faults.raise_any()

    target, bonus = settings["upper_target"], settings["upper_bonus"]
    top_roll = (faces,) * dice  # the best roll for an upper box that pays all the dice
    upper = [box for box in boxes.values() if box.face]
    most = sum(max(box.points((box.face,) * dice), box.points(top_roll)) for box in upper)
    if bonus and not target:
        faults.add(blame("upper_bonus", "upper_target"), "upper_bonus needs an upper_target.")
    elif target and not bonus and not blame("upper_bonus"):
        faults.add(blame("upper_target"), "upper_target needs an upper_bonus.")
    elif target > most:
        faults.add(
            blame("upper_target", "boxes", "dice"),
            f"upper_target is {target}, but the boxes with a face can total at most {most}.",
        )
    if all(box.alike != (dice,) for box in boxes.values()):
        for key, off in (("joker", "none"), ("max_yahtzee_bonuses", 0)):
            if settings[key] != off:
                faults.add(
                    blame(key, "boxes", "dice"),
                    f"{key} needs a Yahtzee box, such as {{alike: [{dice}], pays: 50}}. "
                    f"Add one, or set {key} to {off}.",
                )


def read_settings(given: Mapping[Any, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting, from `given` or else from `defaults`, which must already be checked.

    Raises RulesError with all the faults in `given`.
    """
    faults, settings = _Faults(), dict(defaults)
    for key, written in _known_keys(given, (*KEYS, "base"), faults):
        if key == "boxes":
            settings[key] = _read_boxes(given[written], faults)
        elif key == "base":
            with faults.at(written):
                one_of(key, given[written], presets.NAMES)
        else:
            with faults.at(written):
                settings[key] = _READERS[key](key, given[written])
    # The consistency checks depend on these keys, so they would report false faults.
    if any(str(keys[0]).strip().lower() in ("base", "dice", "faces") for keys, _ in faults.found):
        faults.raise_any()
    _check_consistency(settings, given, faults)
    faults.raise_any()
    return {key: settings[key] for key in KEYS}
