import copy
import re
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest

from any_game import HOUSE
from helpers import ROOT, python, scalars, snapshot, within
from yahtzee_agents import evaluate, load_agent
from yahtzee_env import decode_observation
from yahtzee_env.jax import Env
from yahtzee_env.solver import Solver

pytestmark = pytest.mark.slow


def keys(seed, *shape):
    return jax.random.split(jax.random.key(seed), shape)


def new_games(env, count):
    return jax.jit(jax.vmap(env.init))(keys(0, count))  # op by op, it would compile for seconds


def random_games(env, count, steps, step=None):
    """Every state of `count` games, along a first axis for the steps."""

    def one(state, key):
        choice, dice = jax.random.split(key)
        action = jax.random.categorical(choice, jnp.log(state.legal_action_mask))
        state = (step or env.step)(state, action, dice)
        return state, state

    play = jax.jit(
        lambda first, later: jax.lax.scan(jax.vmap(one), jax.vmap(env.init)(first), later)
    )
    return jax.device_get(play(keys(0, count), keys(1, steps, count))[1])


def same(one, other):
    return jax.tree.all(jax.tree.map(np.array_equal, one, other))


@pytest.mark.parametrize(
    ("rules", "players", "target"),
    [("classic", 1, None), ("tiny", 1, 12), ("mini", 2, None), (HOUSE, 3, None)],
)
def test_games_run_under_jit_vmap_and_scan_and_then_stay_as_they_are(rules, players, target):
    env = Env(rules, players, target)
    states = random_games(env, 200, len(env.rules.boxes) * env.rules.rolls * players + 1)
    assert states.observation.shape[2:] == env.observation_shape
    assert states.legal_action_mask.shape[2:] == (env.num_actions,)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(states)} == {"bool", "float32", "int32"}
    before, last = (jax.tree.map(lambda leaf, at=at: leaf[at], states) for at in (-2, -1))
    assert before.terminated.all()
    assert same(last, before._replace(rewards=np.zeros((200, players))))
    assert not (states.truncated.any())
    assert last.legal_action_mask.all()  # as in pgx, so that a masked softmax is not NaN
    scores, returns = last.game.score, states.rewards.sum(axis=0)
    if players > 1:
        assert np.array_equal(returns > 0, scores == scores.max(axis=1, keepdims=True))
        np.testing.assert_allclose(returns.sum(axis=1), 1, rtol=1e-6)
        assert set(states.current_player[0].tolist()) == set(range(players))
    else:
        assert np.array_equal(returns, scores if target is None else scores >= target)
        assert returns.std() > 0


def test_perfect_play_scores_the_optimum():
    env, agent, count = Env("tiny"), load_agent("optimal", "tiny"), 20_000
    state, step = new_games(env, count), jax.jit(jax.vmap(env.step))
    for dice in keys(1, len(env.rules.boxes) * env.rules.rolls, count):
        state = step(state, agent.act(state.observation, state.legal_action_mask), dice)
    scores = np.asarray(state.game.score[:, 0])
    margin = 1.96 * scores.std() / count**0.5
    assert within(scores.mean(), Solver("tiny").optimum, [-margin, margin])


def test_an_illegal_move_scores_the_first_box_allowed():
    env, key = Env(), jax.random.key(0)
    first = state = jax.jit(env.init)(key)
    step = jax.jit(env.step)
    ones = decode_observation(state.observation).points["ones"]
    for action in (30, 30, 31, 31):  # two rolls; `ones`, and again
        state = step(state, action, key)
    assert (state.game.card[0] >= 0).tolist() == [True, True] + [False] * 11
    assert step(first, 99, key).rewards.tolist() == [ones]


def test_a_step_compiles_once():
    env, traces = Env("tiny", 2), []
    step = jax.jit(lambda *arguments: traces.append(1) or env.step(*arguments))
    state = jax.jit(env.init)(jax.random.key(0))
    for key in keys(0, 30):
        state = step(state, 0, key)
    assert (len(traces), bool(state.terminated)) == (1, True)


