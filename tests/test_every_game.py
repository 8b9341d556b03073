"""Each part of the product, on games other than Yahtzee."""

import json
import random
import re
import shutil
import sys
import warnings
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
import yaml
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test
from rich.cells import cell_len

from any_game import HOUSE, HUGE, made_up_game
from helpers import TINY, random_moves, refusal, scalars, sets, within, yahtzee
from yahtzee_agents import (
    advise,
    describe_rules,
    duel,
    evaluate,
    load_agent,
    load_model,
    make_vec_env,
    resume,
    sweep,
    train,
)
from yahtzee_agents.play.match import Match, read_game
from yahtzee_agents.training.recipes import load_recipe, parse_settings
from yahtzee_env.game.presets import ENV_IDS
from yahtzee_env.game.rules import Rules, resolve_rules
from yahtzee_env.solver import RecordRegretVector, Solver, cache

SMALLEST = {"dice": 1, "faces": 2, "rolls": 1, "boxes": {"only": {}}}
GAMES = {
    "tiny": "tiny",
    "house": HOUSE,
    "smallest": SMALLEST,
    "in order": "base=mini, in_order=true",
    "six dice": made_up_game(random.Random(1), 6, 3, 2, 2, 3, upper_last=True),
}
every_game = pytest.mark.parametrize("rules", [*map(resolve_rules, GAMES.values())], ids=GAMES)
and_a_huge_one = pytest.mark.parametrize(
    "rules", [*map(resolve_rules, [*GAMES.values(), HUGE])], ids=[*GAMES, "huge"]
)


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(yaml.safe_dump(content, sort_keys=False))
    return Path(name)


@and_a_huge_one
def test_the_envs_pass_their_libraries_checks_and_draw_themselves(rules):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "An illegal action was replaced")
        check_env(gym.make("Yahtzee-v0", rules=rules).unwrapped)
    make = partial(pettingzoo.make, "aec", "yahtzee/table-v0", rules=rules)
    with warnings.catch_warnings(action="ignore"):
        api_test(make(), num_cycles=30)
    table = make(players=8, render_mode="ansi")
    table.reset(seed=0)
    assert max(map(cell_len, table.render().splitlines())) <= 80
    assert "\x1b" not in table.render()


@and_a_huge_one
def test_the_single_env_and_both_batches_play_the_same_games(rules):
    native = gym.make_vec("Yahtzee-v0", 3, rules=rules)
    singles = gym.make_vec("Yahtzee-v0", 3, "sync", rules=rules)
    draw, sb3 = np.random.default_rng(0), make_vec_env(3, rules)
    sb3.seed(5)
    np.testing.assert_array_equal(sb3.reset(), native.reset(seed=5)[0])
    ours, theirs = native.reset(seed=[1, 2, 3]), singles.reset(seed=[1, 2, 3])
    for _ in range(60):
        np.testing.assert_equal(ours[:-1], theirs[:-1])
        for key in ("action_mask", "dice", "rolls_left", "score", "card", "upper_bonus"):
            np.testing.assert_equal(ours[-1].get(key), theirs[-1].get(key))
        actions = random_moves(ours[-1]["action_mask"], draw)
        ours, theirs = native.step(actions), singles.step(actions)


@pytest.mark.parametrize(("env_id", "name"), ENV_IDS.items())
def test_each_id_is_its_preset(env_id, name):
    assert gym.make(env_id).unwrapped.rules == gym.make_vec(env_id).rules == resolve_rules(name)


