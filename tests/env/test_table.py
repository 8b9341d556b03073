from functools import partial

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.error import ResetNeeded
from pettingzoo.test import api_test, render_test, seed_test

from helpers import random_moves, snapshot
from yahtzee_env import (
    OBSERVATION_SIZE,
    SEAT_SIZE,
    SEAT_SLICES,
    Position,
    Rules,
    decode_observation,
)
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine

make = partial(pettingzoo.make, "aec", "yahtzee/table-v0")


def play(env, seed):
    """The order of the turns, each player's rewards and each one's score."""
    env.reset(seed=seed)
    random, turns = np.random.default_rng(seed), []
    rewards, scores = dict.fromkeys(env.agents, 0), {}
    for agent in env.agent_iter():
        observation, reward, over, _, info = env.last()
        rewards[agent] += reward
        scores[agent] = info["score"]
        action = None if over else random_moves(observation["action_mask"], random)
        if not over and action >= 31:
            turns.append(int(agent[-1]))
        env.step(action)
    return turns, list(rewards.values()), [scores[agent] for agent in rewards]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("players", "reward"), [(2, "win"), (3, "points"), (8, "win")])
def test_pettingzoos_own_tests_pass(players, reward):
    table = partial(make, players=players, reward=reward)
    api_test(table(), num_cycles=200)
    seed_test(table)
    render_test(table)


def test_turns_go_round_in_seat_order_from_whoever_starts():
    starters = set()
    for seed in range(12):
        turns, _, _ = play(make(players=3), seed)
        assert turns == [(turns[0] + turn) % 3 for turn in range(39)]
        starters.add(turns[0])
    assert starters == {0, 1, 2}


def test_points_add_up_to_each_score_and_the_winner_gets_1():
    _, rewards, scores = play(make(players=4, reward="points"), 1)
    assert rewards == scores
    assert play(make(players=4), 1)[1] == [float(score == max(scores)) for score in scores]


def test_equal_totals_share_the_win():
    games = Games(1, Rules(), players=3)
    games.states[..., engine.TURN] = 13
    games.states[0, :, engine.SCORE] = 200, 150, 200
    assert games.win_shares().tolist() == [[0.5, 0, 0.5]]


def test_players_see_their_own_block_first_and_no_dice_until_their_turn():
    env = make(players=3)
    env.reset(seed=0)
    first = env.agent_selection
    points = decode_observation(env.observe(first)["observation"]).points["chance"]
    env.step(43)
    second = env.agent_selection
    for agent, block in ((first, 0), (second, 2)):
        seats = env.observe(agent)["observation"][OBSERVATION_SIZE:].reshape(3, SEAT_SIZE)
        totals = seats[:, SEAT_SLICES["total"]].ravel() * 250
        assert totals == pytest.approx(np.eye(3)[block] * points)
    for agent in set(env.agents) - {second}:
        assert decode_observation(env.observe(agent)["observation"]).dice == ()
        assert not env.observe(agent)["action_mask"].any()
        assert not env.infos[agent]["dice"].any()


def test_a_pickle_of_the_table_goes_on_identically():
    env = make()
    env.reset(seed=2)
    twin = snapshot(env)
    for table in (env, twin):
        table.step(31)
    np.testing.assert_equal(env.last(), twin.last())


def rest_of_game(table):
    """Everything that the players are shown, when each makes their first legal move."""
    shown = []
    for agent in table.agent_iter():
        seen, _, over, _, _ = last = table.last()
        shown.append((agent, *last))
        table.step(None if over else seen["action_mask"].argmax())
    return shown


@pytest.mark.parametrize("reward", ["win", "points"])
def test_a_clone_has_the_tables_position_and_leaves_its_game_alone(reward):
    env = make(players=3, rules="tiny", reward=reward)
    env.reset(seed=2)
    for action in (8, 9, 0):
        env.step(action)
    twin, clone = snapshot(env), env.unwrapped.clone(0)
    np.testing.assert_equal(clone.state(), env.state())
    np.testing.assert_equal(clone.last(), env.last())
    clone.infos["player_0"]["dice"][:] = 9
    assert rest_of_game(clone)[-1][3]
    np.testing.assert_equal(env.infos, twin.infos)
    np.testing.assert_equal(rest_of_game(env), rest_of_game(twin))


