"""Agents with memory play in a batch as they do in a loop over one game."""

import copy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import RecurrentPPO

from helpers import refusal
from yahtzee_agents import (
    TextAgent,
    duel,
    evaluate,
    exam,
    exploitability,
    load_agent,
    make_vec_env,
    review,
)
from yahtzee_env import InputError, observation_slices

pytestmark = pytest.mark.filterwarnings("ignore:An illegal action")
TINY = {"rules": "tiny"}


class Counts:
    """Its move depends on how many it has made in the game."""

    moves = 0

    def act(self, observations, masks, starts):
        self.moves = np.where(starts, 0, 0 if starts.all() else self.moves) + masks.any(axis=1)
        weights = np.sin(np.outer(self.moves + observations[:, :9].argmax(1), np.arange(1, 13)))
        return np.where(masks, weights, -2).argmax(axis=1)


class OwnLoop:
    """SB3's loop for one game, which finds the start in the observation."""

    fixed_batch, ignores_masks = False, True

    def __init__(self, model):
        self.model, self.state, self.sees_table = model, None, model.observation_space.seats > 1

    def act(self, observations, masks):
        (seen,) = observations
        is_start = masks[0, 7:].all() and seen[observation_slices("tiny")["rolls_left"]][-1] == 1
        state = None if is_start else self.state
        actions, self.state = self.model.predict(observations, state, deterministic=True)
        return actions


def recurrent(**game):
    policy = {"lstm_hidden_size": 16, "net_arch": []}
    env = make_vec_env(2, "tiny", **game)
    model = RecurrentPPO(
        "MlpLstmPolicy", env, n_steps=8, batch_size=16, policy_kwargs=policy, seed=0
    )
    model.learn(16)
    for weights in model.policy.parameters():  # so that its moves vary, and depend on its memory
        torch.nn.init.normal_(weights, std=0.5)
    return model


def played(run, agents, **arguments):
    """Every game's card."""
    path = Path("games.csv")
    run(dict(zip("abc", agents, strict=False)), 24, csv=path, **TINY, **arguments)
    rows = sorted(path.read_text().splitlines())
    path.unlink()
    return rows


def test_an_agent_that_remembers_by_row_plays_perfectly():
    optimal, last = load_agent("optimal", "tiny"), {}
    open_boxes = observation_slices("tiny")["open"]

    def remembers(observations, masks):
        """It plays badly if a row's card is not the one that it had before, or a new one."""
        now = observations[:, open_boxes]
        before = last.get("open", now)[: len(now)]
        follows = (now <= before).all(axis=1) | now.all(axis=1)
        last["open"] = now
        return np.where(follows, optimal.act(observations, masks), masks.argmax(axis=1))

    assert evaluate(remembers, 500, **TINY)["agents"][0]["regret"] == 0
    remembers.fixed_batch = False
    last.clear()
    assert evaluate(remembers, 500, **TINY)["agents"][0]["regret"] > 0


@pytest.mark.parametrize(("run", "seats"), [(evaluate, 1), (duel, 2), (duel, 3)])
def test_an_agent_with_starts_plays_as_it_does_one_game_at_a_time(run, seats, monkeypatch):
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 7)
    together = played(run, [Counts(), Counts().act, "greedy"][:seats])
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 1)
    assert together == played(run, [Counts(), Counts(), "greedy"][:seats])


def test_starts_marks_the_first_move_of_each_game_from_any_position():
    firsts = []

    def agent(observations, masks, starts):
        firsts.append(int(starts.sum()))
        return masks.argmax(axis=1)

    evaluate(agent, 5000, start={"card": "ones=1"}, **TINY)
    assert firsts == [4096, *[0] * 7, 904, *[0] * 7]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("run", "seats", "game"), [(evaluate, 1, {}), (duel, 2, {}), (duel, 2, {"opponents": "random"})]
)
def test_recurrent_ppo_plays_as_in_its_own_loop(run, seats, game, monkeypatch):
    model = recurrent(**game)

    def forgets(observations):
        return model.predict(observations, deterministic=True)[0]

    forgets.sees_table, forgets.ignores_masks = bool(game), True
    together = played(run, [model] * seats)
    assert together == played(run, [load_agent(model)] * seats) != played(run, [forgets] * seats)
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 1)
    assert together == played(run, [OwnLoop(model) for _ in range(seats)])


@pytest.mark.slow
def test_recurrent_ppo_is_an_envs_opponent():
    model = recurrent()
    batch = gym.make_vec("YahtzeeVersus-v0", 4, opponents=model, **TINY)
    batch.reset(seed=[0, 1, 2, 3])
    actions = np.random.default_rng(0).integers(12, size=(40, 4))
    together = np.array([batch.step(row)[0] for row in actions])
    for game in range(4):
        alone = gym.make_vec("YahtzeeVersus-v0", 1, opponents=OwnLoop(model), **TINY)
        alone.reset(seed=[game])
        seen = [alone.step(row[game : game + 1])[0][0] for row in actions]
        np.testing.assert_array_equal(together[:, game], seen)


@pytest.mark.parametrize("make", [Counts, recurrent, lambda: load_agent(recurrent())])
def test_a_search_in_copies_leaves_the_opponents_memory_alone(make):
    games = []
    for searches in (False, True):
        env = gym.make("YahtzeeVersus-v0", opponents=make(), **TINY).unwrapped
        env.reset(seed=0)
        games.append([])
        for box in range(7, 12):
            for twin in (env.clone(0), copy.deepcopy(env)) * searches:
                twin.step(box)
            games[-1].append(env.step(box)[0])
    np.testing.assert_array_equal(*games)


def test_one_memory_is_refused_two_seats():
    agent = Counts()
    with pytest.raises(InputError, match="two seats or environments at once"):
        duel([agent, agent.act], 4, **TINY)
    first, second = evaluate([agent, agent], 20, **TINY)["agents"]
    assert first["regret"] == second["regret"]


def test_tools_for_single_positions_refuse_memory():
    model = recurrent()
    for tool in (exam, exploitability):
        for agent in (Counts(), model):
            with pytest.raises(InputError, match=r"has a memory, and .* single positions"):
                tool(agent, **TINY)
    (reviewed,) = review(model, game=0)["players"]
    assert reviewed["score"] == evaluate(model, 1)["agents"][0]["mean"]


def test_a_recurrent_zips_refusal_shows_a_factory_that_works():
    (model := recurrent()).save("model.zip")
    message = refusal("evaluate", "model.zip")
    Path("mine_recurrent.py").write_text(message[message.index("from sb3_contrib") :])
    assert played(evaluate, ["mine_recurrent:make"]) == played(evaluate, [model])


@pytest.mark.parametrize("as_method", [False, True])
def test_a_language_model_is_asked_only_about_games_with_a_move(as_method):
    sizes = []

    def ask(prompts):
        sizes.append(len(prompts))
        return ["Answer: roll all" if row % 2 else "" for row in range(len(prompts))]

    agent = TextAgent(ask, batch_size=100, progress=False, **TINY)
    evaluate(agent.act if as_method else agent, 20, **TINY)
    assert sizes[0] == 20 > sizes[-1]
