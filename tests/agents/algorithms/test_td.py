from pathlib import Path

import numpy as np
import pytest

from any_game import HOUSE, HUGE
from helpers import card_without, within, yahtzee
from yahtzee_agents import evaluate, train
from yahtzee_agents.algorithms.td import AS_PLANNED, play_as_planned, random_scoring_moves
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.players.td import HIT_RATES, bonus_chances
from yahtzee_env import Cards, Model
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.position import Position
from yahtzee_env.game.rules import resolve_rules
from yahtzee_env.planning.lattice import new_turns
from yahtzee_env.planning.scoring_moves import cards_at
from yahtzee_env.planning.value_functions import estimate_scoring_moves

SMALL = {"net_arch": [32, 32], "n_envs": 64, "validations": 1, "validation_games": 20}


def value_function(cards):
    """Uneven, so that no two moves tie."""
    return 9.1 * cards.turns_left + np.sin(cards.filled + 0.37 * cards.upper_total)


class OnWorth:
    def __init__(self, rules):
        self.model = Model(rules)

    def act(self, observations, masks):
        return self.model.plan(observations, value_function).argmax(axis=1)


def dealt(count, rules):
    games = Games(count, resolve_rules(rules))
    games.seed(3)
    games.restart()
    return games


@pytest.mark.parametrize("rules", ["official", "tiny", HOUSE, {"base": "mini", "rolls": 1}])
def test_the_learner_plays_and_values_a_turn_as_the_public_model_does(rules):
    games, model, rows = dealt(70, rules), Model(rules), np.arange(70)
    for turn in range(1, games.book.n_boxes + 1):
        slow, expected = dealt(70, rules), model.plan_turn(games.observe()[0], value_function)
        slow.states[:] = games.states
        while (going := slow.states[:, 0, engine.TURN] < turn).any():
            slow.take_dice_away(~going)
            slow.move(Player("slow", OnWorth(rules)).choose(slow))
        points = estimate_scoring_moves(games.book, value_function, games.mdp_states(rows))[1]
        planned = play_as_planned(
            games, 0 * rows, points, 0 * rows + AS_PLANNED, new_turns(games.book)
        )
        assert planned == pytest.approx(expected, abs=1e-4)
        # Keeps of equal value lead to different dice, so a few games may diverge.
        same = games.states[..., : engine.ROLL] == slow.states[..., : engine.ROLL]
        assert same.all(axis=(1, 2)).mean() > 0.9
    assert games.finished().all()


def test_random_scoring_moves_reach_every_afterstate():
    games, rows = dealt(2000, "official"), np.arange(2000)
    games.begin_at(Position((), 2, card_without("twos", "sixes", "chance", yahtzee=50)))
    moves, points = estimate_scoring_moves(games.book, value_function, games.mdp_states(rows))
    np.random.seed(0)
    forced_moves = random_scoring_moves(moves, 0.5)
    assert (forced_moves != AS_PLANNED).mean() == pytest.approx(0.5, abs=0.04)
    play_as_planned(games, 0 * rows, points, forced_moves, new_turns(games.book))
    cards = cards_at(games.book, moves.indices)
    reached = games.mdp_states(rows[forced_moves != AS_PLANNED])[:, 2:4]
    assert set(map(tuple, reached)) == set(zip(cards.filled, cards.upper_total, strict=True))
    assert len(set(map(tuple, reached))) == 6 + 6 + 1


@pytest.mark.slow
def test_td_learns_tiny_almost_perfectly():
    folder = train("td", None, SMALL | {"rules": "tiny", "total_timesteps": 60_000})
    assert evaluate(folder, 2000)["agents"][0]["regret_ci95"][1] < 0.02


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:There is no regret")
def test_td_trains_on_a_game_too_large_to_solve(monkeypatch):
    monkeypatch.setattr("yahtzee_agents.evaluation.validation.BASELINE_GAMES", 4)
    folder = train("td", None, SMALL | {"rules": HUGE, "total_timesteps": 4096})
    learned, random = evaluate([folder, "random"], 20)["agents"]
    assert learned["regret"] is None
    assert learned["ci95"][0] > random["ci95"][1]


@pytest.mark.parametrize(
    ("rules", "stated"),
    [
        ("official", 0.0024),
        ("classic", 0.0031),
        ("yatzy", 0.062),
        ("maxi", 0.047),
        ("yacht", 0.055),
        ("mini", 0.0007),
    ],
)
def test_the_shipped_td_has_the_regret_that_the_manual_states(rules, stated):
    (agent,) = evaluate("td", 1000, seed=12, rules=rules)["agents"]
    assert within(agent["regret"], stated, agent["regret_ci95"])
    assert agent["regret_ci95"][1] < 2 * stated + 0.001


def test_every_table_calls_td_model_based():
    out = yahtzee("evaluate", "td", "ppo", "--rules", "tiny", "--games", 4, "--report", "r").out
    out += yahtzee("duel", "td", "ppo", "--rules", "tiny", "--games", 4).out
    assert (out.count("\ntd (model-based)"), out.count("model-based")) == (2, 2)
    assert "td</bdi> (model-based)" in Path("r/index.html").read_text(encoding="utf-8")


def test_bonus_chances_are_those_of_dice_that_hit_at_each_rate():
    boxes = {"ones": {"face": 1}, "twos": {"face": 2}, "any": {}}
    rules = {"dice": 2, "faces": 3, "upper_target": 4, "upper_bonus": 9, "boxes": boxes}
    is_open = [[1, 1, 1], [0, 1, 1], [0, 1, 1], [0, 0, 1], [0, 0, 1]]
    cards = Cards(np.array(is_open, bool), [0, 2, 0, 4, 3], 0, rules)
    hit = np.array(HIT_RATES)
    two, one = hit**2, 2 * hit * (1 - hit)
    expected = [two + one * two, two + one, two, np.ones(4), np.zeros(4)]
    assert np.allclose(bonus_chances(cards), expected)
