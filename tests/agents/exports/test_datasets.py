import json
import os
import signal
import sys
import tracemalloc
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest

from helpers import files_limited_to, python, refusal, yahtzee
from yahtzee_agents import evaluate, load_agent, write_dataset
from yahtzee_agents.evaluation import recordings as recording
from yahtzee_agents.evaluation.evaluate import deal_batches
from yahtzee_env import Rules, decode_observation
from yahtzee_env.game.rng import Purpose
from yahtzee_env.game.rules import resolve_rules
from yahtzee_env.solver import Solver
from yahtzee_env.support.errors import InputError

HOUSE = "dice: 2\nfaces: 3\nrolls: 1\nin_order: true\nboxes: {z/é: {}, a: {alike: [2]}}\n"


@pytest.fixture(autouse=True)
def _minaris_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.setattr(recording, "RECORDING_BATCH", 16)


def arrays(agent="greedy", name="games.npz", **settings):
    written = write_dataset(agent, name, **{"games": 40, "rules": "tiny"} | settings)
    with np.load(written["path"], allow_pickle=False) as data:
        return dict(data)


def files():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


def test_an_archive_holds_the_agents_moves_with_masks_and_exact_values():
    status, out, _ = yahtzee(
        "dataset", "greedy", "--rules=tiny", "--games=40", "--out=a/b.npz", "--json"
    )
    data, told = np.load("a/b.npz"), json.loads(out)
    seen, masks = data["observations"], data["action_mask"]
    assert (status, files(), str(data["rules"])) == (0, ["a/b.npz"], "tiny")
    assert (data["move_values"] == Solver("tiny").move_values(seen)).all()
    assert (np.isfinite(data["move_values"]) == masks).all()
    assert (data["actions"] == load_agent("greedy", "tiny").act(seen, masks > 0)).all()
    assert (data["terminations"].sum(), len(seen)) == (40, told["moves"])
    assert data["rewards"].sum() / 40 == pytest.approx(told["mean"])
    assert not data["random_move"].any()


def test_rewards_and_next_rows_agree_with_the_values():
    data = arrays("random", games=100)
    values, ends = data["move_values"], data["terminations"]
    chosen = values[np.arange(len(values)), data["actions"]]
    luck = data["rewards"] + np.roll(values.max(axis=1), -1) * ~ends - chosen
    assert luck[ends] == pytest.approx(0, abs=1e-4)
    assert abs(luck.mean()) < 4 * luck.std() / np.sqrt(len(luck)) < 0.7


def test_a_share_of_moves_is_random_and_legal():
    data = arrays("optimal", games=np.uint8(200), random_moves=np.float32(0.25))
    regret, at_random = (
        Solver("tiny").regret(data["observations"], data["actions"]),
        data["random_move"],
    )
    assert at_random.mean() == pytest.approx(0.25, abs=0.04)
    assert regret[~at_random].max() < 1e-3
    assert 1 < regret[at_random].mean() < np.inf


def test_more_games_begin_with_the_same_ones_and_another_seed_does_not():
    few, many, other = (
        arrays(name=f"{games}-{seed}.npz", games=games, seed=seed, random_moves=0.3)["observations"]
        for games, seed in ((20, 0), (40, 0), (20, 1))
    )
    assert (few == many[: len(few)]).all()
    assert (few[:50] != other[:50]).any()


def test_no_other_purpose_gets_a_data_sets_dice():
    data = arrays(games=20)
    firsts = data["observations"][np.roll(data["terminations"], 1)]
    for purpose in Purpose:
        ((_, games),) = deal_batches(20, resolve_rules("tiny"), 0, purpose)
        assert (games.observe()[0] == firsts).all() == (purpose is Purpose.DATASET)


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["tiny", "house.yaml"])
def test_minari_opens_the_same_games_and_recovers_their_environment(rules):
    Path("house.yaml").write_text(HOUSE, encoding="utf-8")
    data, game = arrays(rules=rules, games=20, random_moves=0.2), resolve_rules(rules)
    out = yahtzee("dataset", "greedy", "--rules", rules, "--games=20", "--random-moves=0.2").out
    Path("house.yaml").unlink()
    (name,) = minari.list_local_datasets()
    assert f'minari.load_dataset("{name}")' in out
    dataset = minari.load_dataset(name)
    episodes, env = list(dataset), dataset.recover_environment()
    assert (len(episodes), dataset.total_steps) == (20, len(data["actions"]))
    assert (env.unwrapped.rules, env.observation_space) == (game, dataset.observation_space)
    for key in ("actions", "rewards", "terminations"):
        assert (np.concatenate([getattr(one, key) for one in episodes]) == data[key]).all()
    for key in ("action_mask", "move_values", "random_move"):
        assert (np.concatenate([one.infos[key][:-1] for one in episodes]) == data[key]).all()
    assert (np.vstack([one.observations[:-1] for one in episodes]) == data["observations"]).all()
    assert {decode_observation(one.observations[-1], game).open_boxes for one in episodes} == {()}


