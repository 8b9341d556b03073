import json
import re
import runpy
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import CallbackList, EveryNTimesteps

from helpers import ROOT, TINY, python, random_moves, scalars
from yahtzee_agents import Charts, ChartsCallback, exploitability, make_vec_env, resume, train
from yahtzee_agents.evaluation import validation
from yahtzee_agents.training.progress import Pace, Progress
from yahtzee_env import InputError, resolve_rules
from yahtzee_env.solver import Solver

SETTINGS = TINY | {"rules": "tiny"}
REGRET = "agents/tiny/regret"


def steps(folder, tag=REGRET):
    return [step for step, _ in scalars(folder)[tag]]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train("quick", tmp_path_factory.mktemp("whole") / "run", SETTINGS)


@pytest.mark.slow
def test_any_loop_gets_the_trainers_own_curves_and_baselines(run):
    figures = Charts("mine", "tiny", games=20, total_steps=4096).record(run, 4096)
    last = json.loads((run / "result.json").read_text())["validations"][-1]
    assert figures == {key: last[key] for key in last.keys() - {"steps", "seconds", "cpu_seconds"}}
    assert scalars("mine") == {
        tag: points[-1:]
        for tag, points in scalars(run).items()
        if not tag.startswith(("train/", "rollout/", "time/"))
    }
    for name in ("random", "expert", "optimum"):
        line = Path("~baselines/tiny", name)
        assert scalars("mine" / line) == scalars(run / line) != {}


def test_baselines_keep_up_with_a_curve_whose_end_is_not_known():
    charts = Charts("runs/mine", "tiny", games=2)
    for step in range(0, 1000, 5):
        charts.log({"train/loss": np.float32(step)}, step)
    charts.record("optimal", 1000)
    assert scalars("runs/mine")[REGRET] == [(1000, 0)]
    assert scalars("runs/mine")["train/loss"][-1] == (995, 995)
    line = steps("runs/~baselines/tiny/greedy")
    assert (line[0], line) == (0, sorted(set(line)))
    assert 1000 <= line[-1] <= 1100
    assert len(list(Path("runs/~baselines/tiny/greedy").iterdir())) < 50


def test_each_rival_has_a_chart_of_its_own():
    for rival in ("random", "optimal"):
        Charts(f"runs/{rival}", "tiny", games=50, rival=rival).record("optimal", 1)
    assert scalars("runs/random")["agents/tiny-versus-random/win_rate"][0][1] > 0.9
    assert scalars("runs/optimal")["agents/tiny-versus-optimal/win_rate"] == [(1, 0.5)]


def test_the_first_chart_and_the_progress_line_show_wins_without_luck():
    figures = Charts("runs/mine", "tiny", games=200, rival="greedy").record("optimal", 1)
    raw, adjusted = figures["win_rate"], figures["adjusted_win_rate"]
    assert abs(raw - adjusted) > 1e-3
    drawn = scalars("runs/mine")
    assert drawn["agents/tiny-versus-greedy/win_rate"] == [(1, pytest.approx(adjusted))]
    assert drawn["validation/tiny-versus-greedy/win_rate"] == [(1, pytest.approx(raw))]
    assert f"wins {adjusted:.2%}" in Pace().read(Progress(1, 2, figures, {}, Path()))[0]


def test_win_regret_has_a_chart_whose_name_says_which_turns_it_covers():
    found = {}
    for turns, name in (None, "win_regret"), (2, "win_regret_last_2"), (0, None):
        charts = Charts(f"runs/{turns}", "tiny", games=200, rival="optimal", regret_turns=turns)
        figures = charts.record("greedy", 1)
        drawn = {tag: p for tag, p in scalars(f"runs/{turns}").items() if "regret" in tag}
        assert drawn == {
            f"{section}/tiny-versus-optimal/{name}": [(1, pytest.approx(figures[name]))]
            for section in ("agents", "validation")
            if name
        }
        found[turns] = figures.get(name)
    assert 0 < found[2] < found[None] == pytest.approx(0.5 - figures["adjusted_win_rate"], abs=0.04)


