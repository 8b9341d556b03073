"""The game on arrays, held to the kernels on the same dice."""

import copy
import functools
import importlib
from random import Random

import numpy as np
import pytest
import torch

from any_game import HOUSE, HUGE, made_up_game
from helpers import EVERY_RULES, random_moves, snapshot
from yahtzee_env import ArrayGame, ArrayState, resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine, presets
from yahtzee_env.game.rng import derive
from yahtzee_env.game.targets import top_score

COUNT = 24


@pytest.fixture(params=["numpy", "torch", pytest.param("jax.numpy", marks=pytest.mark.slow)])
def xp(request):
    return importlib.import_module(request.param)


def is_jax(xp):
    return xp.__name__ == "jax.numpy"


def compiled(xp, function):
    """Op by op, JAX would compile for seconds."""
    return importlib.import_module("jax").jit(function) if is_jax(xp) else function


def throws_of(games):
    """The number from which the kernels drew the dice that are now on the table."""
    seats, book = games.holds_dice().argmax(axis=1), games.book
    states = games.states[np.arange(games.count), seats]
    counters = (seats * book.n_boxes + states[:, engine.TURN]) * games.rules.rolls
    return derive(states[:, engine.KEY], counters + states[:, engine.ROLLS_LEFT]) % book.book.throws


def chosen_moves(games, masks, random):
    """A third of the games chase all dice alike, for the jokers. A tenth of moves are blind."""
    book, seats = games.book, games.holds_dice().argmax(axis=1)
    rolls = games.states[np.arange(games.count), seats, engine.ROLL]
    alike = book.hands.shown[rolls] == book.hands.counts[rolls].argmax(axis=1)[:, None] + 1
    keeps = alike @ (1 << np.arange(games.rules.dice))
    boxes = random_moves(masks * (np.arange(book.n_actions) >= book.n_keep_actions), random)
    chasing = np.where(masks[:, 0] & ~alike.all(axis=1), keeps, boxes)
    if book.yahtzee_box is not None:
        yahtzee = book.n_keep_actions + book.yahtzee_box
        chasing = np.where(alike.all(axis=1) & masks[:, yahtzee], yahtzee, chasing)
    moves = np.where(np.arange(games.count) % 3 == 0, chasing, random_moves(masks, random))
    anything = random.integers(book.n_actions, size=games.count)
    return np.where(random.random(games.count) < 0.1, anything, moves)


def on_host(array):
    return np.asarray(array.cpu() if torch.is_tensor(array) else array)


def play_side_by_side(xp, rules, players=1, target=None, count=COUNT, device=None):
    """Returns the kernels' finished games."""
    games = Games(count, resolve_rules(rules), players, players - 1, target)
    random = np.random.default_rng(0)
    games.seed(0)
    games.restart()
    game = ArrayGame(xp, rules, players, target, device)
    put = functools.partial(xp.asarray, device=device)
    start, step, observe = (compiled(xp, f) for f in (game.start, game.step, game.observe))
    state, steps_after_the_end = start(put(throws_of(games)), players - 1), 0
    while steps_after_the_end < 2:
        views = [games.observe(seat) for seat in range(players)]
        for seat, (observations, masks) in enumerate(views):
            ours = observe(state, seat) if players > 1 else observe(state)
            assert (ours[0].dtype, ours[0].shape[1]) == (xp.float32, game.observation_size)
            np.testing.assert_allclose(on_host(ours[0]), observations, rtol=3e-7, atol=1e-7)
            assert np.array_equal(on_host(ours[1]), masks)
        holds, playing = games.holds_dice(), ~games.finished()
        actions = chosen_moves(games, sum(masks for _, masks in views) > 0, random)
        before, after = games.states.copy(), games.states.copy()
        for seat in range(players):  # each moves only in the games in which it held the dice
            games.states[:] = before
            earned = games.move(actions, strict=False, seat=seat)[0]
            after[holds[:, seat]] = games.states[holds[:, seat]]
        games.states[:] = after
        state, rewards, ended = step(state, put(actions), put(throws_of(games)))
        expected = earned[:, None] if players == 1 else games.win_shares() * playing[:, None]
        np.testing.assert_allclose(rewards.tolist(), expected, rtol=1e-6)
        assert ended.tolist() == games.finished().tolist()
        assert state.card.tolist() == after[..., engine.CARD].tolist()
        assert state.score.tolist() == after[..., engine.SCORE].tolist()
        steps_after_the_end += not playing.any()
    return games


