"""`threads: auto`, which uses idle cores without changing what a run learns.

torch's threads spin while they wait for each other. So a second thread helps while its core is
idle, and makes a run ten times slower once another process takes that core.
"""

import functools
import os
import time
from collections.abc import Callable

import psutil
import torch

from yahtzee_env.support.machine import usable_cores

_COUNTS = (4, 2)  # our products are too small to share among more
_SECONDS_BETWEEN_LOOKS = 0.3
_TOLERATED_LOAD = 0.25  # in cores


def _cores_and_others_seconds() -> tuple[int, float]:
    """The cores that this process may run on, and the time that others have used on them."""
    times = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity"):
        times = [one for core, one in enumerate(times) if core in os.sched_getaffinity(0)] or times
    busy = sum(one.user + one.system + getattr(one, "nice", 0) for one in times)
    return len(times), busy - time.process_time()


class IdleCores:
    """Chooses the number of threads for each rollout, from how busy the machine is.

    A library may round a sum differently when threads share it. So a number is used only if `trial`
    gives the same result for it as for one thread, and a seed's weights never depend on the load.
    """

    def __init__(self, trial: Callable[[int], object]) -> None:
        most = min(torch.get_num_threads(), usable_cores())
        self._counts, self._trial = [n for n in _COUNTS if n <= most], functools.cache(trial)
        self._threads, self._pause, self._may_rise_at = 1, _SECONDS_BETWEEN_LOOKS, 0.0
        self._looked_at, self._others = time.monotonic(), _cores_and_others_seconds()[1]

    def threads(self) -> int:
        now = time.monotonic()
        if not self._counts or now - self._looked_at < _SECONDS_BETWEEN_LOOKS:
            return self._threads
        cores, others = _cores_and_others_seconds()
        free = cores - (others - self._others) / (now - self._looked_at) + _TOLERATED_LOAD
        self._looked_at, self._others = now, others
        most = free if now >= self._may_rise_at else min(free, self._threads)
        fitting = (n for n in self._counts if n <= most and self._trial(n) == self._trial(1))
        if (threads := next(fitting, 1)) < self._threads:
            # Wait longer each time, or two runs would keep taking the same idle core.
            self._pause = min(2 * self._pause, 5)
            self._may_rise_at = now + self._pause
        self._threads = threads
        return threads
