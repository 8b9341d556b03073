import errno
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from helpers import random_moves
from yahtzee_env import Model
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import preset
from yahtzee_env.solver import RecordRegret, RecordRegretVector, Solver, cache, targets
from yahtzee_env.solver.targets import chances_memory, solve_chances

ID = "YahtzeeTarget-v0"
ALMOST_DONE = {"ones": 3, "twos": 6, "threes": 9, "straight": 10}  # 38, with the bonus


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """A solver in a process that holds no table yet, and the names of the cached ones."""

    def fresh(rules, target):
        monkeypatch.setattr(targets, "_held", {})
        optimum = Solver(rules, target).optimum
        return optimum, sorted(path.name.split("-")[1] for path in tmp_path.glob("tables/target*"))

    Solver("tiny", 1)  # compiled, and kept in the usual cache
    monkeypatch.setenv("YAHTZEE_CACHE_DIR", str(tmp_path))
    return fresh


def test_the_value_of_a_last_box_is_the_chance_of_filling_it():
    yahtzee = 1 / 9 + (2 / 3) * (1 / 3) + (2 / 9) * (1 / 9)  # at once, from a pair, from none
    values = [Solver("tiny", t).card_value({"card": ALMOST_DONE}) for t in (38, 39, 53, 54)]
    assert values == pytest.approx([1, yahtzee, yahtzee, 0])


def test_playing_for_a_target_is_never_worse_than_playing_for_points():
    chances = [Solver("mini", target).optimum for target in range(150)]
    assert (chances[0], chances[144] > 0, chances[145]) == (1, True, 0)
    assert chances == sorted(chances, reverse=True)
    assert Solver("mini").optimum < sum(chances[1:]) < 1.05 * Solver("mini").optimum


def test_one_cached_table_serves_all_lower_targets(fresh, capsys):
    low, tables = fresh("mini", 90)
    assert (tables, capsys.readouterr().err.count("Building")) == (["100"], 1)
    assert (fresh("mini", 100)[1], fresh("mini", 7)[1]) == (["100"], ["100"])
    assert capsys.readouterr().err == ""
    assert fresh("mini", 101)[1] == ["150"]
    assert fresh("mini", 90) == (low, ["150"])
    assert fresh("mini", 100_000) == (0, ["150"])
    assert fresh("tiny", 20)[1] == ["150", "50"]


def test_threads_with_different_targets_each_get_a_table_that_is_long_enough(monkeypatch):
    rules, wanted = preset("mini"), [30, 120]
    tables = {target: solve_chances(rulebook_of(rules), target) for target in wanted}
    expected = [Solver(rules, target).optimum for target in wanted]

    # The pauses invite the short table to replace the long one, just after that is stored.
    class Pausing(dict):
        def __setitem__(self, key, table):
            super().__setitem__(key, table)
            time.sleep(0.1)

    def load(rules, target):
        time.sleep(0.05 if target == 30 else 0)
        return tables[target]

    monkeypatch.setattr(targets, "_held", Pausing())
    monkeypatch.setattr(targets, "_load", load)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda target: Solver(rules, target).optimum, wanted)) == expected


def test_an_unreachable_target_needs_no_larger_table(monkeypatch):
    rules, short = preset("mini"), solve_chances(rulebook_of(preset("mini")), 30)
    seen = gym.make(ID, rules=rules, target=30).reset(seed=0)[0]
    expected = Solver(rules, 30).value(seen)
    monkeypatch.setattr(targets, "_held", {rules: short})
    monkeypatch.setattr(targets, "_load", None)
    solver, hopeless = Solver(rules, 240), [*seen[:-1], 8 * seen[-1]]
    assert (solver.optimum, *solver.value([hopeless, seen])) == (0, 0, expected)


def test_a_table_that_cannot_be_saved_deletes_no_cached_one(fresh, monkeypatch, capsys):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    fresh("tiny", 50)
    monkeypatch.setattr(cache, "write_cached", full_disk)
    assert fresh("tiny", 53)[1] == ["50"]
    assert "cannot be kept" in capsys.readouterr().err


