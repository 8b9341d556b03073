"""Estimates with 95% intervals, and a test for scores beyond what luck allows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.support.arrays import Array

Interval = tuple[float, float] | None  # None for a single sample

_Z = 1.959964
_ROUNDING = 1e-6  # of shares in float32
_SMALL_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)
_FALSE_ALARMS = 1e-6  # the significance level, for each agent in each evaluation
_BET_SIZES = 0.99 / 2.0 ** np.arange(16)
_LUCK_ROUNDING = 1e-5  # the solver's values are float32


class Estimate(NamedTuple):
    value: float
    ci95: Interval

    def words(self, digits: int = 2, scale: float = 1) -> str:
        """The value with its margin, or with both ends where one margin would mislead."""
        text = f"{self.value * scale:.{digits}f}"
        if self.ci95 is None:
            return text
        low, high = self.ci95
        margin, skew = (high - low) / 2, abs((low + high) / 2 - self.value)
        overshoots = low >= 0 and high <= 1 and not margin <= self.value <= 1 - margin
        if skew * scale > 0.5 / 10**digits and (skew > margin / 10 or overshoots):
            return f"{text} ({low * scale:.{digits}f} to {high * scale:.{digits}f})"
        return f"{text} ± {margin * scale:.{digits}f}"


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
    """The mean of one metric over several points, or None unless they all have it."""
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


def _agresti_coull(mean: float, variance: float, count: float) -> Estimate:
    """The normal interval after adding about two samples of 0 and two of 1, cut to [0, 1].

    They stand for outcomes that have not been seen, so it is never a point. Unlike Wilson's
    interval, it does not need each sample to be 0 or 1.
    """
    mean, prior = min(mean, 1.0), _Z**2 / count  # thirds in float32 can add up to more than 1
    middle = (mean + prior / 2) / (1 + prior)
    variance = (variance + mean**2 + prior / 2) / (1 + prior) - middle**2
    margin = math.sqrt(variance * prior / (1 + prior))
    return Estimate(mean, (max(middle - margin, 0.0), min(middle + margin, 1.0)))


def rate_of(samples: Array) -> Estimate:
    """The mean of samples from 0 to 1. Its interval holds for few samples, and near either end."""
    mean = float(samples.mean(dtype=np.float64))
    if len(samples) < 2:
        return Estimate(mean, None)
    return _agresti_coull(mean, float(samples.var(dtype=np.float64)), len(samples))


def lead_of(ours: Array, theirs: Array) -> Estimate:
    """The difference between two shares, from paired samples."""
    ci95 = rate_of((ours - theirs + 1) / 2).ci95
    return Estimate(float(np.mean(ours - theirs)), ci95 and (2 * ci95[0] - 1, 2 * ci95[1] - 1))


def ratio_of(hits: ArrayLike, chances: ArrayLike) -> Estimate | None:
    """The share of `chances` that were `hits`, where each pair is one independent sample."""
    hits, chances = np.asarray(hits, np.float64), np.asarray(chances, np.float64)
    if not chances.any():
        return None
    ratio, squares = float(hits.sum() / chances.sum()), float(np.square(chances).sum())
    if len(hits) < 2:
        return Estimate(ratio, None)
    variance = float(np.square(hits - ratio * chances).sum()) / squares
    return _agresti_coull(ratio, variance, count=float(chances.sum()) ** 2 / squares)


def adjusted_rate_of(samples: Array, adjusted: Array) -> Estimate:
    """The mean of `adjusted`, which are `samples` less a control variate, and may leave [0, 1].

    Its interval is that of `rate_of(samples)`, narrowed as much as the standard deviation is.
    A few wins or losses say little about that, so with few it stays close to the raw interval.
    """
    raw, mean = rate_of(samples), float(adjusted.mean(dtype=np.float64))
    if raw.ci95 is None:
        return Estimate(mean, None)
    before, after = (one.std(dtype=np.float64) for one in (samples, adjusted))
    arms = np.subtract(raw.ci95, raw.value) * (after / before if before > _ROUNDING else 1)
    rarer, inside = len(samples) * min(raw.value, 1 - raw.value), min(max(mean, 0), 1)
    weight = _Z**2 / max(rarer, _Z**2)
    ends = weight * np.array(raw.ci95) + (1 - weight) * (inside + arms)
    low, high = ends.clip([0, inside], [inside, 1]).tolist()
    return Estimate(mean, (low, high))


def bin_width(top: float) -> int:
    """A round number of points that cuts the scores up to `top` into a few dozen bins."""
    widths: Iterator[int] = (width * 10**power for power in range(20) for width in (1, 2, 5))
    return next(width for width in widths if top <= 70 * width)


class MartingaleTest:
    """Tests that a game's reward plus its regret averages the optimum, as for any honest agent.

    Betting a fixed fraction on that sum in each game gives a test martingale, and so does the mean
    over several fractions. By Ville's inequality, it reaches n with a probability of at most 1/n.
    Unlike a t-test, this holds for few games and for any score distribution, such as that of an
    endgame that nearly always pays the same.
    """

    def __init__(self, optimum: float, rounding: float) -> None:
        self._fair = optimum * (1 + _LUCK_ROUNDING) + rounding
        self._log_martingales = np.zeros(len(_BET_SIZES))

    def add(self, points_and_regrets: Array) -> None:
        gains = np.asarray(points_and_regrets, np.float64) / self._fair - 1
        self._log_martingales += np.log1p(np.outer(_BET_SIZES, gains)).sum(axis=1)

    @property
    def is_beyond_luck(self) -> bool:
        log_mixture = np.logaddexp.reduce(self._log_martingales) - np.log(len(_BET_SIZES))
        return bool(log_mixture > -np.log(_FALSE_ALARMS))
