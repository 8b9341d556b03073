"""What a release stored keeps opening. test_manual_names.py checks what its manual offered."""

import json
import pkgutil
import shutil
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec
from safetensors.numpy import load_file

from helpers import ROOT, scalars, yahtzee
from yahtzee_agents import Charts, benchmark, duel, evaluate, load_model, resume, sweep
from yahtzee_agents.experiments.curve_files import read_curves
from yahtzee_agents.experiments.plan import plan_runs
from yahtzee_agents.play.match import Match, read_game
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_env.solver import Solver

RELEASED = ROOT / "tests/released"
LEARNERS = RELEASED / "learners"
SCORES = json.loads((LEARNERS / "scores.json").read_text())
TRACKS = RELEASED / "tracks"
TRACK_SCORES = json.loads((TRACKS / "scores.json").read_text())


@pytest.mark.parametrize(
    "path",
    [
        "yahtzee_env.env:YahtzeeEnv",
        "yahtzee_env.vector:YahtzeeVectorEnv",
        "yahtzee_env.target:TargetEnv",
        "yahtzee_env.target:TargetVectorEnv",
        "yahtzee_env.self_play:SelfPlayVectorEnv",
        "yahtzee_env.text_env:TextEnv",
        "yahtzee_env.solver.wrappers:RecordRegret",
        "yahtzee_env.wrappers:FixedInfo",
        "yahtzee_env.wrappers:MaskInObservation",
        "yahtzee_agents.versus:VersusEnv",
        "yahtzee_agents.versus:VersusVectorEnv",
        "yahtzee_agents.ppo.policy:YahtzeePolicy",
    ],
)
def test_a_class_that_stored_specs_and_zips_name_still_imports(path):
    assert isinstance(pkgutil.resolve_name(path), type)


def test_a_released_recipe_means_what_it_did():
    written = load_recipe(RELEASED / "recipe.yaml", {"threads": 1})  # which change no weights
    assert written == load_recipe(RELEASED / "run/recipe.yaml")


def test_released_weights_play_as_they_did():
    recorded = json.loads((RELEASED / "scores.json").read_text())
    assert evaluate(RELEASED / "run", 200)["agents"][0]["mean"] == pytest.approx(
        recorded["run"], abs=0.5
    )
    versus = duel([RELEASED / "stopped-versus-run", "greedy"], 200)["agents"][0]["mean"]
    assert versus == pytest.approx(recorded["stopped-versus-run"], abs=0.5)
    assert load_model(RELEASED / "run").n_steps == 16


@pytest.mark.slow
def test_a_released_run_that_was_stopped_goes_on():
    folder = resume(shutil.copytree(RELEASED / "stopped-versus-run", "run"))
    validations = json.loads((folder / "result.json").read_text())["validations"]
    assert [validation["steps"] for validation in validations] == [2048, 4096]


def test_a_released_sweep_finds_its_runs_finished():
    shutil.copytree(RELEASED / "run", "sweeps/sweep/old/seed-3")
    status, out, _ = yahtzee("sweep", RELEASED / "sweep.yaml")
    assert (status, out.split(",")[0]) == (0, "0 of 1 runs to train")


def test_a_released_sweep_goes_on_with_the_quick_that_it_began_with():
    out = shutil.copytree(RELEASED / "quick-sweep/out", "out")
    (setting,) = sweep(RELEASED / "quick-sweep/sweep.yaml", out)["settings"]
    assert setting["steps"] == 2_000_000 // 32768 * 32768


def test_a_released_game_goes_on():
    game = Path(shutil.copy(RELEASED / "game.json", "."))
    cards = [position.card for position in Match(read_game(game)).positions()]
    assert cards == json.loads((RELEASED / "scores.json").read_text())["game"]
    assert "in sixes" in yahtzee("play", "--resume", game, typed="sixes\n").out


def test_a_released_score_sheet_keeps_the_points_that_were_entered_without_dice():
    game = Path(shutil.copy(RELEASED / "score-sheet/game.json", "."))
    match = Match(read_game(game))
    assert [one.score for one in match.positions()] == [55, 235]
    assert match.positions()[0].card["chance"] == 22
    assert "10 in twos" in yahtzee("play", "--resume", game, typed="twos 10\n").out