def test_a_game_that_ends_can_give_way_to_a_new_one():
    env = Env("tiny")
    states = random_games(env, 50, 40, env.step_and_reset)
    assert states.legal_action_mask.any(axis=-1).all()
    assert (states.terminated.sum(axis=0) >= 3).all()
    assert (states.game.card[states.terminated] == -1).all()
    in_order = Env("base=tiny, in_order=true")  # in which a new game has illegal moves
    states = random_games(in_order, 5, 20, in_order.step_and_reset)
    assert not states.legal_action_mask[states.terminated][:, -1].all()


def test_a_state_takes_the_changes_that_pgxs_auto_reset_makes():
    env = Env("tiny", 2)

    def step(state, action, key):
        dice, new = jax.random.split(key)
        state = env.step(state.replace(terminated=jnp.bool_(False)), action, dice)
        kept = {name: getattr(state, name) for name in ("terminated", "truncated", "rewards")}
        return jax.lax.cond(state.terminated, lambda: env.init(new).replace(**kept), lambda: state)

    states = random_games(env, 20, 60, step)
    assert (states.terminated.sum(axis=0) >= 2).all()
    assert np.array_equal(states.rewards.sum(axis=-1), states.terminated)
    assert (states.game.card[states.terminated] == -1).all()


def test_an_env_can_be_pickled_and_copied_and_takes_an_unsigned_keep():
    env, key = Env("tiny"), jax.random.key(0)
    state = jax.jit(env.init)(key)
    for twin in snapshot(env), copy.deepcopy(env):
        assert same(jax.jit(twin.step)(state, jnp.uint32(1), key), jax.jit(env.step)(state, 1, key))


def test_an_agent_that_searches_a_rebuilt_state_is_graded():
    sizes = {"dice": 2, "faces": 4, "rolls": 2, "upper_target": 0, "upper_bonus": 0}
    env = Env({"base": "tiny", "boxes": {"chance": {}}} | sizes)

    def worth(state, action):
        after = env.move(state, action)
        rolled = jax.vmap(env.roll, (None, 0))(after, jnp.arange(env.num_rolls))
        points = jax.vmap(env.move, (0, None))(rolled, env.num_actions - 1).rewards[:, 0]
        return after.rewards[0] + env.roll_chances(after) @ points

    @jax.jit
    @jax.vmap
    def search(observation, mask):
        values = jax.vmap(worth, (None, 0))(env.state_of(observation), jnp.arange(env.num_actions))
        return jnp.where(mask, values, -jnp.inf).argmax()

    assert evaluate(search, 200, rules=env.rules)["agents"][0]["best_move_rate"] == 1
    with pytest.raises(ValueError, match="needs sees_table = True"):
        Env(env.rules, players=2).state_of(np.zeros(env.observation_shape))
    with pytest.raises(ValueError, match="is in bfloat16"):
        env.state_of(jnp.zeros(env.observation_shape, jnp.bfloat16))


def test_mctx_finds_the_solvers_values_by_searching_the_move_and_the_dice():
    sizes = {"dice": 2, "faces": 4, "rolls": 2, "upper_target": 0, "upper_bonus": 0}
    env = Env({"base": "tiny", "boxes": {"chance": {}}} | sizes)
    every_roll = jax.jit(jax.vmap(lambda roll: env.roll(env.init(jax.random.key(0)), roll)))
    state, zeros = every_roll(jnp.arange(env.num_rolls)), jnp.zeros(env.num_rolls)

    def logits(state):
        return jnp.where(state.legal_action_mask, 0.0, -1e9)

    def decide(params, key, actions, state):
        after = jax.vmap(env.move)(state, actions)
        chances = jnp.log(jax.vmap(env.roll_chances)(after))
        return mctx.DecisionRecurrentFnOutput(chance_logits=chances, afterstate_value=zeros), after

    def roll(params, key, outcomes, after):
        state = jax.vmap(env.roll)(after, outcomes)
        return mctx.ChanceRecurrentFnOutput(
            action_logits=logits(state), value=zeros, reward=state.rewards[:, 0], discount=zeros + 1
        ), state

    # Leaves are valued at 0, so the values come from the environment alone, and a little low.
    root = mctx.RootFnOutput(prior_logits=logits(state), value=zeros, embedding=state)
    tree = mctx.stochastic_muzero_policy(
        (), jax.random.key(1), root, decide, roll, 2000, max_depth=4, pb_c_init=1e5
    ).search_tree
    searched = tree.summary().qvalues[:, : env.num_actions]
    exact = Solver(env.rules).move_values(state.observation)
    assert np.ptp(exact, axis=1).min() >= 1
    np.testing.assert_allclose(searched, exact, rtol=0.07)


