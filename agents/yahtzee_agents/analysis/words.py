"""Chances and aims in words."""

from collections.abc import Sequence
from typing import Any


def percent(chance: float, decimals: int = 0, exact: bool = True) -> str:
    """A chance as a percentage, which reads 0% or 100% only if it is exactly that."""
    step = 0.1**decimals / 100
    if exact and chance in (0, 1):
        return f"{chance:.0%}"
    if chance < step:
        return f"under {step:.{decimals}%}"
    if chance > 1 - step:
        return f"over {1 - step:.{decimals}%}"
    return f"{chance:.{decimals}%}"


def estimate_words(chance: float) -> str:
    words = percent(chance, 1, exact=False)
    return f"about {words}" if words[0].isdigit() else words


def aim_words(aims: Sequence[dict[str, Any]]) -> str:
    return "aims for " + ", or ".join(f"{one['aim']}: {percent(one['chance'])}" for one in aims)
