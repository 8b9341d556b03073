"""All that is public, as a line for each name, argument, flag, key or column.

Before a release, add the lines that are not promised yet, under a number that is new:

    python tests/surface.py > tests/released/surface-NUMBER.txt
"""

import contextlib
import importlib
import inspect
import json
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import gymnasium as gym
import minari
import numpy as np
import onnx
import pettingzoo
import typer.main
from gymnasium.envs.registration import load_env_creator

from helpers import ROOT, yahtzee
from yahtzee_agents import Charts, ChartsCallback, export_policy, make_vec_env, sweep, train
from yahtzee_agents.algorithms.recipe import ALGORITHMS, PPORecipe
from yahtzee_agents.cli import app
from yahtzee_agents.experiments.plan import SweepFile
from yahtzee_agents.players.loading import BUILT_IN
from yahtzee_env import (
    BOXES,
    OBSERVATION_SLICES,
    SEAT_SLICES,
    Model,
    Position,
    observation_slices,
    seat_slices,
    wrappers,
)
from yahtzee_env.game import presets
from yahtzee_env.game.rules import preset
from yahtzee_env.observation.decoding import DecodedObservation
from yahtzee_env.solver import RecordRegret, RecordRegretVector, Solver
from yahtzee_env.table import TableEnv

RELEASED = ROOT / "tests/released"
PACKAGES = (
    "yahtzee_env",
    "yahtzee_env.jax",
    "yahtzee_env.solver",
    "yahtzee_env.wrappers",
    "yahtzee_agents",
)
COMMANDS = typer.main.get_command(app).commands
# Each is run with --json. One whose keys depend on a flag has a line for that too.
JSON_COMMANDS = {
    "evaluate": "evaluate random greedy --games 2 --csv evaluate.csv",
    "evaluate --card": "evaluate greedy --games 2 --rules tiny --card ones=1",
    "evaluate --target": "evaluate greedy --games 2 --rules tiny --target 30 --csv target.csv",
    "duel": "duel random greedy --games 2 --csv duel.csv",
    "duel --pairs": "duel random greedy --pairs --games 2 --rules tiny",
    "exploitability": "exploitability greedy --rules tiny",
    "review": "review ppo greedy --rules tiny",
    "review --target": "review td --rules tiny --target 30",
    "advise": "advise 12345",
    "advise --target": "advise 113 --rules tiny --target 45",
    "advise --against": "advise 113 --rules tiny --against empty",
    "advise --game": "advise 113 --game game.json",
    "rules": "rules",
    "rules NAME": "rules tiny",
    "dataset": "dataset greedy --rules tiny --games 1 --out games.npz",
    "dataset in Minari": "dataset greedy --rules tiny --games 1",
    "dataset of questions": "dataset greedy --rules tiny --games 9 --out questions.jsonl",
    "exam": "exam greedy --rules tiny --questions 20 --csv exam.csv",
    "benchmark": "benchmark charts --alone --csv benchmark.csv",
    "benchmark of self-play": "benchmark self-play --alone --csv self-play.csv",
}
_TINY_BOXES = tuple(preset("tiny").boxes)


