import json
import re

import numpy as np
import pytest

from any_game import HUGE
from helpers import refusal, within, yahtzee
from yahtzee_agents import duel, load_agent
from yahtzee_agents.evaluation.duels import default_turns
from yahtzee_env import resolve_rules
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.solver import TableSolver, endings


class Graded:
    """An agent that asks the public solver for the regret of its own moves in the last turns."""

    sees_table = True
    fixed_batch = False  # it must see each move once

    def __init__(self, name, rules, turns):
        self.agent, self.solver = load_agent(name, rules, 0), TableSolver(rules)
        self.layout, self.turns, self.regret = layout_of(self.solver.rules), turns, 0.0

    def act(self, observations, masks):
        actions = self.agent.act(observations[:, : self.layout.size], masks)
        late = observations[:, self.layout.slices["open"]].sum(axis=1) <= self.turns
        if late.any():
            self.regret += float(self.solver.regret(observations[late], actions[late]).sum())
        return actions


@pytest.mark.parametrize(
    ("rules", "asked", "turns"),
    [("tiny", None, 5), ("tiny", 3, 3), ("tiny", 20, 5), ("mini", None, 2), ("official", None, 2)],
)
def test_win_regret_adds_up_each_sides_own_moves_in_the_turns_stated(
    rules, asked, turns, monkeypatch
):
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 16)
    agents = [Graded(name, rules, turns) for name in ("greedy", "expert")]
    result = duel(agents, 60, rules=rules, regret_turns=asked)
    assert result["regret_turns"] == turns
    for agent, figures in zip(agents, result["agents"], strict=True):
        assert figures["win_regret"] == pytest.approx(agent.regret / 60, rel=1e-4)
        assert agent.regret > 0


@pytest.mark.slow
def test_in_a_solved_game_the_regrets_account_for_the_win_rate():
    greedy, expert = duel(["greedy", "expert"], 20_000, rules="tiny")["agents"]
    expected = 0.5 + expert["win_regret"] - greedy["win_regret"]
    assert within(greedy["adjusted_win_rate"], expected, greedy["adjusted_ci95"])
    assert expected < 0.45


def test_perfect_play_has_no_win_regret_and_best_play_for_points_has_some():
    def perfect(observations):
        return TableSolver("tiny").move_values(observations).argmax(axis=1)

    perfect.sees_table = True
    ours, optimal = duel([perfect, "optimal"], 1000, rules="tiny")["agents"]
    assert (ours["win_regret"], ours["win_regret_ci95"]) == (0, [0, 0])
    assert optimal["win_regret_ci95"][0] > 0.003


def test_grading_changes_no_other_figure():
    plain, graded = (duel(["greedy", "random"], 50, rules="tiny", regret_turns=n) for n in (0, 5))
    for agent in graded["agents"]:
        agent.update(win_regret=None, win_regret_ci95=None)
    assert graded | {"regret_turns": 0} == plain


def test_no_slow_solve_starts_unasked(monkeypatch):
    monkeypatch.setattr(endings, "whole_game", None)
    assert duel(["greedy", "random"], 4, rules="mini")["regret_turns"] == 2
    many_dice = {"base": "tiny", "dice": 6, "faces": 8, "rolls": 4}
    assert [default_turns(resolve_rules(rules)) for rules in (many_dice, HUGE)] == [2, 2]
    monkeypatch.setenv("YAHTZEE_SOLVER_MB", "1")
    assert default_turns(resolve_rules("tiny")) == 2


@pytest.mark.parametrize(
    ("flags", "turns", "words"),
    [
        ([], 5, "in the whole game."),
        (["--regret-turns", "1"], 1, "in its last 1 turn only"),
        (["--regret-turns", "All", "--no-adjust"], 5, "in the whole game."),
        (["--regret-turns", "0"], 0, None),
        (["--no-adjust"], 0, None),
        (["expert"], 0, None),
    ],
)
def test_a_duel_says_which_turns_it_graded(flags, turns, words):
    command = "duel", "greedy", "random", "--rules", "tiny", "--games", 30, *flags
    result, out = json.loads(yahtzee(*command, "--json").out), yahtzee(*command).out
    regret = result["agents"][1]["win_regret"]
    assert (result["regret_turns"], regret is None) == (turns, not turns)
    if turns:
        assert words in out
        assert f" {100 * regret:.2f} ± " in out
    else:
        assert "Win regret:" not in out
        assert re.search(r"(?m)^random .* -$", out)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["all"], "Or grade only the last few turns"),
        (["11"], "too large to solve for two players with 11 turns left"),
        (["2", "expert"], "two players, not 3"),
        *(([bad], "whole number from 0 to 20") for bad in ("-1", "21", "1.5", "some", "")),
    ],
)
def test_turns_that_cannot_be_graded_are_refused(flags, cause):
    message = refusal("duel", "greedy", "random", "--games", 2, "--regret-turns", *flags)
    assert cause in message


def test_a_game_of_one_turn_is_graded_whole():
    result = duel(["random", "greedy"], 100, rules={"dice": 2, "boxes": {"any": {}}})
    assert result["regret_turns"] == 1
    assert np.greater(*(agent["win_regret"] for agent in result["agents"]))
