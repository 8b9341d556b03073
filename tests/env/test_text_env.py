import contextlib
import copy
import json
import pickle
import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

from helpers import ROOT
from yahtzee_env import InputError, Position, describe_move
from yahtzee_env.solver import RecordRegret, Solver
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.text.replies import MAX_REPLY

RECORDED = json.loads((ROOT / "tests/released/text/prompts.json").read_text())
HOUSE = {"dice": 2, "faces": 3, "boxes": {"päsch": {"alike": [2], "pays": 7}, "any": {}}}
# The first box allowed pays 9 here, and is the best move.
START = {"dice": [3, 3, 3], "card": {"ones": 3, "twos": 2, "yahtzee": 0}}
FAULTS = {
    "": "empty",
    "Nice dice!": "unreadable",
    "Answer: keep": "ambiguous",
    "Answer: ones": "illegal",
    "Answer: threes".rjust(MAX_REPLY + 1): "overlong",
}


def make(rules="tiny", **arguments):
    return gym.make("YahtzeeText-v0", rules=rules, **arguments)


def first_prompt(**arguments):
    return make(**arguments).reset(seed=0, options=START)[0]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("arguments", [{"reward": "regret"}, {"rules": HOUSE, "legal_moves": True}])
def test_gymnasiums_checker_passes(arguments):
    check_env(make(**arguments).unwrapped)


@pytest.mark.parametrize("game", RECORDED, ids=lambda game: str(game["arguments"]))
def test_the_prompts_are_those_that_were_released(game):
    env = make(**game["arguments"])
    prompts = [env.reset(seed=0, options=game["options"])[0]]
    prompts += [env.step(reply)[0] for reply in game["replies"]]
    assert [prompt.split("\n") for prompt in prompts] == game["prompts"]


@pytest.mark.parametrize("rules", ["mini", "official", HOUSE])
def test_a_game_in_words_is_the_game_in_numbers(rules):
    numbers = RecordRegret(gym.make("Yahtzee-v0", rules=rules))
    points, regret = make(rules), make(rules, reward="regret")
    (_, info), over, choose = numbers.reset(seed=3), False, random.Random(0).choice
    assert points.reset(seed=3)[0] == regret.reset(seed=3)[0]
    while not over:
        action = choose(np.flatnonzero(info["action_mask"]))
        position = Position(**numbers.unwrapped.position, rules=rules)
        reply = f"Answer: {describe_move(action, position)}"
        _, earned, over, _, info = numbers.step(action)
        prompt, *outcome, told = points.step(reply)
        assert (outcome, told["reply"]) == ([earned, over, False], "legal")
        assert regret.step(reply)[1] == pytest.approx(-info["regret"])
        assert prompt in points.observation_space
    assert (told["card"], str(info["score"]) in prompt) == (info["card"], True)
    with pytest.raises(ResetNeeded):
        points.step("Answer: roll all")


@pytest.mark.parametrize("reward", ["points", "regret"])
@pytest.mark.parametrize("reply", FAULTS, ids=FAULTS.values())
def test_a_reply_that_names_no_legal_move_pays_as_the_worst_one(reply, reward):
    observation, _ = gym.make("YahtzeeTiny-v0").reset(options=START)
    values = Solver("tiny").move_values(observation)
    worst = values[np.isfinite(values)].min() - values.max() if reward == "regret" else 0
    env = make(reward=reward)
    env.reset(seed=0, options=START)
    assert copy.deepcopy(env).step("Answer: threes")[1] > worst
    _, paid, _, _, info = env.step(reply)
    assert (paid, info["reply"], info["illegal_action"]) == (worst, FAULTS[reply], True)
    assert env.unwrapped.position["card"]["threes"] == 9


def test_points_need_no_solver_and_regret_refuses_a_game_too_large():
    huge = {
        "dice": 6,
        "faces": 8,
        "boxes": {f"{'long ' * 7}{n}": {"face": n % 8 + 1} for n in range(20)},
        "upper_target": 400,
        "upper_bonus": 9,
    }
    env = make(huge, legal_moves=True)
    assert env.reset(seed=0)[0] in env.observation_space
    assert env.step("")[1] == 0
    with pytest.raises(TooLargeError):
        make(huge, reward="regret")


def test_a_pickle_made_in_a_game_goes_on_the_same():
    env = make(legal_moves=True)
    env.reset(seed=1)
    assert pickle.loads(pickle.dumps(env)).step("roll all")[0] == env.step("roll all")[0]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_gymnasiums_batch_gives_a_prompt_and_takes_a_reply_for_each_game(mode):
    arguments = {"rules": "tiny", "template": "Würfel: {dice}\n{card}"}
    batch = gym.make_vec("YahtzeeText-v0", 2, vectorization_mode=mode, **arguments)
    envs, replies = [make(**arguments), make(**arguments)], ("Answer: twos", "¿qué?")
    with contextlib.closing(batch):
        first, (second, *_, info) = batch.reset(seed=0)[0], batch.step(replies)
    assert first == tuple(env.reset(seed=seed)[0] for seed, env in enumerate(envs))
    assert second == tuple(env.step(reply)[0] for env, reply in zip(envs, replies, strict=True))
    assert info["reply"].tolist() == ["legal", "unreadable"]


def test_a_template_keeps_braces_that_name_no_part():
    template = 'Würfel {dice} ({rolls_left}): {moves}. Say \\boxed{move} or {"answer": 1}'
    assert first_prompt(template=template) == (
        "Würfel 3 3 3 (1): roll all three dice; keep 3; keep 3 3; score 9 in threes; "
        'score 0 in straight. Say \\boxed{move} or {"answer": 1}'
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_template_file_means_the_same_however_it_was_saved(encoding):
    Path("mine.txt").write_bytes("Würfel: \r\n{dice}\r\n\r\n".encode(encoding))
    assert first_prompt(template="mine.txt") == "Würfel:\n3 3 3"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"template": "{dice} {crad}"}, "Did you mean 'card'"),
        ({"template": "{card}"}, "must have {dice}"),
        ({"template": "missing.txt"}, "No such file"),
        ({"template": "{dice}" * 4000}, "limit of 20,000"),
        ({"template": "{dice}", "legal_moves": True}, "put {moves} in"),
        ({"reward": "regrets"}, "Did you mean 'regret'"),
    ],
)
def test_a_bad_argument_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        make(**arguments)
