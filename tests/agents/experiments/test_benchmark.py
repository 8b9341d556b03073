import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from any_game import HUGE
from helpers import ROOT, refusal, yahtzee
from yahtzee_agents import Charts, benchmark, evaluate, exploitability, train
from yahtzee_agents.evaluation import validation as tracks
from yahtzee_agents.experiments import benchmarks
from yahtzee_agents.experiments.curve_files import read_curves
from yahtzee_agents.experiments.pictures import MOST_POINTS, across_seeds
from yahtzee_agents.experiments.results import format_metric
from yahtzee_agents.experiments.sources import run_curves
from yahtzee_agents.training.charts import Board
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_agents.training.run import create_run
from yahtzee_env.support.errors import InputError

SHIPPED = benchmarks.SHIPPED
OURS = """learner,kind,game,seed,steps,cpu_seconds,regret,final,margin
td,model-based,tiny,0,250000,9,0.5,no,
td,model-based,tiny,0,250000,9,0.012,yes,
ppo,model-free,tiny,0,250000,4,1,yes,
ppo,model-free,tiny,1,250000,6,3,yes,
ppo,model-free,mini,0,1500000,60,2,no,
"""
LEVELS = "".join(
    f"{name},heuristic,{game},,,,{regret},yes,0.25\n"
    for game in ("tiny", "mini")
    for name, regret in (("random", 30), ("greedy", 3), ("expert", 0.5))
)
SHORT = {"total_timesteps": 512, "n_envs": 32, "batch_size": 64, "validation_games": 2}


@pytest.fixture(autouse=True)
def _stand_in_for_our_curves(monkeypatch, tmp_path):
    (tmp_path / "ours.csv").write_text(OURS + LEVELS)
    monkeypatch.setattr(benchmarks, "SHIPPED", tmp_path / "ours.csv")


@pytest.fixture
def figures(monkeypatch):
    """The figures that would be saved."""
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.append(figure))
    return drawn


def write(name, rows="tiny,10,5\n"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f"game,steps,regret\n{rows}")
    return name


def learners(result):
    (game,) = result["games"]
    return {row["name"]: row for row in game["learners"] if row["kind"] != "heuristic"}


def test_each_games_table_lists_model_based_learners_separately(figures):
    status, out, _ = yahtzee("benchmark", "--markdown")
    assert status == 0
    assert (
        "| ppo | model-free | 2 | 250,000 | 5.0 | 2.00 ± 12.71 |\n"
        "| td | model-based | 1 | 250,000 | 9.0 | 0.012 |\n"
        "| expert | heuristic | - | - | - | 0.50 ± 0.25 |\n"
    ) in out
    assert "| ppo | model-free | 1 | 1,500,000 | 60 | 2.00 \\* |" in out.partition("mini, with")[2]


def test_each_game_has_panels_for_steps_and_time_with_the_heuristics_as_levels(figures):
    benchmark(plot="b.png")
    (figure,) = figures
    assert [(a.get_title("left"), a.get_xlabel(), a.get_yscale()) for a in figure.axes] == [
        (game, axis, "log") for game in ("tiny", "mini") for axis in ("Steps", "CPU seconds")
    ]
    assert [text.get_text() for text in figure.legends[0].texts] == ["ppo", "td (model-based)"]
    td, ppo, *levels = figure.axes[1].lines
    assert (td.get_xydata().tolist(), td.get_linestyle()) == ([[9, 0.5]], "--")
    assert ppo.get_xydata().tolist() == [[5, 2]]
    assert [level.get_ydata()[0] for level in levels] == [30, 3, 0.5]


@pytest.mark.slow
def test_a_folder_of_charts_is_one_learner_beside_ours():
    finals = []
    for seed, agent in enumerate(("greedy", "expert")):
        charts = Charts(f"runs/$mine^$/{seed}", "tiny", games=2)
        charts.record(agent, 300_000)
        finals.append(charts.finish(agent, 300_000)["regret"])
    status, out, _ = yahtzee("benchmark", "runs/$mine^$", "--kind", "Model based", "--csv", "a.csv")
    assert (status, "mini" in out) == (0, False)
    ranked, apart = out.split("Over the budget")
    assert ("$mine^$" in ranked, "$mine^$" in apart, "ppo" in apart) == (False, True, False)
    assert Path("benchmark.png").read_bytes().startswith(b"\x89PNG")
    rows = learners(benchmark("a.csv", alone=True))
    assert list(rows) == ["ppo", "td", "$mine^$"]
    mine = rows["$mine^$"]
    assert (mine["runs"], mine["kind"], mine["final"]) == (2, "model-based", True)
    assert mine["regret"] == pytest.approx(sum(finals) / 2, rel=1e-5)