@pytest.mark.slow
@every_game
def test_agents_rank_as_expected_and_score_as_their_regret_says(rules):
    result = evaluate(["random", "greedy", "expert", "optimal"], 3000, rules=rules, report="r")
    regrets = [agent["regret"] for agent in result["agents"]]
    assert regrets[0] >= regrets[1] >= regrets[2] - 0.05
    assert regrets[2] <= 0.05 * result["optimum"]
    assert regrets[3] == 0
    for agent in result["agents"]:
        margin = np.hypot(np.diff(agent["ci95"]), np.diff(agent["regret_ci95"]))[0]
        assert result["optimum"] - agent["regret"] == pytest.approx(agent["mean"], abs=margin)
        assert sum(agent["regret_by_decision"].values()) == pytest.approx(agent["regret"], abs=1e-4)
        assert len(agent["regret_by_decision"]) == rules.rolls
    page = Path("r/index.html").read_text()
    assert "<b>pair" not in page
    assert "\x1b" not in page


@every_game
def test_the_regret_wrapper_and_advice_agree_with_the_solver(rules):
    envs, solver = RecordRegretVector(gym.make_vec("Yahtzee-v0", 4, rules=rules)), Solver(rules)
    observations, info = envs.reset(seed=0)
    best = advise(info["dice"][0], rules=rules)["options"][0]
    assert best["value"] == solver.value(observations[0])
    actions = random_moves(info["action_mask"], np.random.default_rng(0))
    np.testing.assert_equal(envs.step(actions)[4]["regret"], solver.regret(observations, actions))


@pytest.mark.slow
@every_game
def test_tactician_does_not_lose_to_optimal(rules):
    result = duel(["tactician", "optimal"], 1000, rules=rules)["agents"][0]
    assert result["adjusted_ci95"][1] >= 0.5
    assert result["adjusted_win_rate"] > 0.499
    assert (
        "Order of play" in yahtzee("duel", "expert", "random", "--rules", rules, "--games", 4).out
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "most"), [("tiny", 0.2), ("mini", 1.2), ("yacht", 2.3), ("yatzy", 4)]
)
def test_experts_own_pars_bring_it_near_perfect_play(rules, most):
    assert evaluate("expert", 1000, 7, rules)["agents"][0]["regret"] < most


@pytest.mark.slow
@and_a_huge_one
def test_people_can_play_by_the_hints_and_resume_without_the_rules_file(rules, monkeypatch):
    write("house.yaml", json.loads(rules._json))
    typed = "boxes\nhelp\nhint\nquit\n"
    shown = yahtzee("play", "Ann", "greedy", "--rules", "house.yaml", "--seed", 1, typed=typed).out
    Path("house.yaml").unlink()
    game = Path("yahtzee-game.json")
    assert read_game(game).rules == rules

    def follow_hints(prompt):
        print(prompt)
        since = sys.stdout.getvalue().rsplit("> \n", 2)[-2]
        hint = re.search(r"(?:Best for points|expert would): (.*)", since)
        next(answers)
        return hint[1] if hint else "" if "Press Enter" in prompt else "hint"

    answers = iter(range(500))
    monkeypatch.setattr("builtins.input", follow_hints)
    shown += yahtzee("play", "--resume", game).out
    assert re.search("The winner is|share the win", shown)
    assert "\x1b" not in shown
    assert max(map(cell_len, shown.splitlines())) <= 80


def test_a_score_sheet_for_real_dice_takes_the_games_own_dice():
    typed = "1 2 4\n1 2\n1 2 3\n1 1 3\nones\nfinal 333\nyahtzee\n"
    out = yahtzee("play", "--own-dice", "--rules", "tiny", typed=typed).out
    assert "Dice show 1 to 3" in out
    assert "Type all three dice" in out
    assert Match(read_game(Path("yahtzee-game.json"))).positions()[0].card == {
        "ones": 2,
        "yahtzee": 15,
    }


