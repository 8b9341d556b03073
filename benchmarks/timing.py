"""Timing on a noisy machine: the contenders take turns, and each one's fastest round counts."""

import time
from collections.abc import Callable, Mapping


def best_seconds(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, work in contenders.items():
            started = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - started)
    return best


def report(what: str, ratio: float, target: float) -> None:
    print(f"{what}: {ratio:.2f}× (target {target:g}×: {'met' if ratio >= target else 'MISSED'})")
