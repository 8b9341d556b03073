from unittest.mock import Mock

import numpy as np
import pytest

from helpers import card_without, within
from yahtzee_agents import duel, load_agent, train
from yahtzee_agents.players.protocol import Player, play_turns
from yahtzee_agents.players.td import WIN_PER_POINT, search
from yahtzee_agents.players.weights import load_trained
from yahtzee_env import Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game.position import Position, place
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.planning.plies import list_stages, solve_plies
from yahtzee_env.solver import TableSolver
from yahtzee_env.solver.endings import solve_endings
from yahtzee_env.solver.table_solver import from_observations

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


def without_search():
    network = load_trained("td-versus", Rules())[0]
    network.architecture = network.architecture.model_copy(update={"search_turns": 0})
    return network.as_agent()


@pytest.mark.parametrize("seat", [0, 1])
def test_search_reaches_the_end_from_the_last_two_turns(seat):
    observations, masks = played_until(11, seat, count=40).observe(seat)
    ours, exact = load_agent("td-versus").win_chances(observations), TableSolver()
    legal = masks > 0
    assert ours[legal] == pytest.approx(
        exact.move_values(observations)[legal], abs=400 * WIN_PER_POINT
    )


@pytest.mark.slow
@pytest.mark.parametrize("seat", [0, 1])
def test_search_loses_less_of_the_win_than_the_network_alone(seat):
    observations, masks = played_until(10, seat, count=300).observe(seat)
    searched, alone = (
        TableSolver().regret(observations, agent.act(observations, masks > 0)).mean()
        for agent in (load_agent("td-versus"), without_search())
    )
    assert searched < 0.5 * alone


def test_a_search_whose_leaves_are_exact_is_exact():
    """Its leaves are given the solver's entries, so any error is the search's own."""
    observations = played_until(9, 0, count=1).observe()[0]
    book, seats = rulebook_of(Rules()), from_observations(observations, Rules())[0].seats
    whole = list_stages(book, seats)
    known, entries = list(solve_plies(book, whole))[-3]

    def exact(mover, rival, rows, pairs):
        row = np.arange(len(pairs.movers)).repeat(np.diff(rows.starts))
        offset = np.arange(len(row)) - rows.starts[row] + rows.lowest[row] - known.lowest[row]
        is_open = (offset >= 0) & (offset < np.diff(known.starts)[row])
        stored = entries.take(known.starts[row] + offset, mode="clip")
        return np.where(is_open, stored, offset < 0).astype(np.float32)

    found = search(book, Mock(entries=exact), tuple(seats.ravel().tolist()))
    assert found == pytest.approx(solve_endings(book, seats)[0], abs=1e-6)
    assert ((found > 0.01) & (found < 0.99)).any()


def test_it_does_not_search_early_without_dice_out_of_turn_or_among_three():
    early, late, three = (
        played_until(6, 0, count=5),
        played_until(9, 0, count=5),
        played_until(9, 0, 3, 5),
    )
    odd = played_until(9, 0, count=5)
    odd.states[:, 1] = early.states[:, 1]
    for games, seat in (early, 0), (late, 1), (odd, 0), (three, 0):
        seen = games.observe(seat)[0]
        assert (
            load_agent("td-versus").win_chances(seen) == without_search().win_chances(seen)
        ).all()


@pytest.mark.slow
def test_search_changes_how_a_run_plays_and_not_what_it_learns():
    settings = SMALL | {"total_timesteps": 5000}
    plain, searching = (train("td-versus", f"{n}", settings | {"search_turns": n}) for n in (0, 8))
    assert len({(run / "weights.safetensors").read_bytes() for run in (plain, searching)}) == 1
    shares = [
        duel([run, "minimax"], 200)["agents"][0]["adjusted_win_rate"] for run in (plain, searching)
    ]
    assert shares[0] < shares[1]
    assert train("td-versus", "more", settings | {"start_from": searching})


@pytest.mark.slow
def test_self_play_learns_to_beat_perfect_solitaire_play_on_tiny():
    base = train("td", "base", SMALL | {"total_timesteps": 60_000})
    settings = {"start_from": base, "total_timesteps": 100_000, "learning_rate": 0.02}
    folder = train("td-versus", "versus", SMALL | settings)
    assert duel([folder, "optimal"], 6000)["agents"][0]["adjusted_ci95"][0] > 0.5


@pytest.mark.slow
def test_the_shipped_network_beats_optimal_without_search():
    ours = duel([without_search(), "optimal"], 4100, seed=12)["agents"][0]
    assert within(ours["adjusted_win_rate"], 0.5133, ours["adjusted_ci95"])
    assert ours["adjusted_ci95"][0] > 0.508


def test_at_a_table_of_four_it_gives_up_little_of_the_chance_that_tactician_sees():
    observations, masks = played_until(10, 1, players=4).observe(1)
    chances = load_agent("tactician").win_chances(observations)

    def given_up(name):
        chosen = load_agent(name).act(observations, masks.astype(bool))
        return (chances.max(axis=1) - chances[np.arange(len(chosen)), chosen]).mean()

    assert given_up("td-versus") < given_up("optimal")
