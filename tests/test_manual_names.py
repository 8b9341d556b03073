"""Every name that the manual shows exists. Its pages are the only list of them.

test_docs.py runs the manual's code and commands, and checks its recipe keys.
"""

import contextlib
import csv
import importlib
import inspect
import json
import pkgutil
import re
import shutil
from collections import defaultdict
from pathlib import Path

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
import typer.main

import yahtzee_env
from helpers import ROOT, table_keys, yahtzee
from yahtzee_agents import Agent, TextAgent, benchmark, exam, load_agent, sweep
from yahtzee_agents.cli import app
from yahtzee_agents.play.match import Step
from yahtzee_env import BOXES, OBSERVATION_SLICES, Rules
from yahtzee_env.solver import RecordRegret

PACKAGES = [
    "yahtzee_env",
    "yahtzee_env.jax",
    "yahtzee_env.solver",
    "yahtzee_env.wrappers",
    "yahtzee_agents",
]
COMMANDS = typer.main.get_command(app).commands
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if path.name != "architecture.md"  # which names private code
}
MANUAL = "\n".join(PAGES.values())
PROSE = re.sub(r"(?ms)^```.*?^```", "", MANUAL)
SPANS = set(re.findall(r"`([^`]+)`", PROSE))

# What the manual shows of other libraries and programs.
OTHERS_FLAGS = {"--limit", "--max-tokens", "--model"}
OTHERS_NAMES = {
    *("ValueError", "weights_only", "GRPOTrainer", "MDPDataset", "action_size", "softmax_output"),
    *("MaskablePPO", "MlpPolicy", "RecurrentPPO", "VecNormalize", "set_env", "train_freq"),
    *("NormalizeObservation", "RecordEpisodeStatistics", "max_episode_steps", "final_info"),
    *("auto_register_info_dict", "auto_reset", "stochastic_muzero_policy"),
    *("evaluate_policy", "same_step"),
}
# Values in our results, which only some games and positions give.
RARE_VALUES = {"third_keep", "out_of_reach"}


def names_in(text):
    return set(re.findall(r"`(\w+)`", text))


def table(page, heading):
    """The cells of each row of the table that has this first heading."""
    (rows,) = re.findall(rf"(?m)^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", PAGES[page])
    return [row[2:-2].split(" | ") for row in rows.splitlines()]


def paragraph(page, words):
    (found,) = (text for text in PAGES[page].split("\n\n") if words in text)
    return found


def keys_in(document):
    """The keys of a JSON document, at every depth."""
    if isinstance(document, dict):
        return set(document).union(*map(keys_in, document.values()))
    return set().union(*map(keys_in, document)) if isinstance(document, list) else set()


def under(key, documents):
    return [item for document in documents for item in document[key]]


def read_columns(folder, commands=("evaluate", "duel", "exam")):
    texts = [Path(folder, f"{name}.csv").read_text(encoding="utf-8") for name in commands]
    return {column for text in texts for column in next(csv.reader(text.splitlines()))}


def read_first_line(file):
    return json.loads(Path(file).read_text(encoding="utf-8").splitlines()[0])


def read_arrays(folder):
    with np.load(folder / "games.npz") as arrays:
        return dict(arrays)


def public_objects():
    """Each exported name, and each public member of an exported class."""
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            yield name, (exported := getattr(package, name))
            if inspect.isclass(exported):
                yield from own_members(exported)


def own_members(kind):
    for base in kind.__mro__:
        if base.__module__.startswith("yahtzee_"):
            for name in [*vars(base), *inspect.get_annotations(base)]:
                if not name.startswith("_"):
                    yield name, getattr(kind, name, None)