def test_a_learner_with_its_own_model_of_the_dice_is_a_kind_apart():
    rows = learners(benchmark(write("x.csv", "tiny,10,0.001\n"), kind="Learned model"))
    assert [row["kind"] for row in rows.values()] == ["model-free", "learned-model", "model-based"]


@pytest.mark.slow
def test_charts_for_a_target_are_a_track_apart_from_the_same_game_for_points():
    for target in (None, 45):
        charts = Charts("mine", "tiny", games=2, target=target, resume=True)
        charts.record("greedy", 10)
        charts.finish("greedy", 10)
    result = benchmark("mine", alone=True)
    points, track = result["games"]
    assert (points["track"], track["track"], track["target"]) == ("tiny", "tiny to 45", 45)
    graded = evaluate("greedy", 5000, seed=314159, rules="tiny", target=45)["agents"][0]
    assert track["learners"][0]["regret"] == pytest.approx(graded["regret"], rel=1e-5)
    assert points["learners"][0]["regret"] > 1 > graded["regret"]


@pytest.mark.slow
def test_charts_of_self_play_are_ranked_by_exploitability(figures):
    charts = Charts("mine", "tiny", games=2, rival="greedy", exploitability=True)
    for step, agent in enumerate(("greedy", "expert"), 1):
        charts.record(agent, step)
    assert charts.finish("optimal", 2) == {"exploitability": pytest.approx(0.00651, abs=1e-5)}
    benchmark("mine", "b.png", "all.csv")
    assert figures[0].axes[0].get_ylabel() == "Exploitability"
    assert figures[0].axes[0].lines[0].get_ydata() == pytest.approx([0.1012, 0.01436], abs=1e-5)
    row = learners(benchmark("all.csv"))["mine"]
    assert (row["final"], row["exploitability"]) == (True, pytest.approx(0.00651, abs=1e-5))


@pytest.mark.slow
def test_a_run_of_self_play_is_graded_at_the_weights_that_it_kept(monkeypatch):
    create_run(load_recipe("versus", {"rules": "tiny"}), "by the protocol")
    with pytest.warns(UserWarning, match="it is not finished"):  # and for no other reason
        run_curves([Path("by the protocol")], print, trust_code=False)

    rules = {"dice": 2, "faces": 3, "rolls": 2, "boxes": {"ones": {"face": 1}, "any": {}}}
    settings = {"rules": rules, "net_arch": [8], "keep_checkpoints": 2, "validations": 1}
    base = train("tiny", "base", SHORT | {"rules": rules, "validations": 1})
    train("versus", "run", SHORT | settings | {"start_from": base})
    recipe = load_recipe("run/recipe.yaml")
    starts = [(recipe.rules, recipe.start_from)]
    monkeypatch.setattr("yahtzee_agents.experiments.sources._SELF_PLAY_STARTS", starts)
    benchmark("run", csv="all.csv", alone=True)
    curve = read_curves(Path("all.csv"))[0]
    assert curve.track == tracks.Track(recipe.rules, self_play=True)
    assert [point["steps"] for point in curve.points] == [256, 512]
    kept = exploitability("run/checkpoints/256", rules=rules)["agents"][0]["exploitability"]
    assert curve.points[0]["exploitability"] == pytest.approx(kept, rel=1e-5)


@pytest.mark.parametrize(
    ("typed", "track"),
    [
        ("Mini TO 120 ", "mini to 120"),
        ("tiny  in self play", "tiny in self-play"),
        ("base=tiny, rolls=3 to 30", "base=tiny, rolls=3 to 30"),
    ],
)
def test_a_track_is_read_as_people_type_it(typed, track):
    assert str(read_curves(Path(write("x.csv", f'"{typed}",1,0.5\n')))[0].track) == track


def test_exploitability_in_a_game_played_alone_is_refused_with_the_cure():
    Path("x.csv").write_text("steps,exploitability\n10,0.2\n")
    assert "'tiny in self-play'" in refusal("benchmark", "x.csv", "--rules", "tiny")
    assert learners(benchmark("x.csv", rules="tiny in self-play"))["x"]["exploitability"] == 0.2


def test_sources_are_told_apart_unless_they_are_given_one_name():
    files = [write("a/x.csv"), write("b/x.csv", "tiny,10,7\n"), write("ppo.csv")]
    names = [str(Path(file)) for file in files[:2]]
    assert learners(benchmark(files)).keys() == {*names, "ppo (yours)", "ppo", "td"}
    (row,) = learners(benchmark([*files[:2], files[0]], name="q", alone=True)).values()
    assert (row["name"], row["kind"], row["runs"], row["regret"]) == ("q", None, 2, 6)