@pytest.mark.slow
@and_a_huge_one
@pytest.mark.filterwarnings("ignore:There is no regret here")
def test_any_game_trains_alone_and_against_itself_and_keeps_its_rules_whole(rules, monkeypatch):
    monkeypatch.setattr("yahtzee_agents.evaluation.validation.BASELINE_GAMES", 20)
    short = TINY | {"total_timesteps": 1024}
    write("mine/house.yaml", json.loads(rules._json))
    run = train(write("mine/recipe.yaml", short | {"rules": "house.yaml"}), "run")
    shutil.rmtree("mine")
    assert resolve_rules(evaluate(resume(run), 5)["rules"]) == load_agent(run).rules == rules
    assert yahtzee("play", "Ann", run).status == 0
    assert not any("\x1b" in tag for tag in scalars(run))
    assert sum(tag.startswith("boxes/") for tag in scalars(run)) == len(rules.boxes)
    model = load_model(run)
    model.save("model")
    assert type(model).load("model").policy.network.layout.rulebook.rules == rules
    versus = train("versus", "versus", short | {"rules": rules, "start_from": run})
    assert duel([versus, run], 10)["games"] == 10


@pytest.mark.slow
def test_a_sweep_can_vary_the_game_and_a_game_too_large_is_measured_by_score(monkeypatch):
    def in_this_process(folders, jobs, on_end, *_):  # a new one takes seconds to start
        for folder in folders:
            on_end(resume(folder), None)

    monkeypatch.setattr("yahtzee_agents.experiments.sweeps.run_locally", in_this_process)
    write("s/huge.yaml", HUGE)
    file = write("s/s.yaml", {"set": TINY, "grid": {"rules": ["tiny", "huge.yaml"]}})
    result = sweep(file)
    assert (result["measure"], result["failed"]) == ("score", [])
    assert [row["name"][:11] for row in result["settings"]] == ["rules=tiny", "rules=house"]


def test_a_fault_in_a_recipes_own_rules_has_its_line():
    Path("r.yaml").write_text("seed: 1\nrules:\n  boxes:\n    a: {}\n    b: {run: 6}\n")
    assert "r.yaml, line 5: rules: no roll can fit the box 'b'" in refusal("train", "r.yaml")


@pytest.mark.slow
def test_agents_that_cannot_play_a_game_say_so_and_are_left_out_by_default(tiny_run):
    shutil.copytree(tiny_run, "runs/classic")
    names = [agent["name"] for agent in evaluate(games=2, rules="tiny")["agents"]]
    assert names == ["random", "greedy", "expert"]
    assert "casual cannot play tiny" in refusal("evaluate", "casual", "--rules", "tiny")
    assert "ppo-versus has no weights" in refusal("evaluate", "ppo-versus", "--rules", "yacht")
    assert "ppo has no weights" in refusal("evaluate", "ppo", "--rules", "base=tiny, rolls=3")


@pytest.mark.slow
def test_weights_are_refused_under_another_card_even_of_the_same_size(tiny_run):
    for command in (["evaluate", tiny_run], ["play", tiny_run], ["duel", tiny_run, "random"]):
        assert "was made for classic" in refusal(*command, "--rules", "upper_bonus=36")
    settings = sets(TINY | {"start_from": tiny_run, "rules": "upper_bonus=36"})
    assert "was made for classic" in refusal("train", *settings)
    with pytest.raises(ValueError, match="was made for classic"):
        load_model(tiny_run, env=make_vec_env(2, "upper_bonus=36"))
    with pytest.raises(ValueError, match="was made for classic"):
        evaluate({"it": load_agent("expert")}, rules="tiny")


@pytest.mark.slow
def test_a_game_too_large_says_what_it_needs_and_is_evaluated_without_regret():
    file = write("huge.yaml", HUGE)
    for command in ("advise 123456", "evaluate optimal", "evaluate tactician"):
        assert re.search(
            r"too large to solve.* 6\d\d MB", refusal(*command.split(), "--rules", file)
        )
    status, out, err = yahtzee(
        "evaluate", "--rules", file, "--games", 100, "--report", "r", "--json"
    )
    result = json.loads(out)
    weakest, greedy, expert = result["agents"]
    assert (status, result["optimum"], expert["regret"], "no regret" in err) == (
        0,
        None,
        None,
        True,
    )
    assert weakest["mean"] < greedy["mean"] < expert["mean"]
    assert "too large to solve" in Path("r/index.html").read_text()
    table = yahtzee("evaluate", "random", "--rules", file, "--games", 2).out
    assert re.search(r"(?m)^random .*\d +- +- +\d", table)  # no regret, and no share of best moves