def a_made_up_game(seed):
    random = Random(seed)
    sizes = random.randint(1, 6), random.randint(2, 8), random.randint(1, 4)
    if seed % 2:  # few dice and faces, so that jokers and bonuses are common
        sizes = random.randint(2, 3), random.randint(2, 3), random.randint(2, 4)
    rules = made_up_game(random, *sizes, random.randint(0, 6), random.randint(1, 6))
    players = random.choice([1, 1, 1, 2, 3])
    has_target = players == 1 and random.random() < 0.4
    return rules, players, random.randint(0, top_score(rules) // 3) if has_target else None


@pytest.mark.slow
def test_made_up_games_go_as_in_the_kernels(xp):
    bonuses = 0
    for seed in range(8 if is_jax(xp) else 60):
        games = play_side_by_side(xp, *a_made_up_game(seed))
        bonuses += games.states[..., engine.BONUSES_EARNED].sum()
    assert bonuses > 0


@pytest.mark.slow
@pytest.mark.parametrize("rules", [*presets.NAMES, HOUSE, HUGE], ids=lambda rules: str(rules)[:12])
@pytest.mark.parametrize(("players", "target"), [(1, None), (1, 30), (2, None)])
def test_every_preset_and_house_game_goes_as_in_the_kernels(rules, players, target):
    play_side_by_side(np, rules, players, target)


@pytest.mark.parametrize("rules", EVERY_RULES, ids=str)
def test_yahtzees_jokers_and_bonuses_go_as_in_the_kernels(rules):
    bonuses = play_side_by_side(np, rules, count=300).states[..., engine.BONUSES_EARNED].sum()
    assert (bonuses > 0) == (rules.max_yahtzee_bonuses != 0)


@pytest.mark.slow
def test_eight_players_go_as_in_the_kernels():
    play_side_by_side(torch, "tiny", 8)


@pytest.mark.gpu
def test_games_on_a_gpu_go_as_in_the_kernels():
    for game in [("official", 1, None), *map(a_made_up_game, range(6))]:
        play_side_by_side(torch, *game, device="cuda")


@pytest.mark.slow
def test_the_tables_of_the_largest_game_that_the_rules_allow_fit_in_100_mb():
    boxes = {f"box {i}": {"face": 8, "pays": "all"} for i in range(20)}
    rules = {"dice": 6, "faces": 8, "rolls": 4, "upper_target": 960, "upper_bonus": 1}
    game = ArrayGame(np, rules | {"boxes": boxes}, players=8)
    assert 10**7 < sum(getattr(table, "nbytes", 0) for table in vars(game).values()) < 10**8


@pytest.mark.parametrize("action", [-5, -1, 44, 10**6])
def test_an_action_outside_the_space_scores_the_first_box_allowed(action):
    game = ArrayGame()
    state, rewards, _ = game.step(game.start(np.array(0)), np.array(action), np.array(1))
    assert (rewards.tolist(), state.card[0].tolist()) == ([5], [5] + [-1] * 12)


def test_integers_of_any_type_mean_the_same_and_other_numbers_are_refused(xp):
    game = ArrayGame(xp, "classic", 2)

    def results(kind):
        numbers = xp.asarray(np.arange(game.n_actions, dtype=kind))
        state = game.start(numbers, xp.asarray(np.ones(game.n_actions, kind)))
        rolled = game.with_roll(game.move(state, numbers)[0], numbers)
        seen = game.observe(state, xp.asarray(np.zeros(game.n_actions, kind)))
        arrays = *game.step(state, numbers, numbers)[0], *rolled, *seen
        return [(one.dtype, one.tolist()) for one in arrays]

    expected = results("int64")
    for kind in ("int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64"):
        assert results(kind) == expected, kind
    for action in (1.0, True):
        with pytest.raises(ValueError, match="action must be of an integer type"):
            game.move(game.start(0), action)


def test_a_game_can_be_pickled_and_copied(xp):
    device = importlib.import_module("jax").devices("cpu")[0] if is_jax(xp) else "cpu"
    game = ArrayGame(xp, "tiny", target=30, device=device)
    twins = game, snapshot(game), copy.deepcopy(game)
    seen = [compiled(xp, lambda one=one: one.observe(one.start(5))[0])() for one in twins]
    assert len({(type(one), str(one.tolist())) for one in seen}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("xp", [np, torch], ids=["numpy", "torch"])
@pytest.mark.parametrize("seed", range(20))
def test_a_state_rebuilt_from_an_observation_plays_on_as_the_game_does(xp, seed):
    game, random = ArrayGame(xp, *a_made_up_game(seed)), np.random.default_rng(0)
    state = game.start(random.integers(game.throws, size=50), game.players - 1)
    twins, observers = None, []  # along a first axis, one from each step so far
    while not game.finished(state).all():
        seen, masks = game.observe(state)
        new = game.state_of(seen[None])
        twins = ArrayState(*map(xp.concatenate, zip(twins, new, strict=True))) if twins else new
        observers.append(on_host(state.seat))
        for theirs, ours in zip(game.observe(twins), (seen, masks), strict=True):
            assert (theirs == ours).all()
        move = random_moves(on_host(masks), random), random.integers(game.throws, size=50)
        state, rewards, _ = game.step(state, *move)
        twins, paid, _ = game.step(twins, *(np.tile(one, (len(observers), 1)) for one in move))
        seats = (np.array(observers)[..., None] + np.arange(game.players)) % game.players
        assert np.array_equal(paid, np.take_along_axis(on_host(rewards)[None], seats, 2))
    assert game.finished(game.state_of(game.observe(state)[0])).all()


@pytest.mark.parametrize("rules", ["tiny", "classic", HOUSE], ids=["tiny", "classic", "house"])
def test_the_chances_of_the_rolls_are_the_shares_of_all_throws(rules):
    game, random = ArrayGame(np, rules), np.random.default_rng(0)
    throws = np.arange(game.throws)
    for action in random.integers(game.n_actions, size=8):
        state = game.start(np.full(game.throws, random.integers(game.throws)))
        actions = np.full(game.throws, action)
        after, thrown = game.move(state, actions)[0], game.step(state, actions, throws)[0]
        every_roll = game.with_roll(after, np.arange(game.n_rolls)[:, None]).hand[:, 0]
        shares = (thrown.hand == every_roll[:, None]).mean(axis=1)
        np.testing.assert_allclose(game.roll_chances(after)[0], shares, rtol=1e-6)


@pytest.mark.parametrize("players", [1, 3])
def test_a_restart_is_a_new_game_with_the_old_ones_rewards(players):
    game, random = ArrayGame(np, "tiny", players), np.random.default_rng(0)
    state, restarts = game.start(random.integers(game.throws, size=(5, 10)), players - 1), 0
    for _ in range(60):
        actions = random_moves(game.observe(state)[1], random)
        throws = random.integers(game.throws, size=(5, 10))
        plain, *results = game.step(state, actions, throws)
        state, rewards, ended = game.step(state, actions, throws, restart=True)
        np.testing.assert_equal([rewards, ended], results)
        for field, old, new in zip(state, plain, game.start(throws, players - 1), strict=True):
            np.testing.assert_equal([field[ended], field[~ended]], [new[ended], old[~ended]])
        restarts += ended.sum()
    assert restarts > 50


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"xp": "torch"}, "xp must be numpy, torch or jax.numpy"),
        ({"players": 9}, "players must be a whole number from 1 to 8"),
        ({"players": 2, "target": 200}, "played for alone"),
        ({"target": -1}, "target must be"),
        ({"rules": "yahtze"}, "yahtze"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ArrayGame(**arguments)
