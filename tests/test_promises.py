"""What a release offered keeps working, and what it stored keeps opening."""

import importlib
import inspect
import json
import shutil
from pathlib import Path

import gymnasium as gym
import pettingzoo
import pytest
import typer.main
from gymnasium.envs.registration import load_env_creator

from helpers import ROOT, yahtzee
from yahtzee_agents import advise, duel, evaluate, load_model, resume, sweep
from yahtzee_agents.cli import app
from yahtzee_agents.play.match import Match
from yahtzee_agents.play.saved import read_game
from yahtzee_agents.players.loading import BUILT_IN
from yahtzee_agents.ppo.recipe import PPORecipe
from yahtzee_agents.sweeps.plan import SweepFile
from yahtzee_agents.training.recipe_files import load_recipe
from yahtzee_env import BOXES, OBSERVATION_SLICES, SEAT_SLICES
from yahtzee_env.observation.decoding import DecodedObservation
from yahtzee_env.solver import Solver
from yahtzee_env.table import TableEnv

RELEASED = ROOT / "tests/released"


def arguments(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        default = "" if callable(parameter.default) else f"={parameter.default!r}"  # `empty` too
        yield f"{name} argument {place} {parameter.name}{default}"


def keys(name, document):
    if isinstance(document, list) and document:
        yield from keys(f"{name}[]", document[0])
    elif isinstance(document, dict):
        for key, value in document.items():
            if key not in BOXES:
                yield f"{name}.{key}"
                yield from keys(f"{name}.{key}", value)


def public_surface():
    for package in ("yahtzee_env", "yahtzee_env.solver", "yahtzee_env.wrappers", "yahtzee_agents"):
        module = importlib.import_module(package)
        for name in module.__all__:
            yield f"{package}.{name}"
            if callable(thing := getattr(module, name)) and name != "Agent":
                yield from arguments(name, thing)
            for member, value in vars(thing).items() if inspect.isclass(thing) else ():
                if not member.startswith("_"):
                    yield f"{name}.{member}"
                    yield from arguments(f"{name}.{member}", value) if callable(value) else ()
    yield from arguments("DecodedObservation", DecodedObservation)
    for env_id in ("Yahtzee-v0", "YahtzeeVersus-v0"):
        spec = gym.spec(env_id)
        yield from arguments(env_id, load_env_creator(spec.entry_point))
        yield from arguments(f"{env_id} batch", load_env_creator(spec.vector_entry_point))
    yield from arguments(pettingzoo.spec("aec", "yahtzee/table-v0").id, TableEnv)
    env = gym.make("Yahtzee-v0")
    env.reset()
    yield from keys("info", [env.step(action)[4] for action in range(31, 44)][-1])
    yield from (f"observation {name} {where}" for name, where in OBSERVATION_SLICES.items())
    yield from (f"seat {name} {where}" for name, where in SEAT_SLICES.items())
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"yahtzee {name} {flag}" for option in command.params for flag in option.opts)
    yield from (f"agent {name}" for name in BUILT_IN)
    yield from (f"recipe {path.stem}" for path in sorted(ROOT.glob("configs/**/*.yaml")))
    yield from (f"recipe key {key}={value!r}" for key, value in PPORecipe())
    yield from (f"sweep key {key}={value!r}" for key, value in SweepFile())
    yield from keys("evaluate", evaluate(["random", "greedy"], 2))
    yield from keys("duel", duel(["random", "greedy"], 2))
    yield from keys("advise", advise("12345"))
    shutil.copytree(RELEASED / "run", "surface/old/seed-3")
    yield from keys("sweep", sweep(RELEASED / "sweep.yaml", "surface"))


def test_nothing_public_has_gone():
    promised = (RELEASED / "surface.txt").read_text().splitlines()
    assert sorted(set(promised) - set(public_surface())) == []


def test_a_released_recipe_means_what_it_did():
    assert load_recipe(RELEASED / "recipe.yaml") == load_recipe(RELEASED / "run/recipe.yaml")


def test_released_weights_play_as_they_did():
    recorded = json.loads((RELEASED / "scores.json").read_text())
    assert evaluate(RELEASED / "run", 200)["agents"][0]["mean"] == pytest.approx(
        recorded["run"], abs=0.5
    )
    versus = duel([RELEASED / "stopped-versus-run", "greedy"], 200)["agents"][0]["mean"]
    assert versus == pytest.approx(recorded["stopped-versus-run"], abs=0.5)
    assert load_model(RELEASED / "run").n_steps == 16


def test_a_released_run_that_was_stopped_goes_on():
    folder = resume(shutil.copytree(RELEASED / "stopped-versus-run", "run"))
    validations = json.loads((folder / "result.json").read_text())["validations"]
    assert [validation["steps"] for validation in validations] == [2048, 4096]


def test_a_released_sweep_finds_its_runs_finished():
    shutil.copytree(RELEASED / "run", "sweeps/sweep/old/seed-3")
    status, out, _ = yahtzee("sweep", RELEASED / "sweep.yaml")
    assert (status, out.split(",")[0]) == (0, "0 of 1 runs to train")


def test_a_released_game_goes_on():
    game = Path(shutil.copy(RELEASED / "game.json", "."))
    cards = [position.card for position in Match(read_game(game)).positions()]
    assert cards == json.loads((RELEASED / "scores.json").read_text())["game"]
    assert "in sixes" in yahtzee("play", "--resume", game, typed="sixes\n").out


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