@pytest.mark.slow
def test_a_released_house_game_and_its_run_and_saved_game_go_on():
    folder = Path(shutil.copytree(RELEASED / "games", "games"))
    recorded, rules = (
        json.loads((folder / "scores.json").read_text()),
        Solver(folder / "house.yaml").rules,
    )
    result = evaluate(folder / "stopped-run", 200)
    assert (result["rules"], round(result["optimum"], 3)) == (str(rules), recorded["optimum"])
    assert result["agents"][0]["mean"] == pytest.approx(recorded["stopped-run"], abs=0.5)
    assert json.loads((resume(folder / "stopped-run") / "result.json").read_text())["steps"] == 4096
    match = Match(read_game(folder / "game.json"))
    assert (match.rules, [one.card for one in match.positions()]) == (rules, recorded["game"])


def stop_at_once(progress):
    raise StopIteration


SAMPLE = "network/sample_features"


def contents(run):
    """A checkpoint's arrays, and its notes but for the sizes of the charts' files."""
    stored = load_file(run / "checkpoint.safetensors")
    arrays = {name: array.tobytes() for name, array in stored.items()}
    if SAMPLE in stored:
        arrays[SAMPLE] = stored[SAMPLE].ravel().tolist()
    notes = json.loads(arrays.pop("notes"))
    del arrays["digest"], notes["event_sizes"]
    sizes = {f"architecture.{key}": value for key, value in notes.pop("architecture").items()}
    return arrays | sizes | notes.pop("recipe") | notes


def check_opens_whole_and_goes_on(released, steps, **options):
    before = contents(released)
    run = resume(shutil.copytree(released, "run"), stop_at_once, **options)
    saved_again = contents(run)
    if SAMPLE in before:  # each save computes it again, and its last digits differ between builds
        before[SAMPLE] = pytest.approx(before[SAMPLE], abs=1e-5)
    assert [key for key in before if before[key] != saved_again.get(key)] == []
    first, last = json.loads((resume(run, **options) / "result.json").read_text())["validations"]
    assert (first, last["steps"]) == (before["validations"][0], steps[1])
    curve = next(points for tag, points in scalars(run).items() if tag.startswith("agents/"))
    assert [step for step, _ in curve] == steps


@pytest.mark.parametrize("name", ["a2c", "dqn", "td", "td-versus"])
def test_a_released_run_of_each_learner_plays_opens_whole_and_goes_on(name):
    released = LEARNERS / f"stopped-{name}"
    mean = duel([released, "greedy"], 200, adjust=False)["agents"][0]["mean"]
    assert mean == pytest.approx(SCORES[released.name], abs=0.1)
    check_opens_whole_and_goes_on(released, [1024, 2048])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["torch", "target", "td-bonus", "td-search"])
def test_a_released_run_of_each_kind_of_network_plays_opens_whole_and_goes_on(name):
    run = TRACKS / f"stopped-{name}"
    is_versus = name == "td-search"
    result = duel([run, "greedy"], 200, adjust=False) if is_versus else evaluate(run, 200)
    assert result["agents"][0]["mean"] == pytest.approx(TRACK_SCORES[run.name], abs=0.1)
    check_opens_whole_and_goes_on(run, [1152, 1920] if name == "td-bonus" else [1024, 2048])


def test_a_released_run_of_a_users_ppo_with_shared_keep_weights_plays_and_goes_on(monkeypatch):
    folder = RELEASED / "own-ppo"
    monkeypatch.syspath_prepend(folder)
    run, recorded = folder / "stopped-run", json.loads((folder / "scores.json").read_text())
    (agent,) = evaluate(run, 200, trust_code=True)["agents"]
    assert agent["mean"] == pytest.approx(recorded[run.name], abs=0.1)
    check_opens_whole_and_goes_on(run, [1024, 2048], trust_code=True)


def test_released_weights_that_were_kept_on_the_way_play_as_they_did():
    result = evaluate(TRACKS / "stopped-torch/checkpoints/1024", 200)
    assert result["agents"][0]["mean"] == pytest.approx(TRACK_SCORES["stopped-torch"], abs=0.1)


@pytest.mark.parametrize(
    ("folder", "track", "measure", "figure"),
    [
        ("target", "tiny to 30", "regret", 0.0123063),
        ("self-play", "tiny in self-play", "exploitability", 0.0143597),
    ],
)
def test_a_released_curve_stays_on_its_track(folder, track, measure, figure):
    (result,) = benchmark(TRACKS / folder, alone=True)["games"]
    assert (result["track"], result["learners"][0][measure]) == (track, figure)