def test_exploitability_has_one_chart_whoever_the_rival_with_a_line_for_optimal():
    greedy, optimal = exploitability(["greedy", "optimal"], "tiny")["agents"]
    tag = "agents/tiny/exploitability"
    for rival in None, "random":
        charts = Charts(f"runs/{rival}", "tiny", games=2, rival=rival, exploitability=True)
        assert charts.record("greedy", 9)["exploitability"] == greedy["exploitability"]
        assert scalars(f"runs/{rival}")[tag] == [(9, pytest.approx(greedy["exploitability"]))]
    line = scalars("runs/~baselines/tiny/optimal")
    assert line == {tag: [(step, pytest.approx(optimal["exploitability"])) for step in range(10)]}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"exploitability": True}, "out of reach"),
        ({"exploitability": True, "rules": "tiny", "target": 40}, "no exploitability"),
        ({"regret_turns": 2}, "Give rival too"),
        ({"regret_turns": "all", "rival": "greedy"}, "too large"),
    ],
)
def test_charts_for_two_players_that_cannot_be_drawn_are_refused_at_once(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Charts("runs/mine", **arguments)
    assert not Path("runs").exists()


@pytest.mark.slow
def test_the_callback_charts_win_regret_and_exploitability():
    model = MaskablePPO("MlpPolicy", make_vec_env(4, "tiny"), n_steps=16, n_epochs=1)
    settings = {"rival": "greedy", "regret_turns": 3, "exploitability": True}
    model.learn(64, callback := ChartsCallback("mine", games=2, points=1, **settings))
    (graded,) = exploitability(model)["agents"]
    assert callback.figures["exploitability"] == graded["exploitability"]
    assert steps("mine", "agents/tiny-versus-greedy/win_regret_last_3") == [0, 64]


def test_the_histogram_holds_every_score():
    from yahtzee_agents.training.events import histogram

    held = histogram("x", np.array([204, 205, 209, 330], np.int16)).value[0].histo
    filled = {edge: n for edge, n in zip(held.bucket_limit, held.bucket, strict=True) if n}
    assert (filled, held.sum) == ({205: 1, 210: 2, 335: 1}, 948)


@pytest.mark.slow
def test_charts_need_no_torch():
    code = """import sys
from yahtzee_agents import Charts
Charts("mine", "tiny", games=2).record(lambda seen, masks: masks.argmax(axis=1), 1)
print("torch" in sys.modules)"""
    assert python(code).stdout == "False\n"
    assert steps("mine") == [1]


@pytest.mark.slow
def test_the_callback_charts_a_model_and_changes_nothing_that_it_learns():
    def learned(callback):
        env = make_vec_env(8, "tiny", regret=True)
        model = MaskablePPO("MlpPolicy", env, n_steps=16, n_epochs=1, seed=0)
        model.learn(512, callback).learn(256, callback, reset_num_timesteps=False)
        return model.policy.parameters_to_vector()

    callback = ChartsCallback("mine", games=20, points=2)
    np.testing.assert_equal(learned(callback), learned(None))
    assert steps("mine") == [0, 256, 512, 640, 768]
    drawn = scalars("mine")
    assert drawn[REGRET][-1][1] == pytest.approx(callback.figures["regret"])
    assert {"train/loss", "rollout/ep_rew_mean", "rollout/ep_regret_mean"} <= drawn.keys()
    with pytest.raises(InputError, match="another run's charts"):
        learned(callback)
    assert steps("mine") == [0, 256, 512, 640, 768]


def on_new_best(callback):
    """This parent does not even pass on the start of training."""
    env = make_vec_env(1, "tiny")
    return MaskableEvalCallback(env, callback, eval_freq=20, n_eval_episodes=1, verbose=0)


@pytest.mark.parametrize(
    ("parent", "expected"),
    [
        (lambda inner: EveryNTimesteps(80, inner), [0, 80, 160, 240]),
        (lambda inner: EveryNTimesteps(1, CallbackList([inner])), [0, 64, 128, 192, 256]),
        (lambda inner: CallbackList([inner]), [0, 128, 256]),
        (on_new_best, [160]),
    ],
)
def test_the_callback_charts_inside_another(parent, expected):
    model = MaskablePPO("MlpPolicy", make_vec_env(8, "tiny"), n_steps=16, n_epochs=1, seed=0)
    model.learn(256, parent(ChartsCallback("mine", games=2, points=4)))
    assert steps("mine") == expected


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_callback_charts_a_model_through_its_preprocessing():
    def centre(observations):
        return 2 * observations - 1

    env = gym.wrappers.TransformObservation(gym.make("YahtzeeTiny-v0"), centre, None)
    model = MaskablePPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0)
    model.learn(64, callback := ChartsCallback("mine", games=20, preprocess=centre))

    def by_hand(seen, masks):
        return model.predict(centre(seen), action_masks=masks, deterministic=True)[0]

    assert callback.figures == Charts("other", "tiny", games=20).record(by_hand, 0)


@pytest.mark.filterwarnings("ignore:An illegal action")
def test_the_callback_charts_an_unmasked_models_illegal_moves():
    model = DQN("MlpPolicy", gym.make("YahtzeeTiny-v0"), buffer_size=200, seed=0)
    model.learn(120, ChartsCallback("mine", games=20, points=3))
    assert steps("mine", "validation/tiny/illegal_move_rate") == [0, 40, 80, 120]