def test_minaris_normalised_score_is_0_for_random_play_and_1_for_the_optimum():
    write_dataset("greedy", "games-v0", 2, rules="tiny")
    random = evaluate("random", 5000, rules="tiny")["agents"][0]["mean"]
    scores = np.array([random, Solver("tiny").optimum])
    low, high = minari.get_normalized_score(minari.load_dataset("games-v0"), scores)
    assert (low, high) == (pytest.approx(0, abs=0.02), pytest.approx(1))


def test_a_game_that_leaves_no_choice_has_no_reference_scores():
    Path("house.yaml").write_text(HOUSE, encoding="utf-8")
    write_dataset("greedy", "games-v0", 2, rules="house.yaml")
    assert "ref_min_score" not in minari.load_dataset("games-v0").storage.metadata


def test_a_game_too_large_to_solve_has_no_values():
    rules = Rules(
        dice=6,
        boxes={f"box{i}": {"face": i % 6 + 1} for i in range(20)},
        max_yahtzee_bonuses=0,
        upper_target=200,
    )
    with pytest.warns(UserWarning, match="no move_values"):
        data = arrays("random", rules=rules, games=2)
    with pytest.warns(UserWarning, match="no move_values"):
        write_dataset("random", "games-v0", 2, rules=rules)
    assert "move_values" not in data
    assert "ref_max_score" not in minari.load_dataset("games-v0").storage.metadata
    assert (
        data["observations"][0]
        in gym.make("Yahtzee-v0", rules=str(data["rules"])).observation_space
    )


@pytest.mark.slow
@pytest.mark.parametrize(("name", "games"), [("{}.npz", 160), ("set{}-v0", 32)])
def test_memory_does_not_grow_with_the_games(name, games):
    peaks = []
    for count in (1, games, 4 * games):  # the first loads what the others need
        tracemalloc.start()
        write_dataset("random", name.format(count), count, rules="tiny")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["games.npz", "games-v0"])
def test_nothing_is_overwritten_and_a_stop_leaves_nothing(name):
    def stop(done, total):
        raise KeyboardInterrupt

    def another_takes_the_name(done, total):
        write_dataset("greedy", name, 1, rules="tiny")
        theirs.update({path: Path(path).read_bytes() for path in files() if "partial" not in path})

    theirs = {}
    with pytest.raises(KeyboardInterrupt):
        write_dataset("random", name, 20, rules="tiny", on_progress=stop)
    assert files() == []
    with pytest.raises(InputError, match="exists already"):
        write_dataset("random", name, 2, rules="tiny", on_progress=another_takes_the_name)
    assert "exists already" in refusal("dataset", "random", "--rules=tiny", "--out", name)
    assert {path: Path(path).read_bytes() for path in files()} == theirs


@pytest.mark.slow
@pytest.mark.parametrize("name", ["games.npz", "games-v0"])
def test_a_full_disk_is_reported_and_leaves_nothing(name):
    write_dataset("random", f"first-{name}", 1, rules="tiny")  # fills the caches
    before = files()
    with files_limited_to(100_000):
        message = refusal("dataset", "random", "--rules=tiny", "--out", name)
    assert f"{name}: File too large. Free some space" in message
    assert files() == before


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize(
    ("name", "sent", "status"),
    [("games.npz", "SIGTERM", -2), ("games-v0", "SIGHUP", -2), ("games.npz", "SIGINT", 130)],
)
def test_a_signal_that_ends_the_process_leaves_nothing(name, sent, status):
    Path("killer.py").write_text(f"import signal\nsignal.raise_signal(signal.{sent})")
    code = f"""
import signal, sys
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.argv, sys.dont_write_bytecode = ["yahtzee"], True
from yahtzee_agents import write_dataset
write_dataset("random", {name!r}, 2, rules="tiny", on_progress=lambda *_: __import__("killer"))"""
    assert python(code, check=False).returncode == status
    assert files() == ["killer.py"]


def test_a_programs_own_handler_of_sigterm_is_left_in_charge():
    def terminate(done, total):
        signal.raise_signal(signal.SIGTERM)

    write_dataset("random", "first.npz", 2, rules="tiny")
    received = []
    before = signal.signal(signal.SIGTERM, lambda number, frame: received.append(number))
    try:
        write_dataset("random", "second.npz", 2, rules="tiny", on_progress=terminate)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (before, received) == (signal.SIG_DFL, [signal.SIGTERM])
    assert sorted(files()) == ["first.npz", "second.npz"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--games=0", "games must be"),
        ("--seed=-1", "seed must be"),
        ("--random-moves=1.5", "from 0 to 1"),
        ("--random-moves=nan", "from 0 to 1"),
        ("--out=games.csv", "nor a Minari id"),
        ("--out=../games-v0", "nor a Minari id"),
        ("--out=data/games-v0", "called data"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(option, message):
    assert message in refusal("dataset", "random", "--rules=tiny", option)
    assert files() == []


def test_without_minari_the_extra_is_named_and_archives_still_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    assert 'pip install ".[minari]"' in refusal("dataset", "random")
    assert arrays(games=1)["terminations"].sum() == 1


def test_minaris_folder_may_be_given_as_a_relative_path(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", "here")
    write_dataset("greedy", "own/games-v0", games=2, rules="tiny")
    assert minari.load_dataset("own/games-v0").total_episodes == 2