def test_tensorboards_download_is_read_with_the_options_that_its_refusal_names(figures):
    Path("tb.csv").write_text("Wall time,Step,Value\r\n1.7e9,125000,2.5\r\n1.8e9,250000,0.75\r\n")
    message = refusal("benchmark", "tb.csv")
    assert all(words in message for words in ("'Value'", "--rules", "--column regret="))
    Charts("charted", "tiny", games=2).record("optimal", 9)
    options = "--rules", "tiny", "--column", "Regret=value", "--json"
    rows = learners(json.loads(yahtzee("benchmark", "tb.csv", "charted", *options).out))
    assert (rows["tb"]["steps"], rows["tb"]["regret"]) == (250_000, 0.75)
    assert (rows["tb"]["cpu_seconds"], rows["charted"]["regret"]) == (None, 0)


@pytest.mark.slow
def test_sb3s_logs_give_a_line_of_scores_beside_ours(monkeypatch, figures):
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.logger import configure

    monkeypatch.setattr(benchmarks, "SHIPPED", SHIPPED)
    env = make_vec_env("YahtzeeTiny-v0", 2, seed=0, monitor_dir=".")
    model = MaskablePPO("MlpPolicy", env, n_steps=32, n_epochs=1, seed=0)
    model.set_logger(configure(".", ["csv"]))
    games = model.learn(128).ep_info_buffer
    env.close(), model.logger.close()
    mean = pytest.approx(np.mean([game["r"] for game in games]))

    assert "--column score=rollout/ep_rew_mean" in refusal("benchmark", "progress.csv")
    result = benchmark(
        "progress.csv", "b.png", rules="tiny", columns={"score": "rollout/ep_rew_mean"}
    )
    rows = learners(result)
    assert (rows["progress"]["steps"], rows["progress"]["score"]) == (128, mean)
    assert (result["games"][0]["measure"], rows["ppo"]["score"] > 35) == ("score", True)
    assert [64, 128] in [list(line.get_xdata()) for line in figures[0].axes[0].lines]

    message = refusal("benchmark", "0.monitor.csv", "--rules", "tiny")
    exec(message[message.index("from stable_baselines3") :], {})
    row = learners(benchmark("scores.csv", rules="tiny"))["scores"]
    assert (row["steps"], row["score"]) == (sum(game["l"] for game in games), mean)


def test_a_seed_that_ended_early_is_pointed_out():
    with pytest.warns(UserWarning, match="end at steps from 10 to 90"):
        benchmark([write("a.csv"), write("b.csv", "tiny,90,1\n")], name="q")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "start"), [("b.PDF", b"%PDF"), ("b.svg", b"<?xml")])
def test_a_perfect_learner_with_no_times_is_plotted_for_print(name, start, recwarn):
    benchmark(write("x.csv", "tiny,0,0\ntiny,9,0\n"), name, alone=True)
    assert Path(name).read_bytes().startswith(start)
    assert [str(note.message) for note in recwarn if note.category is UserWarning] == []


@pytest.mark.slow
def test_a_game_too_large_to_solve_is_measured_by_score(monkeypatch, figures):
    monkeypatch.setattr(tracks, "FINAL_GAMES", 2)
    monkeypatch.setattr(Board, "draw_baselines", lambda *_: None)
    score = Charts("mine", HUGE, games=2).record("random", 1)["score"]
    result = benchmark("mine", "b.png")
    (game,) = result["games"]
    assert (game["measure"], game["budget"]) == ("score", None)
    assert learners(result)["mine"]["score"] == score
    assert game["learners"][-1]["name"] == "random"
    assert figures[0].axes[0].get_ylabel() == "Score"


@pytest.mark.slow
def test_run_folders_are_grouped_by_recipe_and_graded_once_on_the_final_dice():
    runs = {"a0": {}, "a1": {"seed": 1}, "b": {"gamma": 0.5}}
    for name, settings in runs.items():
        train("tiny", f"runs/{name}", SHORT | {"validations": 2} | settings)
    shutil.copytree("runs/a0", "runs/copy")
    shutil.copytree(ROOT / "tests/released/games/stopped-run", "runs/stopped")
    with pytest.warns(UserWarning, match="stopped is left out: it is not finished"):
        rows = learners(benchmark("runs", alone=True))
    assert {name: row["runs"] for name, row in rows.items()} == {"a0": 2, "b": 1}
    assert rows["b"]["regret"] == evaluate("runs/b", 5000, seed=314159)["agents"][0]["regret"]
    end = json.loads(Path("runs/b/result.json").read_text())["validations"][-1]
    assert (rows["b"]["steps"], rows["b"]["cpu_seconds"]) == (512, end["cpu_seconds"])

    told = []
    assert learners(benchmark("runs/b", tell=told.append))["ppo (yours)"]["kind"] == "model-free"
    assert told == []
    shutil.copy("runs/a1/weights.safetensors", "runs/b")
    shutil.copy("runs/a1/weights.json", "runs/b")
    assert learners(benchmark("runs/b", alone=True))["ppo"]["regret"] != rows["b"]["regret"]


