"""`threads: auto`, which uses idle cores without changing what a run learns.

torch's threads spin while they wait for each other. So a second thread helps while its core is
idle, and makes a run ten times slower once another process takes that core.
"""

import functools
import os
import statistics
import time
from collections.abc import Callable
from itertools import pairwise

import psutil
import torch

from yahtzee_env.support.machine import usable_cores

_COUNTS = (4, 2)  # our products are too small to share among more
_SECONDS_BETWEEN_LOOKS = 0.3
_SECONDS_TO_TRUST_A_PACE = 6
_TOLERATED_LOAD = 0.25  # in cores


def _cores_and_others_seconds() -> tuple[int, float]:
    """The cores that this process may run on, and the time that others have used on them."""
    times = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity"):
        times = [one for core, one in enumerate(times) if core in os.sched_getaffinity(0)] or times
    busy = sum(one.user + one.system + getattr(one, "nice", 0) for one in times)
    return len(times), busy - time.process_time()


class IdleCores:
    """Chooses the number of threads for each rollout: the quickest for which there are idle cores.

    A library may round a sum differently when threads share it. So a number is used only if `trial`
    gives the same result for it as for one thread, and a seed's weights never depend on the load.
    """

    def __init__(self, trial: Callable[[int], object]) -> None:
        most = min(torch.get_num_threads(), usable_cores())
        self._counts, self._trial = [n for n in _COUNTS if n <= most], functools.cache(trial)
        self._paces: dict[int, tuple[float, float]] = {}  # seconds a rollout, and when measured
        self._threads, self._others = 1, _cores_and_others_seconds()[1]
        self._calls = [time.monotonic()]  # their times since the last look

    def threads(self) -> int:
        """Call this before each rollout."""
        self._calls.append(now := time.monotonic())
        if (seconds := now - self._calls[0]) < _SECONDS_BETWEEN_LOOKS:
            return self._threads
        # A virtual machine's cores can look idle and still be shared, so speed has the last word.
        laps = (later - earlier for earlier, later in pairwise(self._calls))
        self._paces[self._threads] = statistics.median(laps), now
        paces = {
            n: pace for n, (pace, at) in self._paces.items() if now - at < _SECONDS_TO_TRUST_A_PACE
        }
        cores, others = _cores_and_others_seconds()
        free = cores - (others - self._others) / seconds + _TOLERATED_LOAD
        usable = [n for n in self._counts if n <= free and self._trial(n) == self._trial(1)]
        self._threads = min([*usable, 1], key=lambda n: paces.get(n, 0))  # so each gets a try
        self._calls, self._others = [time.monotonic()], _cores_and_others_seconds()[1]
        return self._threads