def test_an_empty_table_is_cached_too(fresh, capsys):
    rules = {"dice": 1, "faces": 2, "boxes": {"gift": {"pays": 10}}}
    assert [fresh(rules, target)[0] for target in (10, 11)] == [1, 0]
    assert capsys.readouterr().err.count("Building") == 1


def test_a_damaged_table_is_built_again(fresh, tmp_path):
    sound = fresh("tiny", 40)
    (file,) = tmp_path.glob("tables/target*")
    file.write_bytes(file.read_bytes()[:-4])
    assert fresh("tiny", 40) == sound


def test_a_target_whose_table_is_too_large_is_refused_at_once(fresh, monkeypatch):
    monkeypatch.setenv("YAHTZEE_SOLVER_MB", "200")
    with pytest.raises(ValueError, match=r"too large to solve for that target.*SOLVER_MB=3\d\d"):
        fresh("official", 300)


def test_every_target_under_official_fits_the_default_limit():
    assert chances_memory(rulebook_of(preset("official")), 1575) < targets.TARGET_MEGABYTES * 1e6


def test_a_solve_reports_progress_and_is_the_same_on_any_number_of_threads():
    book, shares = rulebook_of(preset("mini")), []
    alone = solve_chances(book, 150, 1, shares.append)
    assert (shares == sorted(shares), len(shares) > 5, shares[-1]) == (True, True, 1)
    assert np.array_equal(alone.entries, solve_chances(book, 150, 3).entries)


def test_observations_that_the_table_cannot_answer_are_refused():
    solver = Solver("tiny", 40)
    with pytest.raises(ValueError, match="YahtzeeTarget-v0's observation"):
        solver.value(gym.make("YahtzeeTiny-v0").reset()[0])
    higher = gym.make(ID, rules="tiny", target=45)
    for card in {}, {"threes": 9}:  # the second needs under 40, but is no game for 40
        with pytest.raises(ValueError, match="target is higher than this solver's"):
            solver.value(higher.reset(options={"card": card})[0])
    seen = gym.make(ID, rules="tiny", target=30).reset(seed=0)[0]
    assert solver.value(seen) == Solver("tiny", 30).value(seen.astype(np.float16))
    for last in np.nan, -1, np.inf:
        with pytest.raises(ValueError, match="points still needed"):
            solver.value([*seen[:-1], last])
    with pytest.raises(ValueError, match="no score"):
        solver.card_value(Model("tiny").cards(seen))
    assert solver.card_value(seen) == Solver("tiny", 30).optimum


def test_the_regret_wrappers_grade_in_chances():
    solver, random = Solver("tiny", 35), np.random.default_rng(0)
    envs = RecordRegretVector(gym.make_vec(ID, 4000, rules="tiny", target=35))
    (seen, info), totals = envs.reset(seed=0), np.full(4000, np.nan)
    while np.isnan(totals).any():
        best = solver.move_values(seen).argmax(axis=1)
        actions = np.where(
            random.random(4000) < 0.2, random_moves(info["action_mask"], random), best
        )
        expected = solver.regret(seen, actions)
        seen, rewards, over, _, info = envs.step(actions)
        np.testing.assert_equal(info["regret"], expected)
        if (first := over & np.isnan(totals)).any():
            totals[first] = (rewards + info["game_regret"])[first]
    assert totals.mean() == pytest.approx(solver.optimum, abs=4 * totals.std() / 4000**0.5)

    env = RecordRegret(gym.make(ID, rules="tiny", target=39))
    env.reset(options={"card": ALMOST_DONE, "dice": [1, 1, 2]})
    assert env.step(11)[4]["game_regret"] == pytest.approx(1 / 3)


def test_a_batch_of_mixed_targets_is_refused():
    makers = [partial(gym.make, ID, rules="tiny", target=target) for target in (30, 40)]
    with pytest.raises(ValueError, match="same rules and target"):
        RecordRegretVector(gym.vector.SyncVectorEnv(makers))
