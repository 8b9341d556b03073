"""Chances, costs and aims in words."""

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


def amount(size: float, in_chances: bool = False) -> str:
    """Points, or a chance in percentage points. One that is small keeps its first digit."""
    size *= 100 if in_chances else 1
    exponent = int(f"{size:.0e}".partition("e")[2])  # once rounded, so that 0.096 reads 0.1
    decimals = min(max(-exponent, 1), 4)
    return f"{size:.{decimals}f}"


def loss_words(regret: float, in_chances: bool = False) -> str:
    return f"{amount(regret, in_chances)} {'percentage points' if in_chances else 'points'}"


def rounded_sum(
    before: float, regret: float | None, after: float, in_chances: bool = False
) -> tuple[float, float, float, float]:
    """The terms of before + luck - regret = after, rounded so that they still add up."""
    scale = 100 if in_chances else 1
    before, regret, after = (round(scale * term, 1) for term in (before, regret or 0, after))
    return before, round(after - before + regret, 1) + 0, regret, after
