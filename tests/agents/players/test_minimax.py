import numpy as np
import pytest

from helpers import card_without, random_moves, yahtzee
from yahtzee_agents import duel, evaluate, load_agent
from yahtzee_agents.players.tactician import plays_exactly
from yahtzee_env import Position, describe_move, resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.game.position import place
from yahtzee_env.solver import Solver, TableSolver, endings
from yahtzee_env.solver.table_solver import from_observations, from_pair


def random_play(rules, count, players=2):
    """The movers' observations and masks, from every move of some games."""
    games, random, views = Games(count, resolve_rules(rules), players), np.random.default_rng(0), []
    games.seed(0)
    games.restart()
    while not games.finished().all():
        for seat in range(players):
            seen, masks = games.observe(seat)
            views.append((seen[masks.any(axis=1)], masks[masks.any(axis=1)] > 0))
            games.move(random_moves(masks, random), seat=seat)
    return map(np.concatenate, zip(*views, strict=True))


def view(*positions):
    games = Games(1, positions[0].rules, len(positions))
    for position, state in zip(positions, games.states[0], strict=True):
        place(position, games.book, state)
    return games.observe()


def test_on_a_solved_game_it_gives_up_no_share_of_the_win_where_tactician_does():
    seen, masks = random_play("tiny", 300)
    ours, theirs = (
        TableSolver("tiny").regret(seen, load_agent(name, "tiny").act(seen, masks))
        for name in ("minimax", "tactician")
    )
    assert ours.max() < 1e-6
    assert theirs.max() > 1e-3


def test_of_the_moves_that_win_most_often_it_takes_the_one_for_most_points():
    seen, masks = random_play("tiny", 300)
    shares = TableSolver("tiny").move_values(seen)
    points = np.where(
        shares >= shares.max(axis=1, keepdims=True) - 2e-7,
        Solver("tiny").move_values(seen),
        -np.inf,
    )
    chosen = Solver("tiny").move_values(seen)[
        np.arange(len(seen)), load_agent("minimax", "tiny").act(seen, masks)
    ]
    assert (chosen >= points.max(axis=1)).all()
    assert (points[np.arange(len(seen)), shares.argmax(axis=1)] < chosen - 1).any()


def test_on_yahtzee_it_is_tactician_until_the_end_is_within_reach_and_then_perfect():
    (seen, masks), rules = random_play("classic", 6), resolve_rules("classic")
    ours, theirs = (load_agent(name).act(seen, masks) for name in ("minimax", "tactician"))
    exact = plays_exactly(rules, from_observations(seen, rules)[0])
    turns = seen[:, -2 * 29 :][:, :13].sum(axis=1)  # the open boxes in the mover's seat block
    assert exact[turns <= 3].all()
    assert not exact[turns >= 7].any()
    assert (ours == theirs)[~exact].all()
    assert TableSolver().regret(seen[exact], ours[exact]).max() < 1e-6
    assert TableSolver().regret(seen[exact], theirs[exact]).max() > 1e-5


def test_the_largest_ending_of_three_turns_is_solved():
    card = card_without("fours", "fives", "sixes", ones=3, twos=6, threes=9, yahtzee=50)
    rules = resolve_rules("official")
    pair = from_pair([{"dice": [1, 2, 3, 4, 4], "card": card}, {"card": card}], rules)
    assert plays_exactly(rules, pair).all()


def test_its_move_does_not_depend_on_the_batch_or_on_earlier_questions():
    seen, masks = (rows[-60::3] for rows in random_play("classic", 4))
    agent = load_agent("minimax")
    endings._remembered.clear()
    together = agent.act(seen, masks)
    for i, action in enumerate(together):
        endings._remembered.clear()
        assert agent.act(seen[i], masks[i]) == action


@pytest.mark.parametrize(("players", "like"), [(1, "optimal"), (3, "tactician")])
def test_it_plays_as_optimal_alone_and_as_tactician_at_a_larger_table(players, like):
    seen, masks = random_play("tiny", 20, players)
    ours, theirs = (load_agent(name, "tiny").act(seen, masks) for name in ("minimax", like))
    assert (ours == theirs).all()


def test_without_dice_it_returns_0_and_out_of_turn_it_plays_as_tactician():
    own, full = Position((4, 5, 5, 6, 6), 2, card_without("chance")), Position(card=card_without())
    behind = Position(card=card_without("ones", "twos", "sixes"))
    rows = zip(view(full, full), view(behind, own), view(own, behind), strict=True)
    seen, masks = map(np.concatenate, rows)
    actions = load_agent("minimax").act(seen, masks).tolist()
    assert actions == [0, 0, load_agent("tactician").act(seen[2:], masks[2:])[0]]


def test_it_keeps_to_the_mask():
    own = Position((4, 5, 5, 6, 6), 2, card_without("chance"))
    seen, masks = view(own, Position(card=card_without(chance=29)))
    agent = load_agent("minimax")
    assert describe_move(agent.act(seen, masks)[0], own) == "keep 6 6"
    masks[0, :31] = 0
    assert describe_move(agent.act(seen, masks)[0], own) == "score 26 in chance"


@pytest.mark.slow
def test_it_takes_part_wherever_an_agent_is_named():
    assert duel(["minimax", "optimal"], 4000, rules="tiny")["agents"][0]["adjusted_ci95"][0] > 0.5
    assert evaluate("minimax", 20, rules="tiny")["agents"][0]["regret"] == pytest.approx(0)
    played = yahtzee("play", "minimax", "expert", "--rules", "tiny", "--pause", 0)
    assert (played.status, "minimax" in played.out) == (0, True)
