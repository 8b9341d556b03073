import numpy as np
import pytest

from helpers import card_without, within
from yahtzee_agents import duel, load_agent, train
from yahtzee_agents.players.networks.td.planners import WIN_PER_POINT
from yahtzee_agents.players.protocol import Player, play_turns
from yahtzee_env import Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game.position import Position, place

SMALL = {
    "rules": "tiny",
    "net_arch": [32, 32],
    "n_envs": 64,
    "validations": 1,
    "validation_games": 4,
}


def played_until(turn, seat, players=2, count=200):
    """Games of `expert`s in which `seat` is about to play this turn."""
    games, player = Games(count, Rules(), players), Player("expert", load_agent("expert"))
    games.seed(1)
    games.restart()
    for mover in range(turn * players + seat):
        play_turns(games, mover % players, player)
    return games


def test_the_games_last_turn_is_exact():
    observations = played_until(12, 1).observe(1)[0]
    ours, exact = (load_agent(n).win_chances(observations) for n in ("td-versus", "tactician"))
    assert 0.1 < ours.max(axis=1).mean() < 0.9
    assert ours == pytest.approx(exact, abs=200 * WIN_PER_POINT)


def test_the_turn_before_it_counts_on_the_rivals_best_reply():
    games = Games(1, Rules(), 2)
    own = Position((1, 2, 3, 4, 6), 0, card_without("yahtzee", chance=25))
    rival = Position((), 2, card_without("yahtzee"))
    for state, position in zip(games.states[0], (own, rival), strict=True):
        place(position, games.book, state[None])
    chance = load_agent("td-versus").win_chances(games.observe()[0]).max()
    assert chance == pytest.approx(1 - 0.046029, abs=1e-5)  # the rival needs a Yahtzee


@pytest.mark.parametrize("turn", [0, 6, 11])
def test_its_chances_are_close_to_those_from_the_solvers_score_distributions(turn):
    observations = played_until(turn, 0).observe()[0]
    ours, theirs = (load_agent(n).win_chances(observations) for n in ("td-versus", "tactician"))
    assert np.abs(ours.max(axis=1) - theirs.max(axis=1)).mean() < 0.015


def test_self_play_learns_to_beat_perfect_solitaire_play_on_tiny():
    base = train("td", "base", SMALL | {"total_timesteps": 60_000})
    settings = {"start_from": base, "total_timesteps": 100_000, "learning_rate": 0.02}
    folder = train("td-versus", "versus", SMALL | settings)
    assert duel([folder, "optimal"], 6000)["agents"][0]["adjusted_ci95"][0] > 0.5


def test_the_shipped_td_versus_beats_optimal_as_the_manual_states():
    ours = duel(["td-versus", "optimal"], 4100, seed=12)["agents"][0]
    assert within(ours["adjusted_win_rate"], 0.5133, ours["adjusted_ci95"])
    assert ours["adjusted_ci95"][0] > 0.508


def test_at_a_table_of_four_it_gives_up_little_of_the_chance_that_tactician_sees():
    observations, masks = played_until(10, 1, players=4).observe(1)
    chances = load_agent("tactician").win_chances(observations)

    def given_up(name):
        chosen = load_agent(name).act(observations, masks.astype(bool))
        return (chances.max(axis=1) - chances[np.arange(len(chosen)), chosen]).mean()

    assert given_up("td-versus") < given_up("optimal")
