"""What holds for every learner, and for one that is added."""

import importlib
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from any_game import HOUSE
from helpers import ROOT, YAHTZEE, python, refusal, scalars, sets, stopped, weights, yahtzee
from yahtzee_agents import evaluate, load_model, resume, train
from yahtzee_agents.algorithms.recipe import ALGORITHMS
from yahtzee_agents.training.recipes import load_recipe

SMALL = {
    "rules": "tiny",
    "total_timesteps": 6144,
    "net_arch": [16, 16],
    "n_envs": 32,
    "n_steps": 16,
    "validations": 2,
    "validation_games": 20,
}
OTHERS = [name for name in ALGORITHMS if name != "ppo"]
pytestmark = pytest.mark.filterwarnings("ignore:batch_size is cut")


def curves(folder):
    return {tag: points for tag, points in scalars(folder).items() if tag != "time/fps"}


def check_resumes_exactly(config, settings):
    whole = train(config, "whole", settings)
    stopped(config, settings, steps=2500)
    assert weights("parts") != weights(whole) == weights(resume("parts"))
    assert curves("parts") == curves(whole)
    return whole


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_learners_defaults_are_its_shipped_recipe(name):
    shipped = load_recipe("default" if name == "ppo" else name)
    assert shipped == ALGORITHMS[name]() == load_recipe("default", {"algorithm": name})


@pytest.mark.slow
@pytest.mark.parametrize("name", OTHERS)
def test_every_learner_resumes_exactly_and_draws_the_same_charts(name):
    folder = check_resumes_exactly(name, SMALL)
    assert {"agents/tiny/regret", "train/loss", "train/learning_rate"} <= curves(folder).keys()
    first, last = json.loads((folder / "result.json").read_text())["validations"]
    assert 0 < first["cpu_seconds"] < last["cpu_seconds"]
    (agent,) = evaluate(folder, 20)["agents"]
    assert agent["model_based"] == ALGORITHMS[name].model_based == (name == "td")


@pytest.mark.slow
def test_self_play_with_td_resumes_exactly_and_leaves_its_base_alone():
    base = train("td", "base", SMALL)
    folder = check_resumes_exactly("td-versus", SMALL | {"start_from": base})
    alone, seated = evaluate([base, folder], 50)["agents"]
    assert alone["box_means"] == seated["box_means"]