def test_a_run_that_lacks_its_record_is_in_the_benchmark():
    shutil.copytree(ROOT / "tests/released/learners/sweep/td", "runs")
    Path("runs/seed-3/run.json").unlink()
    assert list(learners(benchmark("runs", alone=True))) == ["td"]


@pytest.mark.parametrize(
    ("game", "column", "most", "cause"),
    [
        ("mini to 120", "regret", 1, "it is a chance"),
        ("tiny in self-play", "exploitability", 0.5, "a share of the win"),
        ("tiny", "score", 53, "no game of tiny scores more"),
        ("tiny", "regret", 53, "no game of tiny scores more"),
    ],
)
def test_an_impossible_figure_is_refused_with_its_line(game, column, most, cause):
    Path("x.csv").write_text(f"game,steps,{column}\n{game},1,{most}\n{game},2,{most + 0.01}\n")
    with pytest.raises(InputError, match=f"line 3: {column} must be from 0 to {most}, .*{cause}"):
        benchmark("x.csv")


def test_a_glob_of_runs_may_match_the_level_lines(figures):
    Charts("runs/mine", "tiny", games=2).record("random", 10)
    assert list(learners(benchmark(sorted(Path("runs").iterdir()), alone=True))) == ["mine"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "no file or folder called nowhere"),
        (["empty"], "holds no curve"),
        (["--alone"], "curves of your own"),
        (["--plot", "b.gif"], ".png, .svg, .pdf"),
        (["x.csv", "--csv", "./x.csv"], "is an input of this command"),
        (["x.csv", "--csv", "empty"], "cannot be written"),
        (["x.csv", "--kind", "heuristic"], "Unknown kind"),
        (["x.csv", "--column", "regret"], "NAME=HEADER"),
        (["x.csv", "--column", "seed=a", "--column", "seed=b"], "once for each name"),
        (["x.csv", "--column", "regrets=x"], "Did you mean 'regret'"),
        (["x.csv", "--column", "steps=frames"], "no column called 'frames'"),
        (["--rules", "tiny"], "are for CSV files"),
        (["ours.csv", "--name", "q"], "model-based and model-free"),
        ([ROOT / "tests/released/stopped-versus-run"], "played alone"),
    ],
)
@pytest.mark.filterwarnings("default")
def test_bad_arguments_are_refused_before_anything_is_written(arguments, message):
    Path("empty").mkdir()
    write("x.csv")
    assert message in refusal("benchmark", *arguments)
    assert sorted(path.name for path in Path().iterdir()) == ["empty", "ours.csv", "x.csv"]


def test_the_shipped_levels_are_what_the_heuristics_score_on_the_final_dice():
    shipped = {
        curve.learner: curve.final["regret"]
        for curve in read_curves(SHIPPED)
        if curve.kind == "heuristic" and str(curve.track) == "tiny"
    }
    graded = evaluate(["random", "greedy", "expert"], 5000, seed=314159, rules="tiny")["agents"]
    assert shipped == pytest.approx({one["name"]: one["regret"] for one in graded}, rel=1e-3)


def test_a_run_that_began_from_trained_weights_is_left_out():
    settings = {"rules": "tiny", "start_from": "td", "total_timesteps": 4096, "validations": 1}
    folder = train("td", "warm", settings | {"validation_games": 4})
    with pytest.warns(UserWarning, match="began from trained weights"):
        assert run_curves([folder], print, trust_code=False) == []


def test_seeds_that_share_no_steps_are_interpolated_at_a_bounded_number_of_points():
    seeds = [[{"steps": s, "regret": 2 * s} for s in range(i, 3000, 3)] for i in range(3)]
    points = across_seeds(seeds, "steps", "regret")
    assert (len(points), points[0][0], points[-1][0]) == (MOST_POINTS, 2, 2997)
    assert all(regret.value == pytest.approx(2 * steps) for steps, regret in points)


def test_a_figure_below_zero_is_printed():
    assert format_metric({"win_rate": -0.003, "win_rate_ci95": None}, "win_rate", 100) == "-0.30"
