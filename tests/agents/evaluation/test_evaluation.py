import json
import re
import shutil
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from helpers import refusal, yahtzee
from yahtzee_agents import Charts, duel, evaluate, load_agent
from yahtzee_agents.evaluation.evaluate import play_solitaire
from yahtzee_agents.evaluation.replays import Series
from yahtzee_agents.evaluation.statistics import mean_of, ratio_of, student_t
from yahtzee_agents.evaluation.tables import evaluation_blocks
from yahtzee_agents.players.protocol import Player
from yahtzee_env import Rules
from yahtzee_env.solver import Solver


def expert_record(games):
    return play_solitaire(Player("expert", load_agent("expert")), Rules(), games, seed=3)


def test_a_games_dice_depend_on_its_number_alone(monkeypatch):
    whole = expert_record(50)
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 7)
    part = expert_record(30)
    np.testing.assert_equal([part.scores, part.regrets], [whole.scores[:30], whole.regrets[:30]])


@pytest.mark.slow
def test_memory_grows_by_a_few_numbers_a_game(monkeypatch):
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 500)
    expert_record(1)
    peaks = []
    for games in (1000, 10_000):
        tracemalloc.start()
        expert_record(games)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[1] - peaks[0]) / 9000 < 50


def test_the_breakdowns_add_up_and_each_habit_shows_a_real_mistake():
    from yahtzee_agents.reviews.choices import Choice

    record = expert_record(500)
    summary, habits = record.summary(), record.grades.costliest_habits()
    assert sum(summary["regret_by_turn"]) == pytest.approx(summary["regret"])
    assert sum(summary["regret_by_decision"].values()) == pytest.approx(summary["regret"])
    assert sum(habit.regret for habit in habits) / 500 == pytest.approx(summary["regret"], rel=1e-3)
    assert summary["regret_by_habit"] == {habit.name: habit.regret / 500 for habit in habits}
    for habit in habits:
        assert 0 < habit.typical.regret <= habit.worst.regret
        for case in habit.typical, habit.worst:
            move = Series(Rules(), 3).replay(case.game, case.actions).moves[case.step]
            choice = Choice(move.position)
            made = choice.option(move.action)
            assert made["regret"] == pytest.approx(case.regret, abs=1e-4)
            assert choice.habit(made) == habit.name


def test_intervals_follow_students_t():
    assert [student_t(n) for n in (2, 10, 30, 10**6)] == pytest.approx(
        [4.303, 2.228, 2.042, 1.960], abs=0.001
    )
    assert mean_of([1, 2, 3]).ci95 == pytest.approx((2 - 2.4843, 2 + 2.4843), abs=0.001)
    assert mean_of([5]) == (5, None)
    assert ratio_of([1, 0, 1], [1, 1, 2]).value == pytest.approx(0.5)
    assert ratio_of([0], [0]) is None


def test_json_stands_alone_on_standard_output():
    status, out, _ = yahtzee(
        "evaluate", "Expert", "expert", "--games", 1, "--rules", "OFFICIAL", "--json"
    )
    result = json.loads(out)
    assert (status, result["rules"], result["games"], result["seed"]) == (0, "official", 1, 0)
    assert [(a["name"], a["ci95"]) for a in result["agents"]] == [
        ("Expert", None),
        ("expert", None),
    ]
    assert result["differences"][0]["mean"] == 0
    assert result["optimum"] == Solver("official").optimum


@pytest.mark.slow
def test_with_no_arguments_the_baselines_meet_the_newest_run(tiny_run):
    baselines = ["random", "greedy", "casual", "expert"]
    assert [agent["name"] for agent in evaluate(games=2)["agents"]] == baselines
    for name in ("b", "a"):
        shutil.copytree(tiny_run, f"runs/{name}", copy_function=shutil.copyfile)
    rows = re.findall(r"(?m)^(\S+) +[\d.]+ ± ", yahtzee("evaluate", "--games", 20).out)
    assert rows == [*baselines, str(Path("runs/a"))]


@pytest.mark.parametrize("command", ["evaluate", "duel"])
def test_a_glob_of_runs_may_match_folders_of_charts(command, tiny_run):
    runs = [str(shutil.copytree(tiny_run, Path("runs", name))) for name in "ab"]
    Charts("runs/mine", "tiny").log({"loss": 1}, 1)
    status, out, err = yahtzee(command, *sorted(Path("runs").iterdir()), "--games=2", "--json")
    assert status == 0, err
    assert [agent["name"] for agent in json.loads(out)["agents"]] == runs
    assert ("mine has charts but no weights" in err, "baselines" in err) == (True, False)
    assert "not a run folder" in refusal(command, "runs/mine", "runs/~baselines")