@pytest.mark.parametrize("name", OTHERS)
def test_every_learner_trains_on_a_house_game(name):
    folder = train(name, None, SMALL | {"rules": HOUSE, "total_timesteps": 2048, "validations": 1})
    assert evaluate(folder, 20)["agents"][0]["illegal_move_rate"] == 0


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize("name", OTHERS)
def test_every_learner_ends_with_the_same_weights_after_kill_9(name):
    settings = SMALL | {"total_timesteps": 24_000, "checkpoint_seconds": 0}
    command = [*YAHTZEE, "train", name, "--out", "run", *sets(settings)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        seen = set()
        while len(seen) < 6:
            assert process.poll() is None
            seen.add(Path("run/weights.safetensors").exists() and weights("run"))
            time.sleep(0.002)
        process.kill()
    assert not Path("run/result.json").exists()
    assert weights(resume("run")) == weights(train(name, "whole", settings))


@pytest.mark.parametrize("name", OTHERS)
def test_every_learner_stops_when_it_diverges(name):
    message = refusal("train", name, *sets(SMALL | {"learning_rate": 1e30}))
    assert "not finite" in message


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_key_of_another_learner_is_refused(name):
    own = ALGORITHMS[name].model_fields
    for other in ALGORITHMS:
        for key in ALGORITHMS[other].model_fields.keys() - own.keys():
            with pytest.raises(ValueError, match=f"'{key}'.*applies to .*{other}.* is {name}"):
                load_recipe("default", {"algorithm": name, key: 1})


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize("config", ["tiny", "mini", "best", "a2c", "dqn", "td-best"])
def test_another_learner_takes_from_a_shipped_recipe_the_keys_that_it_has(config, name):
    shipped, recipe = load_recipe(config), load_recipe(config, {"algorithm": name})
    shared = shipped.model_fields_set & ALGORITHMS[name].model_fields.keys()
    shared.discard("algorithm")
    assert recipe == ALGORITHMS[name](**{key: getattr(shipped, key) for key in shared})


def test_another_learner_takes_the_gpu_recipes_backend_only_if_it_has_that():
    a2c, dqn = (load_recipe("gpu", {"algorithm": name}) for name in ("a2c", "dqn"))
    assert (a2c.backend, dqn.backend, dqn.device) == ("torch", "auto", "cuda")


def test_a_key_that_the_user_wrote_is_never_dropped_for_another_learner():
    Path("tiny.yaml").write_text("ent_coef: 0.1")
    assert "line 1: unknown key 'ent_coef'" in refusal("train", "tiny.yaml", "--set=algorithm=dqn")
    both = sets({"algorithm": "dqn", "ent_coef": 0.1})
    assert "--set: unknown key 'ent_coef'" in refusal("train", "tiny", *both)


def test_a_learner_is_named_in_any_case_and_a_slip_is_told():
    assert load_recipe("default", {"algorithm": " TD"}) == load_recipe("td")
    assert "Did you mean 'ppo'?" in refusal("train", "--set", "algorithm=pppo")


def test_a_run_keeps_to_its_learner():
    folder = train("td", "run", SMALL)
    with pytest.raises(ValueError, match="trained by td, and load_model gives PPO's"):
        load_model(folder)
    assert "ppo cannot use" in refusal("train", "tiny", "--set", "start_from=run")
    assert "td cannot use" in refusal("train", "td", "--set", "start_from=ppo")
    assert "net_arch: [16, 16]" in refusal(
        "train", "td", *sets({"start_from": "run", "rules": "tiny"})
    )
    (folder / "recipe.yaml").write_text(load_recipe("tiny", SMALL).to_yaml())
    assert "began with td" in refusal("train", "--resume", folder)


@pytest.mark.parametrize("name", ["a2c", "dqn"])
def test_a_learner_that_plays_alone_says_so_of_a_table_players_weights(name):
    assert f"{name} plays alone" in refusal("train", name, "--set", "start_from=ppo-versus")


@pytest.mark.slow
def test_a_new_learner_takes_one_folder_and_one_line(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setitem(ALGORITHMS, "sarsa", importlib.import_module("sarsa").SarsaRecipe)
    settings = SMALL | {"algorithm": "sarsa", "temperature": 1}
    check_resumes_exactly("default", settings)
    folder = train("default", "longer", settings | {"total_timesteps": 60_000, "n_envs": 128})
    learned, random = evaluate([folder, "random"], 500)["agents"]
    assert learned["regret"] < random["regret"] / 3


@pytest.mark.slow
def test_recipes_and_heuristics_load_no_torch_and_td_loads_no_solver():
    code = """
import sys, yahtzee_agents
from yahtzee_agents.algorithms.recipe import ALGORITHMS
[ALGORITHMS[name]() for name in ALGORITHMS]
[yahtzee_agents.load_agent(name) for name in ("greedy", "expert")]
print("torch" in sys.modules)
[yahtzee_agents.load_agent(name) for name in ("td", "td-versus")]
print("yahtzee_env.solver" in sys.modules)"""
    assert python(code).stdout.split() == ["False", "False"]


@pytest.mark.slow
def test_every_learner_gets_the_same_weights_with_no_solver_and_no_grading():
    runs = [(name, SMALL) for name in ALGORITHMS if name != "ppo"] + [
        ("default", SMALL),
        ("default", SMALL | {"backend": "torch"}),
        ("versus", SMALL | {"start_from": "ppo"}),
        ("td-versus", SMALL),
    ]
    code = f"""
import sys
from unittest.mock import Mock
board = Mock(**{{"draw_validation.return_value": {{}}, "events.sizes.return_value": {{}}}})
sys.modules["yahtzee_agents.training.charts"] = Mock(Board=Mock(return_value=board))
sys.modules["yahtzee_agents.evaluation.duels"] = Mock()
sys.modules["yahtzee_agents.training.events"] = Mock()
validation = Mock(VALIDATION_SEED=0, **{{"measure.return_value.figures": {{}}}})
sys.modules["yahtzee_agents.evaluation.validation"] = validation
sys.modules["yahtzee_env.solver"] = None  # so that importing it is an error
from yahtzee_agents import train
for number, (name, settings) in enumerate({runs!r}):
    train(name, f"blind-{{number}}", settings)"""
    python(code)
    for number, (name, settings) in enumerate(runs):
        assert weights(f"blind-{number}") == weights(train(name, f"graded-{number}", settings))


def test_a_run_named_like_a_shipped_agent_is_the_one_that_is_graded():
    out = yahtzee("train", "td", "--out", "td", *sets(SMALL | {"learning_rate": 1e-9})).out
    (regret,) = re.findall(r"(?m)^td \(model-based\).* ([\d.]+) ± ", out)
    assert float(regret) == pytest.approx(evaluate(Path("td"), 20)["agents"][0]["regret"], abs=0.01)
    assert float(regret) > 0.5
