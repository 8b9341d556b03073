import os
from pathlib import Path

import pytest

from yahtzee_env.support import machine


@pytest.mark.parametrize(
    ("quota", "cores"),
    [(None, 3), ("max 100000", 3), ("150000 100000", 2), ("5000 100000", 1), ("900000 100000", 3)],
)
def test_only_the_cores_that_this_process_may_use_are_counted(monkeypatch, quota, cores):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {4, 5, 6}, raising=False)
    monkeypatch.setattr(machine, "_CPU_QUOTA", Path("cpu.max"))
    if quota:
        Path("cpu.max").write_text(f"{quota}\n")
    assert machine.usable_cores() == cores