@pytest.fixture
def users_agent(request):
    def write(moves):
        module = "mine_" + re.sub(r"\W", "_", request.node.name)
        Path(f"{module}.py").write_text(
            "import numpy as np\n"
            "class Mine:\n"
            "    def __init__(self, rules): print('chatter', rules.joker)\n"
            f"    def act(self, observations, masks): return {moves}\n"
        )
        return f"{module}:Mine"

    return write


def test_a_users_agent_is_graded_and_its_prints_stay_out_of_the_json(users_agent):
    spec = users_agent("masks.argmax(axis=1)")
    _, out, err = yahtzee("evaluate", spec, "--games", 20, "--json")
    assert json.loads(out)["agents"][0]["regret"] > 100
    assert "chatter none" in err


@pytest.mark.parametrize(
    ("moves", "cause"),
    [
        ("np.zeros(len(masks), int)", "illegal action 0 (roll all five dice)"),
        ("np.full(len(masks), 44)", "action 44"),
        ("np.zeros((len(masks), 2), int)", "shape (5, 2)"),
        ("np.zeros(len(masks))", "float64"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_an_agents_error_is_reported_with_its_name_and_the_position(users_agent, moves, cause):
    message = refusal("evaluate", users_agent(moves), "--games", 5)
    assert cause in message
    assert re.search(r"The agent 'mine_.*:Mine'.*Position: dice( \d){5}, rolls left \d", message)


@pytest.mark.parametrize("players", [2, 3, 8])
def test_identical_agents_come_out_even(players):
    result = duel(["expert"] * players, games=100, rules="tiny")
    assert result["games"] == -(-100 // players) * players
    for agent in result["agents"]:
        assert [agent["win_rate"], *agent["ci95"]] == pytest.approx([1 / players] * 3, abs=1e-6)


@pytest.mark.slow
def test_a_duel_finds_the_better_agent_and_that_a_yahtzee_or_the_upper_bonus_helps_to_win():
    result = json.loads(yahtzee("duel", "greedy", "optimal", "--games", 2000, "--json").out)
    greedy, optimal = result["agents"]
    assert optimal["ci95"][0] > 0.65
    assert greedy["win_rate"] + optimal["win_rate"] == pytest.approx(1)
    yahtzees = duel(["optimal"] * 2, 6000, adjust=False)["feats"]["yahtzee"]
    assert yahtzees["rate"] == pytest.approx(0.337, abs=0.02)
    assert yahtzees["lone_win_rate"] == pytest.approx(0.84, abs=0.03)
    assert "Order of play" in yahtzee("duel", "random", "random", "--games", 1).out


@pytest.mark.parametrize("name", ["greedy", "casual", "expert", "optimal", "ppo", "ppo-versus"])
def test_agents_are_graded_under_the_rules_that_they_were_made_for(name):
    agents = {"it": load_agent(name, "official"), "random": load_agent("random")}
    assert evaluate(agents, 2)["rules"] == duel(agents, 2)["rules"] == "official"
    with pytest.warns(UserWarning, match="'it' was made for the rules official"):
        assert evaluate(agents | {"other": load_agent("greedy")}, 2)["rules"] == "classic"


def test_a_run_graded_under_other_rules_than_its_own_says_so(tiny_run):
    _, _, err = yahtzee("evaluate", tiny_run, "--rules", "official", "--games", 2)
    assert "was made for the rules classic, and plays here under official" in err


def test_an_environments_position_as_the_start_gives_the_rules():
    env = gym.make("YahtzeeTiny-v0")
    env.reset(seed=0)
    assert evaluate("greedy", 2, start=env.unwrapped.position)["rules"] == "tiny"


def printed_differences(agents, **arguments):
    result = evaluate(agents, 50, rules="tiny", **arguments)
    *_, table = evaluation_blocks(result)
    return {name: cells for name, *cells in table.rows}


@pytest.mark.parametrize("target", [None, 40])
def test_the_printed_differences_lead_with_the_users_agent(target):
    others = {"random": "random", "greedy": "greedy", "optimal": "optimal"}
    first = printed_differences({"mine": "expert"} | others, target=target)
    assert list(first) == ["mine - greedy", "mine - random", "mine - optimal"]
    assert first == printed_differences(others | {"mine": "expert"}, target=target)
    assert float(first["mine - random"][0].split()[0]) > 0


def test_without_a_users_agent_the_differences_lead_with_the_best_heuristic():
    rows = printed_differences(["expert", "random", "greedy"])
    assert list(rows) == ["expert - greedy", "expert - random"]


def test_two_agents_of_the_users_are_each_compared_with_all_the_others():
    rows = printed_differences({"greedy": "greedy", "a": "expert", "b": "random"})
    assert list(rows) == ["a - b", "a - greedy", "b - greedy"]


def test_a_users_agent_is_theirs_even_under_a_built_in_name():
    mine = load_agent("expert", "tiny")
    rows = printed_differences({"ppo": mine, "dqn": mine, "greedy": "greedy"})
    assert list(rows) == ["ppo - dqn", "ppo - greedy", "dqn - greedy"]
