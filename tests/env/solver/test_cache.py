from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from helpers import python
from yahtzee_env import Rules
from yahtzee_env.game.rules import digest
from yahtzee_env.solver import cache
from yahtzee_env.solver.cache import cached_table

CLASSIC, FREE = Rules(), Rules("free", 5)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("YAHTZEE_CACHE_DIR", str(tmp_path / "cache"))

    def build(rules, on_share):
        load.builds += 1
        return np.arange(100, dtype=np.float32) + rules.max_yahtzee_bonuses

    def load(rules):
        return cached_table("test", rules, build)[0]

    load.builds = 0
    return load


def test_a_table_is_built_once_with_a_notice(load, capsys):
    assert (load(CLASSIC), load(CLASSIC), load(FREE), load.builds) == (3, 3, 5, 2)
    out, err = capsys.readouterr()
    assert (out, err.count("Building")) == ("", 2)


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-8], lambda b: b"", lambda b: b[:50] + b"\xff" + b[51:], lambda b: b * 2],
)
def test_a_damaged_table_is_noticed_and_rebuilt(load, tmp_path, damage):
    load(CLASSIC)
    (file,) = tmp_path.glob("cache/tables/*")
    file.write_bytes(damage(file.read_bytes()))
    assert (load(CLASSIC), load(CLASSIC), load.builds) == (3, 3, 2)


def test_a_table_for_other_rules_or_other_code_is_not_used(load, tmp_path, monkeypatch):
    load(CLASSIC), load(FREE)
    (classic,), (free,) = (
        tmp_path.glob(f"cache/tables/*{digest(r)[:16]}*") for r in (CLASSIC, FREE)
    )
    classic.write_bytes(free.read_bytes())
    assert (load(CLASSIC), load.builds) == (3, 3)
    monkeypatch.setattr(cache, "fingerprint", lambda source: "edited")
    assert (load(CLASSIC), load.builds) == (3, 4)


def test_a_table_is_still_built_if_the_cache_cannot_be_written(load, tmp_path, capsys):
    (tmp_path / "cache").touch()
    assert load(CLASSIC) == 3
    assert "YAHTZEE_CACHE_DIR" in capsys.readouterr().err


@pytest.mark.slow
def test_two_processes_can_start_together(tmp_path):
    code = "from yahtzee_env.solver import Solver; print(f'{Solver().optimum:.3f}')"
    with ThreadPoolExecutor(2) as pool:
        both = pool.map(lambda _: python(code, YAHTZEE_CACHE_DIR=tmp_path), "12")
        assert [done.stdout for done in both] == ["253.965\n"] * 2
    assert len(list(tmp_path.glob("tables/*"))) == 1
    assert python(code, YAHTZEE_CACHE_DIR=tmp_path).stderr == ""