def test_a_move_and_a_roll_make_a_step():
    env = Env("mini", 2)
    state, move, step = jax.jit(env.init)(jax.random.key(0)), jax.jit(env.move), jax.jit(env.step)
    every_roll = jax.jit(jax.vmap(env.roll, (None, 0)))
    for turn, key in enumerate(keys(1, 60)):
        after, state = move(state, turn % 3), step(state, turn % 3, key)
        rolled = jax.device_get(every_roll(after, jnp.arange(env.num_rolls)))
        outcome = (rolled.game.hand == state.game.hand).argmax()
        assert same(jax.tree.map(lambda leaf, at=outcome: leaf[at], rolled), state)
        assert env.roll_chances(after)[outcome] > 0
    assert state.terminated


def test_a_jitted_policy_compiles_once_when_it_is_graded():
    traces = []

    def first_move(observations, masks):
        traces.append(observations.shape)
        return jnp.argmax(
            masks * (observations[:, :1] + jnp.cos(jnp.arange(masks.shape[1])) + 2), 1
        )

    def unpadded(observations, masks):
        return np.argmax(masks * (observations[:, :1] + np.cos(np.arange(masks.shape[1])) + 2), 1)

    unpadded.fixed_batch = False
    jitted, plain = evaluate([jax.jit(first_move), unpadded], 5000, rules="mini")["agents"]
    assert len(traces) == 1
    assert jitted | {"name": ""} == plain | {"name": ""}


@pytest.mark.parametrize("target", [None, 200])
def test_observations_in_bfloat16_are_graded_correctly_or_refused_with_the_cause(target):
    env, solver = Env("tiny"), Solver("tiny")
    if target:
        rules = {"base": "tiny", "boxes": {"low": {"pays": 97}, "high": {"pays": 111}}}
        env = Env(rules | {"upper_target": 0, "upper_bonus": 0}, target=target)
        solver = Solver(env.rules, target)
    observations, refusals = random_games(env, 20, 3).observation.reshape(60, -1), []
    with pytest.raises(ValueError, match="is in bfloat16, which has too few digits"):
        solver.move_values(observations.astype(jnp.bfloat16))
    for exact, rounded in zip(
        observations, observations.astype("bfloat16").astype("f4"), strict=True
    ):
        try:
            np.testing.assert_array_equal(solver.move_values(rounded), solver.move_values(exact))
        except ValueError as error:
            refusals.append(str(error))
    assert refusals or not target
    assert all("rounded to bfloat16" in refusal for refusal in refusals)


def test_a_python_without_jax_never_imports_it_and_is_told_the_extra():
    code = """
import sys, gymnasium, yahtzee_env, yahtzee_agents
gymnasium.make("Yahtzee-v0").reset(), yahtzee_env.ArrayGame(), yahtzee_agents.evaluate("greedy", 2)
assert "jax" not in sys.modules
sys.modules["jax"] = None
import yahtzee_env.jax"""
    assert re.search(r'needs the jax extra.*install "\.\[jax\]"', python(code, False).stderr)


def test_the_ppo_example_learns_mini_and_draws_the_charts():
    runpy.run_path(ROOT / "examples/jax_ppo.py")["main"](500_000)
    (folder,) = Path("runs").glob("jax-ppo-*")
    regrets = [regret for _, regret in scalars(folder)["agents/mini/regret"]]
    assert regrets[-1] < evaluate("greedy", 2000, rules="mini")["agents"][0]["regret"] < regrets[0]