def test_a_released_sweep_keeps_each_variants_own_seeds():
    planned = [(run.recipe.n_envs, run.recipe.seed) for run in plan_runs(TRACKS / "sweep.yaml")]
    assert sorted(planned) == [(64, 0), (64, 1), (256, 7)]


def test_a_released_template_gives_the_prompt_that_it_did():
    env = gym.make("YahtzeeText-v0", rules="tiny", template=TRACKS / "template.txt")
    assert env.reset(seed=0)[0] == TRACK_SCORES["template.txt"]


def test_a_released_sweep_of_several_recipes_goes_on_though_its_start_has_gone():
    root, told = Path(shutil.copytree(LEARNERS / "sweep", "sweep")), []
    before = json.loads((root / "results.json").read_text())["settings"]
    assert not (resume(root / "warm/seed-3") / "~baselines").exists()
    *finished, warm = sweep(LEARNERS / "sweep.yaml", root, tell=told.append)["settings"]
    assert (told, warm["name"]) == (["0 of 4 runs to train, in sweep"], "warm")
    assert [{key: row[key] for key in before[0]} for row in finished] == before


def learners(*source, **options):
    (game,) = benchmark(*source, alone=True, **options)["games"]
    return {row["name"]: row for row in game["learners"] if row["kind"] != "heuristic"}


@pytest.mark.filterwarnings("ignore:.*began from trained weights")
def test_released_runs_keep_their_names_and_final_grades_in_the_benchmark():
    told = []
    rows = learners(shutil.copytree(LEARNERS / "sweep", "sweep"), tell=told.append)
    assert ({name: row["regret"] for name, row in rows.items()}, told) == (SCORES["sweep"], [])


def test_a_released_folder_of_charts_is_read_and_goes_on():
    folder, (*recorded, final) = shutil.copytree(LEARNERS / "charts", "mine"), SCORES["charts"]
    assert learners(folder)["mine"]["regret"] == pytest.approx(final, rel=1e-5)
    recorded.append(Charts(folder, "tiny", games=4, resume=True).record("expert", 300)["regret"])
    (curve,) = read_curves(Path(folder, "curve.csv"))
    assert [point["regret"] for point in curve.points] == pytest.approx(recorded, rel=1e-5)
    assert [v for _, v in scalars(folder)["agents/tiny/regret"]] == pytest.approx(recorded)
    level = [step for step, _ in scalars("mine/~baselines/tiny/expert")["agents/tiny/regret"]]
    assert (level, level[-1] >= 300) == (sorted(set(level)), True)


@pytest.mark.parametrize("file", ["users-curves.csv", "benchmark.csv"])
def test_a_released_file_of_curves_means_what_it_did(file):
    row = learners(LEARNERS / file)["mine"]
    told = [row[key] for key in ("kind", "runs", "final", "steps", "cpu_seconds", "regret")]
    assert told == ["model-free", 2, True, 250_000, pytest.approx(8.4), 1]
    assert [len(curve.points) for curve in read_curves(LEARNERS / file)[:2]] == [2, 0]


def test_a_released_zip_plays_its_own_game_as_it_did():
    result = evaluate(LEARNERS / "ppo.zip", 200)
    assert result["rules"] == "tiny"
    assert result["agents"][0]["mean"] == pytest.approx(SCORES["ppo.zip"], abs=0.1)


def test_a_released_spec_gives_back_its_rules_and_its_wrappers():
    env = gym.make(EnvSpec.from_json((LEARNERS / "spec.json").read_text()))
    observation, info = env.reset(seed=0)
    assert str(env.unwrapped.rules) == "base=tiny, rolls=3"
    assert (observation.keys(), "game_regret" in info) == ({"obs", "mask"}, True)


def test_a_released_data_set_gives_back_its_game():
    metadata = json.loads((LEARNERS / "minari-metadata.json").read_text())
    rules = gym.make(EnvSpec.from_json(metadata["env_spec"])).unwrapped.rules
    assert rules == Solver(metadata["yahtzee"]["rules"]).rules
    assert (rules.dice, rules.faces, list(rules.boxes)) == (2, 3, ["pair", "any"])