def is_code(thing):
    return inspect.isroutine(thing) or inspect.isclass(thing) or isinstance(thing, property)


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """What each command prints for `--json`, and the folder of the files that they wrote."""
    lines = [
        "evaluate random greedy --rules mini --games 2 --csv evaluate.csv",
        "duel random greedy --games 2 --csv duel.csv",
        "exam greedy --rules tiny --questions 20 --csv exam.csv",
        "exploitability greedy --rules tiny",
        "review td --rules tiny --target 30",
        "review ppo td-versus --rules tiny",
        "advise 113 --rules tiny --target 45",
        "dataset greedy --rules tiny --games 1 --out games.npz",
        "dataset greedy --rules tiny --games 9 --out questions.jsonl",
    ]
    printed = defaultdict(list)
    with contextlib.chdir(folder := tmp_path_factory.mktemp("outputs")):
        for line in lines:
            outcome = yahtzee(*line.split(), "--json")
            assert outcome.status == 0, outcome.err
            printed[line.split()[0]].append(json.loads(outcome.out))
        yahtzee("play", "greedy", "--rules", "tiny", "--save", "game.json")
        finished = ROOT / "tests/released/quick-sweep"
        printed["benchmark"].append(benchmark())
        printed["sweep"] = sweep(finished / "sweep.yaml", shutil.copytree(finished / "out", "out"))
    return printed, folder


@pytest.mark.slow
def test_every_public_name_has_a_docstring():
    bare = [name for name, one in public_objects() if is_code(one) and not inspect.getdoc(one)]
    assert bare == []


@pytest.mark.slow
def test_each_dotted_name_shown_imports():
    shown = [span for span in SPANS if re.fullmatch(r"yahtzee_(env|agents)(\.\w+)+", span)]
    assert shown
    for name in shown:
        pkgutil.resolve_name(name)


@pytest.mark.slow
def test_each_name_in_snake_or_camel_case_exists(outputs):
    printed, folder = outputs
    text_env = gym.make("YahtzeeText-v0", rules="tiny").unwrapped
    known = {*BOXES, *OBSERVATION_SLICES, *table_keys(PAGES["training.md"]), *keys_in(printed)}
    known |= {
        *read_columns(folder),
        *read_first_line(folder / "questions.jsonl"),
        *read_arrays(folder),
        *keys_in(json.loads((ROOT / "tests/released/counted-roll/game.json").read_text())),
    }
    graded = RecordRegret(gym.make("YahtzeeTiny-v0", rules={"boxes": {"chance": {}}}))
    graded.reset(seed=0)
    known.update(PACKAGES, graded.step(graded.action_space.n - 1)[4])
    known |= {"action_masks", *inspect.signature(type(text_env)).parameters}
    known.update(re.findall(r"(?m)^    (\w+): ", inspect.getdoc(Agent)))
    for name, one in public_objects():
        known.add(name)
        with contextlib.suppress(TypeError, ValueError):  # a constant has no signature
            known.update(inspect.signature(one).parameters)
    called = {re.sub(r"(\(| ?=).*", "", span) for span in SPANS}
    snake_or_camel = r"[a-z]+(_[a-z]+)+|[A-Z]+[a-z]+[A-Z]\w*|[A-Z]{2,}[a-z]\w*"
    shown = {name for name in called if re.fullmatch(snake_or_camel, name)}
    assert shown - known - OTHERS_NAMES - RARE_VALUES == set()


def test_each_flag_shown_belongs_to_a_command():
    flags = {
        flag
        for command in COMMANDS.values()
        for option in command.params
        for flag in option.opts + option.secondary_opts
    }
    shown = {span.split()[0] for span in SPANS if span.startswith("--")}
    assert shown
    assert shown - flags - OTHERS_FLAGS == {"--help"}


def test_each_command_is_shown_and_each_one_shown_exists():
    assert set(re.findall(r"(?m)(?:^|`)yahtzee ([a-z]+)", MANUAL)) == COMMANDS.keys()


def test_the_environments_shown_are_those_registered():
    ours = {name for name, spec in gym.registry.items() if "yahtzee_" in str(spec.entry_point)}
    table_id = pettingzoo.spec("aec", "yahtzee/table-v0").id
    assert {span for span in SPANS if re.fullmatch(r"[\w/]+-v\d+", span)} == ours | {table_id}


def test_each_recipe_shown_is_included():
    shown = set(re.findall(r"(?:train|train\.py) ([a-z][\w-]*)(?: +[-#]|`|\n)", MANUAL))
    for recipes, *_ in table("training.md", "Recipe"):
        shown.update(re.findall(r"`([\w-]+)`", recipes))
    assert shown - {path.stem for path in ROOT.glob("configs/*.yaml")} == set()


@pytest.mark.parametrize(
    "name",
    [name for row in table("grading.md", "Name") for name in re.findall(r"`([\w-]+)`", row[0])],
)
def test_each_agent_shown_loads(name):
    assert callable(load_agent(name, "classic" if name == "casual" else "tiny").act)