def arguments(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        value = parameter.default
        default = "" if callable(value) or inspect.ismodule(value) else f"={value!r}"  # `empty` too
        yield f"{name} argument {place} {parameter.name}{default}"


def members(name, namespace):
    for member, value in namespace.items():
        if not member.startswith("_"):
            yield f"{name}.{member}"
            yield from arguments(f"{name}.{member}", value) if callable(value) else ()


def keys(name, document):
    if isinstance(document, list):
        for item in document:
            yield from keys(f"{name}[]", item)
    elif isinstance(document, dict):
        named = {key: value for key, value in document.items() if not key.startswith("_")}
        if not (named.keys() <= {*BOXES, *_TINY_BOXES} or name.endswith("_by_habit")):
            for key, value in named.items():
                yield f"{name}.{key}"
                yield from keys(f"{name}.{key}", value)


def columns(name, file):
    """A box's column follows the game, so only the first stands for them."""
    heads = Path(file).read_text().splitlines()[0].replace('"', "").split(",")
    boxes = [head for head in heads if head.startswith("box_")]
    yield from (f"{name} column {head}" for head in heads if head not in boxes[1:])


def _names():
    for package in PACKAGES:
        module = importlib.import_module(package)
        for name in module.__all__:
            yield f"{package}.{name}"
            if callable(thing := getattr(module, name)) and name not in ("Agent", "InputError"):
                yield from arguments(name, thing)
            yield from _own_members(name, thing) if inspect.isclass(thing) else ()
    yield from arguments("DecodedObservation", DecodedObservation)
    # What only an object has, and the classes that are met only as results.
    model, position = Model("tiny"), Position([1, 2, 3], rules="tiny")
    outcomes, mdp = model.outcomes(model.observe(position), 0), model.tabulate()
    for one in (model, position, model.cards(position), Solver("tiny"), mdp):
        yield from members(type(one).__name__, dict.fromkeys(dir(one)))
    yield from arguments("Outcomes", type(outcomes))
    yield f"ChartsCallback.figures={ChartsCallback('unused').figures}"


def _own_members(name, kind):
    for one in kind.__mro__:
        yield from members(name, vars(one)) if one.__module__.startswith("yahtzee_") else ()


def _game(name, env):
    """The keys that the observations and infos of a game have."""
    observation, info = env.reset(seed=0)
    yield from keys(f"{name} observation", observation)
    yield from keys(f"{name} first info", info)
    over = False
    while not np.any(over):
        _, _, over, _, info = env.step(env.unwrapped.action_masks().argmax(axis=-1))
        yield from keys(f"{name} info", info)


def _table_game(name, table):
    table.reset(seed=0)
    for _ in table.agent_iter():
        observation, _, over, _, _ = table.last()
        yield from keys(f"{name} observation", observation)
        for player, info in table.infos.items():
            yield f"{name} agent {player}"
            yield from keys(f"{name} info", info)
        table.step(None if over else observation["action_mask"].argmax())


def _environments():
    for env_id, spec in gym.registry.items():
        if not str(spec.vector_entry_point).startswith("yahtzee_"):
            continue
        batch = gym.make_vec(env_id, 1, autoreset_mode="SameStep")
        forms = [(f"{env_id} batch", batch, spec.vector_entry_point)]
        if has_single := env_id != "YahtzeeSelfPlay-v0":
            forms.insert(0, (env_id, gym.make(env_id), spec.entry_point))
        env = forms[0][1].unwrapped
        observations = env.observation_space if has_single else env.single_observation_space
        actions = env.action_space if has_single else env.single_action_space
        yield f"{env_id} plays {env.rules}"
        yield f"{env_id} has {observations.shape} numbers and {actions.n} actions"
        for name, made, entry_point in forms:
            yield f"{name} is at {entry_point}"
            yield from arguments(name, load_env_creator(entry_point))
            yield from _own_members(name, load_env_creator(entry_point))
            yield from _game(name, made)
        yield from keys(f"{env_id}.position", env.position) if has_single else ()
    table_id = pettingzoo.spec("aec", "yahtzee/table-v0").id
    yield from arguments(table_id, TableEnv)
    yield from _own_members(table_id, TableEnv)
    yield from _table_game(table_id, pettingzoo.make("aec", table_id, rules="tiny"))
    env = gym.make("Yahtzee-v0")
    env.reset()
    yield from keys("info", [env.step(action)[4] for action in range(31, 44)][-1])


def _text():
    name = "YahtzeeText-v0"
    env, entry_point = gym.make(name, rules="tiny"), gym.spec(name).entry_point
    yield f"{name} is at {entry_point}"
    yield from arguments(name, load_env_creator(entry_point))
    yield from _own_members(name, load_env_creator(entry_point))
    yield from keys(f"{name} first info", env.reset(seed=0)[1])
    yield from keys(f"{name} info", [env.step("")[4] for _ in _TINY_BOXES][-1])


def _wrappers():
    for wrap in (RecordRegret, wrappers.FixedInfo, wrappers.MaskInObservation):
        yield from _game(wrap.__name__, wrap(gym.make("YahtzeeTiny-v0")))
    for wrap in (RecordRegretVector, wrappers.FixedInfoVector, wrappers.MaskInObservationVector):
        batch = gym.make_vec("YahtzeeTiny-v0", 1, autoreset_mode="SameStep")
        yield from _game(wrap.__name__, wrap(batch))
    table = pettingzoo.make("aec", "yahtzee/table-v0", rules="tiny")
    yield from _table_game("FixedInfoTable", wrappers.FixedInfoTable(table))
    batch, over = make_vec_env(1, "tiny", regret=True), [False]
    batch.reset()
    while not over[0]:
        _, _, over, infos = batch.step(batch.env_method("action_masks").argmax(axis=1))
        yield from keys("make_vec_env info", infos[0])


def _layouts():
    yield from (f"observation {name} {where}" for name, where in OBSERVATION_SLICES.items())
    yield from (f"seat {name} {where}" for name, where in SEAT_SLICES.items())
    for game in presets.NAMES:
        yield f"{game} boxes {', '.join(preset(game).boxes)}"
        for part, slices in (("observation", observation_slices), ("seat", seat_slices)):
            yield from (f"{game} {part} {name} {where}" for name, where in slices(game).items())


def _settings():
    for name, command in COMMANDS.items():
        for option in command.params:
            yield from (f"yahtzee {name} {flag}" for flag in option.opts + option.secondary_opts)
    yield from (f"agent {name}" for name in BUILT_IN)
    yield from (f"recipe {path.stem}" for path in sorted(ROOT.glob("configs/**/*.yaml")))
    yield from (f"recipe key {key}={value!r}" for key, value in PPORecipe())
    for name in [name for name in ALGORITHMS if name != "ppo"]:
        yield from (f"{name} recipe key {k}={v!r}" for k, v in ALGORITHMS[name]())
    yield from (f"sweep key {key}={value!r}" for key, value in SweepFile())


def _training():
    charts, told = Charts("charts", "tiny", games=2), []
    yield from keys("Charts.record()", charts.record("greedy", 1))
    yield from keys("Charts.finish()", charts.finish("greedy", 1))
    yield from columns("Charts", "charts/curve.csv")
    against = Charts("against", "tiny", games=2, rival="random", illegal_action="fallback")
    yield from keys("Charts.record() with a rival", against.record("greedy", 1))
    yield from keys(
        "Charts.record() with a target", Charts("aim", "tiny", 2, target=9).record("greedy", 1)
    )
    exact = Charts("self-play", "tiny", games=2, rival="random", exploitability=True)
    yield from keys("Charts.record() in self-play", exact.record("greedy", 1))
    yield from keys("Charts.finish() in self-play", exact.finish("greedy", 1))
    short = {"rules": "tiny", "total_timesteps": 64, "net_arch": [8], "n_envs": 2}
    run = train("td", "run", short | {"validations": 1, "validation_games": 2}, told.append)
    yield from arguments("Progress", type(told[-1]))
    yield from keys("result.json", json.loads((run / "result.json").read_text()))
    shutil.copytree(RELEASED / "run", "surface/old/seed-3")
    yield from keys("sweep", sweep(RELEASED / "sweep.yaml", "surface"))
    yield from columns("sweep", "surface/curves.csv")
    shutil.copytree(RELEASED / "learners/sweep", "mixed")
    sweep(RELEASED / "learners/finished-sweep.yaml", "mixed")
    yield from columns("mixed sweep", "mixed/curves.csv")


def _outputs():
    """This needs the folders of charts that `_training` leaves."""
    yahtzee("play", "Ann", "Ben", "--rules", "tiny", "--own-dice", "--save", "game.json")
    for name, line in JSON_COMMANDS.items():
        status, out, err = yahtzee(*line.split(), "--json")
        assert status == 0, err
        yield from keys(name, json.loads(out))
    for name in ("evaluate", "target", "duel", "benchmark", "self-play", "exam"):
        yield from columns(name, f"{name}.csv")
    with np.load("games.npz") as arrays:
        for name, array in arrays.items():
            yield f"npz {name} {'text' if array.dtype.kind == 'U' else array.dtype}"
    games = minari.load_dataset("yahtzee/tiny/greedy-v0")
    yield from keys("Minari infos", games[0].infos)
    yield from keys("Minari metadata.yahtzee", games.storage.metadata["yahtzee"])
    policy = onnx.load(export_policy("ppo", rules="tiny"))
    for side, values in (("input", policy.graph.input), ("output", policy.graph.output)):
        for place, value in enumerate(values):
            kind = onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type)
            yield f"ONNX {side} {place} {value.name} {kind}"
    yield from (f"ONNX metadata {entry.key}" for entry in policy.metadata_props)


def public_surface():
    parts = _names, _environments, _text, _wrappers, _layouts, _settings, _training, _outputs
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.dict(os.environ, MINARI_DATASETS_PATH=str(Path(folder, "minari"))),
    ):
        return list(dict.fromkeys(line for part in parts for line in part()))


def promised():
    files = RELEASED.glob("surface*.txt")
    return {line for file in files for line in file.read_text(encoding="utf-8").splitlines()}


if __name__ == "__main__":
    earlier = promised()
    print(*(line for line in public_surface() if line not in earlier), sep="\n")
