"""The error for bad input, and checks that raise it."""

import difflib
import numbers
import reprlib
from collections.abc import Iterable
from types import UnionType
from typing import Any

import numpy as np
from numpy.typing import NDArray

TOO_COARSE = "bfloat16, which has too few digits to tell all totals apart. Keep it in float32."
_short = reprlib.Repr()
_short.maxstring = _short.maxother = 60


class InputError(ValueError):
    """The `ValueError` for any input that cannot be used. The message names the cause."""


class FaultsError(InputError):
    """All that is wrong with a document. Each argument is one fault, and one line of the text."""

    places: tuple[tuple[str | int, ...], ...] = ()  # the path of keys to each fault, if known

    def __str__(self) -> str:
        return "\n".join(self.args)


def quoted(value: object) -> str:
    """A value as a message shows it: short, and with control characters escaped."""
    return _short.repr(value)


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence that names the nearest of `choices`, or all of them if none is near."""
    choices = list(choices)
    near = difflib.get_close_matches(str(word)[:100].lower(), choices, n=1)
    return f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(choices)}."


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    """The choice that `value` spells, in any letter case."""
    choices = list(choices)
    if isinstance(value, str) and value.strip().lower() in choices:
        return value.strip().lower()
    raise InputError(f"Unknown {name} {quoted(value)}. {suggestion(value, choices)}")


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    value = value[()] if isinstance(value, np.ndarray) else value
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if is_whole and low <= (number := int(value)) <= high:  # type: ignore[call-overload]
        return int(number)
    raise InputError(
        f"{name} must be a whole number from {low:,} to {high:,}, not {quoted(value)}."
    )


def check_type(name: str, value: object, kind: type | UnionType, words: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {words}, not {quoted(value)}.")


def as_array(name: str, value: Any) -> NDArray[Any]:
    """`value` as an array of real numbers."""
    if "bfloat16" in str(getattr(value, "dtype", "")):
        raise InputError(f"{name} is in {TOO_COARSE}")
    try:
        array, cause = np.asarray(value), ""
    except (TypeError, ValueError, RuntimeError) as error:  # ragged, or a tensor on a device
        array, cause = np.asarray(None), f" ({error})"
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be an array of numbers, not {quoted(value)}{cause}.")
    return array