def test_each_json_key_shown_is_printed(outputs):
    printed, _ = outputs
    players = under("players", printed["review"])
    moves = under("moves", players)
    rows = {
        "`evaluate`'s `agents`": under("agents", printed["evaluate"]),
        "its `differences`": under("differences", printed["evaluate"]),
        "`duel`'s `agents`": under("agents", printed["duel"]),
        "its `feats`": printed["duel"][0]["feats"],
        "`exam`'s `agents`": under("agents", printed["exam"]),
        "`exploitability`'s `agents`": under("agents", printed["exploitability"]),
        "`review`'s `players`": players,
        "their `moves`": moves,
        "their `options`": under("options", moves),
        "a sweep's `settings`": printed["sweep"]["settings"],
    }
    results = {name: one if name == "sweep" else one[0] for name, one in printed.items()}
    for command, keys in table("formats.md", "The result of"):
        result = results[command.strip("`")]
        assert names_in(keys) == result.keys(), command
    for row, keys in table("formats.md", "Each of"):
        assert names_in(keys) - keys_in(rows[row]) == set(), row
    assert table_keys(PAGES["play.md"]) - keys_in(printed["advise"]) == set()


def test_the_keys_shown_of_a_rules_file_are_all_that_it_takes():
    assert table_keys(PAGES["games.md"]) == {"base", *inspect.signature(Rules).parameters}


def test_the_attributes_shown_of_an_agent_are_those_of_the_protocol():
    documented = re.findall(r"(?m)^    (\w+): ", inspect.getdoc(Agent))
    assert {name.strip("`") for name, _ in table("own-agent.md", "Attribute")} == set(documented)


def test_the_conversions_shown_give_their_results():
    env = gym.make("Yahtzee-v0")
    env.reset(options={"dice": [2, 4, 4, 4, 6]})
    names = {name: getattr(yahtzee_env, name) for name in yahtzee_env.__all__} | {"env": env}
    for call, result in table("environments.md", "Call"):
        assert eval(call.strip("`"), names) == eval(result.split("`")[1])


@pytest.mark.slow
def test_the_reference_links_each_public_name_to_the_file_that_defines_it():
    links = re.findall(r"\[`(\w+)`\]\(\.\./(.+?)\)", PAGES["reference.md"])
    packages = map(importlib.import_module, PACKAGES)
    public = {name: getattr(one, name) for one in packages for name in one.__all__}
    defined = {name: one for name, one in public.items() if is_code(one)}
    assert {name: ROOT / file for name, file in links} == {
        name: Path(inspect.getfile(inspect.unwrap(one))) for name, one in defined.items()
    }
    assert public.keys() - names_in(PAGES["reference.md"]) == set()


def test_each_csv_column_shown_is_written(outputs):
    _, folder = outputs
    games = names_in(paragraph("formats.md", "a row for each game and agent"))
    assert games - read_columns(folder, ["evaluate", "duel"]) == {"evaluate", "duel"}
    questions = names_in(paragraph("formats.md", "a row for each `question`"))
    assert questions - read_columns(folder, ["exam"]) == {"exam", "legal"}


def test_each_part_shown_of_a_data_set_is_written(outputs):
    _, folder = outputs
    arrays = names_in(paragraph("formats.md", "For each move, a data set has"))
    assert arrays - read_arrays(folder).keys() == {"infos"}  # which is Minari's
    question, transcript = paragraph("formats.md", "A question has").split("A transcript")
    assert names_in(question) - read_first_line(folder / "questions.jsonl").keys() == set()
    exam(TextAgent(list, transcript="replies.jsonl", name="echo"), rules="tiny", questions=1)
    assert names_in(transcript) - read_first_line("replies.jsonl").keys() == set()


def test_each_key_shown_of_a_saved_game_is_written(outputs):
    _, folder = outputs
    saved = json.loads((folder / "game.json").read_text(encoding="utf-8"))
    shown = names_in(paragraph("formats.md", "A saved game is JSON"))
    assert shown - keys_in(saved) == set()
    optional = {name.strip("`") for name, _ in table("formats.md", "In a step")}
    assert optional == Step.model_fields.keys() - saved["steps"][0].keys()
