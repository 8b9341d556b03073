import os
import shutil

import pytest

from helpers import ROOT, python

pytestmark = pytest.mark.slow
GAME = """
import gymnasium as gym, yahtzee_env
env = gym.make("Yahtzee-v0", rules="official"); env.reset(seed=0)
print([(env.step(6)[0].tolist(), env.step(action)[1]) for action in range(31, 44)])
from yahtzee_env.game import rulebook
from yahtzee_env.solver.targets import solve_chances
rules = yahtzee_env.game.rules.resolve_rules({"dice": 2, "boxes": {"a": {}, "b": {"face": 2}}})
print(solve_chances(rulebook.rulebook_of(rules), 12).entries.round(4))"""
KERNEL = """
from yahtzee_env import Rules
from yahtzee_env.game import rulebook, scoring
offers = scoring.box_offers(rulebook.rulebook_of(Rules()), 0, 0)
print(offers["ones"], sum(scoring._list_offers.stats.cache_hits.values()))"""


def test_the_engine_and_the_solver_do_the_same_without_the_jit():
    plain = python(GAME, NUMBA_DISABLE_JIT=1, PYTHONWARNINGS="error::RuntimeWarning")
    assert plain.stdout == python(GAME).stdout


def test_a_kernel_is_compiled_again_only_after_an_edit_that_can_change_it(tmp_path):
    shutil.copytree(ROOT / "yahtzee_env", "yahtzee_env")  # the working folder is imported first

    def after_editing(name, edit):
        file = tmp_path / "yahtzee_env" / name
        file.write_text(edit(file.read_text()))
        return python(KERNEL, YAHTZEE_CACHE_DIR=tmp_path / "cache").stdout.split()

    assert after_editing("game/scoring.py", str) == ["5", "0"]
    (tmp_path / "yahtzee_env/wrappers.py").write_text("UNRELATED = 1")
    assert after_editing("game/scoring.py", lambda text: f"# A comment.\n{text}") == ["5", "1"]
    assert after_editing("game/rulebook.py", lambda text: f"{text}NEW = 1\n") == ["5", "0"]


def test_kernels_run_where_no_folder_can_be_written(tmp_path):
    (tmp_path / "file").touch()  # unlike permissions, this stops root too
    assert python(KERNEL, YAHTZEE_CACHE_DIR=tmp_path / "file/cache").stdout.split() == ["5", "0"]


def zero_a_block(content):
    middle = len(content) // 2
    return content[:middle] + bytes(512) + content[middle + 512 :]


@pytest.mark.parametrize("damage", [lambda content: b"", zero_a_block])
def test_a_damaged_kernel_is_compiled_and_cached_again(tmp_path, damage):
    python(KERNEL, YAHTZEE_CACHE_DIR=tmp_path)
    for file in tmp_path.glob("kernels/*/*"):
        file.write_bytes(damage(file.read_bytes()))
    runs = [python(KERNEL, YAHTZEE_CACHE_DIR=tmp_path).stdout.split() for _ in "12"]
    assert runs == [["5", "0"], ["5", "1"]]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX resource limits")
def test_kernels_run_when_the_disk_fills_up(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    done = python(full + KERNEL, YAHTZEE_CACHE_DIR=tmp_path, PYTHONDONTWRITEBYTECODE=1)
    assert done.stdout.split() == ["5", "0"]
    assert not list(tmp_path.glob("kernels/*/*"))