def test_every_seats_dice_in_a_clone_come_from_its_seed_alone():
    def first_rolls(table):
        """Of the next six turns."""
        rolls = []
        for turn in range(6):
            table.step(31 + turn // 2)
            rolls.append(table.last()[4]["dice"].tolist())
        return np.array(rolls)

    one, other = make(), make()
    one.reset(seed=0)
    seed = next(s for s in range(1, 99) if other.reset(s) or other.state()[-1] == one.state()[-1])
    cloned = first_rolls(one.unwrapped.clone(seed))
    np.testing.assert_array_equal(cloned, first_rolls(other.unwrapped.clone(seed)))
    for table in (one.unwrapped.clone(seed + 1), one, other):
        differs = (cloned != first_rolls(table)).any(axis=1)
        assert differs[0::2].any()
        assert differs[1::2].any()


def test_a_clone_needs_a_started_table_and_a_valid_seed_and_prints_nothing(capsys):
    env = make(render_mode="human")
    with pytest.raises(ResetNeeded):
        env.unwrapped.clone()
    env.reset(seed=0)
    with pytest.raises(ValueError, match="seed must be a whole number"):
        env.unwrapped.clone(-1)
    assert capsys.readouterr().out
    env.unwrapped.clone(0).step(43)
    assert not capsys.readouterr().out


def test_options_and_bad_settings_are_refused():
    for position in ({"dice": [1] * 5}, {"positions": [None]}, Position(card={"ones": 3})):
        with pytest.raises(ValueError, match="takes no options"):
            make().reset(options=position)
    for players in (1, 9):
        with pytest.raises(ValueError, match="players must be a whole number from 2 to 8"):
            make(players=players)


def test_versus_rewards_the_win_once_at_the_end():
    from yahtzee_agents import load_agent

    envs = gym.make_vec("YahtzeeVersus-v0", 300, opponents=["random", "greedy"])
    agent, (observations, info) = load_agent("expert"), envs.reset(seed=0)
    wins, games = 0, 0
    for _ in range(80):
        actions = agent.act(observations[:, :OBSERVATION_SIZE], info["action_mask"])
        observations, rewards, over, _, info = envs.step(actions)
        seats = observations[:, OBSERVATION_SIZE:].reshape(300, 3, SEAT_SIZE)
        totals = seats[..., SEAT_SLICES["total"].start]
        assert ((rewards > 0) == (over & (totals[:, 0] == totals.max(axis=1)))).all()
        assert not seats[over][..., SEAT_SLICES["turns_left"]].any()
        wins, games = wins + rewards.sum(), games + over.sum()
    assert 0.55 < wins / games < 0.75


def test_a_seed_fixes_the_moves_of_a_random_opponent():
    env = gym.make("YahtzeeVersus-v0", opponents="random")

    def game():
        env.reset(seed=1)
        return [env.step(action)[0] for action in range(31, 44)]

    np.testing.assert_array_equal(game(), game())


def test_a_random_opponents_moves_in_one_slot_are_independent_of_the_others():
    def second_slot(count, first_action):
        envs = gym.make_vec("YahtzeeVersus-v0", count, opponents="random")
        envs.reset(seed=1)
        return [envs.step([first_action] + [31 + i] * (count - 1))[0][1] for i in range(13)]

    with pytest.warns(UserWarning, match="illegal action"):
        np.testing.assert_array_equal(second_slot(2, 0), second_slot(5, 31))


def test_the_state_shows_the_movers_dice_and_every_card_in_seat_order():
    env = make(players=3)
    env.reset(seed=0)
    env.step(43)
    state, mover = env.state(), env.agent_selection
    assert state in env.state_space
    own, blocks, turn = np.split(state, [OBSERVATION_SIZE, -3])
    np.testing.assert_array_equal(own, env.observe(mover)["observation"][:OBSERVATION_SIZE])
    np.testing.assert_array_equal(blocks, env.observe("player_0")["observation"][OBSERVATION_SIZE:])
    assert turn.tolist() == [agent == mover for agent in env.agents]


@pytest.mark.parametrize("truncated", [["player_0", "player_1", "player_2"], ["player_1"]])
def test_a_truncation_ends_the_game_for_everyone(truncated):
    env = make(players=3)
    env.reset(seed=0)
    env.unwrapped.truncations.update(dict.fromkeys(truncated, True))
    for _ in env.agent_iter(5):
        env.step(None if env.last()[3] else 43)
    assert env.agents == []