def test_the_sb3_batch_grades_each_move_and_game():
    env, solver = make_vec_env(5, "tiny", regret=True), Solver("tiny")
    observations, random, lost, games = env.reset(), np.random.default_rng(0), np.zeros(5), 0
    for _ in range(30):
        actions = random_moves(env.action_masks(), random)
        expected = solver.regret(observations, actions)
        observations, _, over, infos = env.step(actions)
        lost += expected
        assert [info["regret"] for info in infos] == expected.tolist()
        totals = [info["game_regret"] for info in infos if "game_regret" in info]
        assert totals == pytest.approx(lost[over].tolist())
        lost[over], games = 0, games + over.sum()
    assert games >= 15


def test_the_sb3_batch_keeps_starting_each_slot_at_its_position():
    env = make_vec_env(2, "tiny")
    cards = [{"ones": points, "twos": 0, "threes": 0, "straight": 0} for points in (1, 2)]
    each = [{"card": card, "repeat": True} for card in cards]
    for options in (each, {"positions": [{"card": card} for card in cards], "repeat": True}):
        env.set_options(options)
        env.reset()
        for _ in range(2):
            _, _, over, infos = env.step([11, 11])
            assert over.all()
            assert [info["card"]["ones"] for info in infos] == [1, 2]
    env.set_options([each[0], {"card": cards[1]}])
    with pytest.raises(ValueError, match="repeat must be the same"):
        env.reset()


def raising(error, at):
    def on_progress(progress):
        if progress.steps >= at:
            raise error

    return on_progress


@pytest.mark.slow
def test_a_run_stopped_from_on_progress_is_saved_and_ends_as_an_unbroken_one(run):
    folder = train("quick", "run", SETTINGS, raising(StopIteration, 1024))
    assert not (folder / "result.json").exists()
    with pytest.raises(LookupError):
        resume(folder, raising(LookupError, 2560))
    seen = []
    resume(folder, lambda progress: seen.append(progress.steps) or False)
    assert seen == [2560, 3072, 3584, 4096]
    for file in ("weights.safetensors", "weights.json"):
        assert (folder / file).read_bytes() == (run / file).read_bytes()
    assert scalars(folder)[REGRET] == scalars(run)[REGRET]


@pytest.mark.slow
def test_a_notebook_shows_one_bar_that_reaches_the_end(monkeypatch):
    from IPython.core.interactiveshell import InteractiveShell

    shell, shown = InteractiveShell.instance(), []
    try:
        monkeypatch.setattr(shell.display_pub, "publish", lambda **message: shown.append(message))
        train("quick", "terminal", SETTINGS, raising(StopIteration, 0))
        assert shown == []
        shell.kernel = object()
        train("quick", "a&b", SETTINGS)
    finally:
        InteractiveShell.clear_instance()
    assert [bool(one.get("update")) for one in shown] == [False] + [True] * (len(shown) - 1)
    last = shown[-1]["data"]["text/html"]
    assert re.match(r'<progress value="4096" max="4096">.*a&amp;b: .*regret [\d.]+</code>', last)


def run_example(name, monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(ROOT / "examples" / name))
    return capsys.readouterr().out


@pytest.mark.slow
def test_the_dqn_example_learns(monkeypatch, capsys):
    out = run_example("masked_dqn.py", monkeypatch, capsys, 20_000)
    assert float(re.search(r"dqn .*regret \S+ to (\S+)", out)[1]) < 8  # random's is over 25
    [folder] = Path("runs").glob("dqn-*")
    assert steps(folder) == steps(folder, "train/loss")


@pytest.mark.slow
def test_the_optuna_example_prunes(monkeypatch, capsys):
    out = run_example("tune_with_optuna.py", monkeypatch, capsys, 4, 10_240)
    pruned = int(re.match(r"(\d) of 4 trials were pruned", out)[1])
    assert len(list(Path("runs").glob("*/result.json"))) == 4 - pruned < 4


def test_small_regrets_get_a_chart_that_the_first_points_do_not_flatten():
    charts = Charts("runs/mine", "tiny", games=200, total_steps=3)
    regrets = [
        charts.record(agent, step)["regret"] for step, agent in enumerate(["random", "expert"])
    ]
    close_up = "agents/tiny/regret_under_2"
    assert regrets[0] > 2 > regrets[1]
    assert scalars("runs/mine")[close_up] == [(1, pytest.approx(regrets[1]))]
    lines = {one.name for one in Path("runs/~baselines/tiny").iterdir() if close_up in scalars(one)}
    assert {"expert", "optimum"} <= lines
    assert "random" not in lines


def test_the_baselines_are_played_once_for_each_game_and_target(monkeypatch, tmp_path):
    monkeypatch.setenv("YAHTZEE_CACHE_DIR", str(tmp_path / "cache"))
    in_a_new_process, tiny = validation.baseline_figures.__wrapped__, resolve_rules("tiny")
    played = [in_a_new_process(tiny, target) for target in (None, 45)]
    assert played[0]["greedy"]["regret"] > 1 > played[1]["greedy"]["regret"]
    monkeypatch.setattr(validation, "play_solitaire", None)
    assert [in_a_new_process(tiny, target) for target in (None, 45)] == played