def test_the_limit_on_memory_can_be_moved_and_a_long_solve_shows_progress(monkeypatch, capsys):
    monkeypatch.setenv("YAHTZEE_CACHE_DIR", "cache")
    monkeypatch.setenv("YAHTZEE_SOLVER_MB", "1")
    needed = re.search(r"YAHTZEE_SOLVER_MB=(\d+)", describe_rules("base=mini, rolls=1")["unsolved"])
    monkeypatch.setenv("YAHTZEE_SOLVER_MB", needed[1])
    monkeypatch.setattr(cache, "_QUIET_SECONDS", 0)
    assert describe_rules("base=mini, rolls=1")["optimum"] > 0
    assert re.search(r"\d+% done, about \d+ s left", capsys.readouterr().err)


def test_the_rules_command_lists_shows_and_prints_a_file_to_start_from():
    assert all(f"\n{name} " in yahtzee("rules").out for name in ("classic", "yatzy", "tiny"))
    shown = " ".join(yahtzee("rules", "TINY").out.split())
    assert "straight three in a row 10 points" in shown
    assert "Actions: 12." in shown
    assert "Perfect play scores 39.587" in shown
    assert max(map(len, yahtzee("rules", "yacht").out.splitlines())) <= 80
    Path("mine.yaml").write_text(yahtzee("rules", "official", "--yaml").out)
    assert json.loads(yahtzee("rules", "mine.yaml", "--json").out)["rules"] == "official"
    assert "\x1b" not in yahtzee("rules", write("house.yaml", HOUSE)).out


def test_a_description_states_every_rule():
    rules = resolve_rules("base=tiny, joker=forced, max_yahtzee_bonuses=none, upper_bonus=7")
    game = json.loads(yahtzee("rules", rules, "--json").out)
    settings = {key: value for key, value in json.loads(rules._json).items() if key != "boxes"}
    assert game == describe_rules(rules) == game | settings
    assert re.search("bonus of 7 if.*earns 100 more.*is a joker", " ".join(game["description"]))


@pytest.mark.slow
def test_the_tiny_recipe_comes_within_a_hundredth_of_the_optimum():
    result = evaluate(train("tiny"), 20_000, seed=2)
    (agent,) = result["agents"]
    assert agent["regret_ci95"][1] < 0.01 * result["optimum"]
    assert within(agent["mean"], result["optimum"] - agent["regret"], agent["ci95"])


def test_changes_apply_to_the_game_of_the_id_or_recipe():
    forced = resolve_rules("base=yatzy, in_order=true")
    assert gym.make("Yatzy-v0", rules="in_order=true").unwrapped.rules == forced
    assert gym.make_vec("Yatzy-v0", rules={"in_order": True}).rules == forced
    longer = resolve_rules("base=tiny, rolls=3")
    assert load_recipe("tiny", parse_settings(["rules=rolls=3"])).rules == longer
    assert load_recipe("tiny", {"rules": write("house.yaml", {"rolls": 3})}).rules == longer
    assert load_recipe("best", parse_settings(["rules='joker=free'"])).rules == Rules("free")


def test_long_and_accented_names_can_be_told_apart_in_text_and_in_pictures():
    names = ["Small straight with any low die", "Small straight with any high die"]
    make = partial(pettingzoo.make, "aec", "yahtzee/table-v0", render_mode="ansi")
    for players in (2, 8):
        table = make(players=players, rules={"boxes": dict.fromkeys(names)})
        table.reset(seed=0)
        assert ("low die" in table.render(), "high die" in table.render()) == (True, True)

    def picture(name):
        env = gym.make("Yahtzee-v0", rules={"boxes": {name: {}}}, render_mode="rgb_array")
        env.reset(seed=0)
        return env.render()

    assert (picture("Kåk") != picture("Käk")).any()
