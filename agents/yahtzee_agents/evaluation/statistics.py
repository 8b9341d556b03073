"""Estimates with 95% intervals."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Interval = tuple[float, float] | None  # None for a single sample

_Z = 1.959964
_SMALL_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)


class Estimate(NamedTuple):
    value: float
    ci95: Interval

    def words(self, digits: int = 2, scale: float = 1) -> str:
        text = f"{self.value * scale:.{digits}f}"
        if self.ci95 is None:
            return text
        return f"{text} ± {(self.ci95[1] - self.ci95[0]) / 2 * scale:.{digits}f}"


def as_keys(estimate: Estimate | None, key: str, interval_key: str = "ci95") -> dict[str, Any]:
    """An estimate as two keys of a result, which are both None if there is no estimate."""
    value, ci95 = estimate or (None, None)
    return {key: value, interval_key: ci95 and list(ci95)}


def student_t(freedom: int) -> float:
    """The 97.5% quantile of Student's t, from a table and then a series accurate to 0.001."""
    if freedom <= len(_SMALL_T):
        return _SMALL_T[freedom - 1]
    return _Z + 2.3723 / freedom + 2.8225 / freedom**2 + 2.556 / freedom**3


def mean_of(samples: ArrayLike) -> Estimate:
    values = np.asarray(samples)
    mean = float(values.mean(dtype=np.float64))
    if len(values) < 2:
        return Estimate(mean, None)
    error = float(values.std(ddof=1, dtype=np.float64)) / math.sqrt(len(values))
    margin = student_t(len(values) - 1) * error
    return Estimate(mean, (mean - margin, mean + margin))


def mean_at(key: str, points: Sequence[Mapping[str, float]]) -> Estimate | None:
    """The mean of one figure over several points, or None unless they all have it."""
    return mean_of([one[key] for one in points]) if all(key in one for one in points) else None


def share_of(hits: ArrayLike) -> Estimate:
    """The share of 1s, with Wilson's interval, which holds even if there are few or none."""
    share, count = float(np.asarray(hits).mean()), np.size(hits)
    if count < 2:
        return Estimate(share, None)
    prior = _Z**2 / count
    middle = (share + prior / 2) / (1 + prior)
    margin = math.sqrt(prior * share * (1 - share) + prior**2 / 4) / (1 + prior)
    return Estimate(share, (max(middle - margin, 0), min(middle + margin, 1)))


def ratio_of(hits: ArrayLike, chances: ArrayLike) -> Estimate | None:
    """The sum of `hits` over the sum of `chances`, where each pair is one independent sample."""
    hits, chances = np.asarray(hits, np.float64), np.asarray(chances, np.float64)
    if not chances.any():
        return None
    ratio = hits.sum() / chances.sum()
    return mean_of(ratio + (hits - ratio * chances) / chances.mean())


def bin_width(top: float) -> int:
    """A round number of points that cuts the scores up to `top` into a few dozen bins."""
    widths: Iterator[int] = (width * 10**power for power in range(20) for width in (1, 2, 5))
    return next(width for width in widths if top <= 70 * width)
