import builtins
import os
from pathlib import Path

import pytest

from yahtzee_env.support.machine import usable_cores


def redirect_cgroups(function):
    """`function`, with the working folder in place of the system's folder of quotas."""

    def redirected(path, *arguments, **named):
        path = path.removeprefix("/sys/fs/cgroup/") if isinstance(path, str) else path
        return function(path, *arguments, **named)

    return redirected


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 3),
        ({"cpu.max": "max 100000"}, 3),
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "5000 100000"}, 1),
        ({"cpu.max": "900000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "150000", "cpu/cpu.cfs_period_us": "100000"}, 2),
    ],
)
def test_only_the_cores_that_this_process_may_use_are_counted(monkeypatch, files, cores):
    Path("cpu").mkdir()
    for name, content in files.items():
        Path(name).write_text(f"{content}\n")
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {4, 5, 6}, raising=False)
    monkeypatch.setattr(os.path, "exists", redirect_cgroups(os.path.exists))
    monkeypatch.setattr(builtins, "open", redirect_cgroups(open))
    assert usable_cores() == cores
