import json
import pickle
import re
import shutil
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.torch_layers import FlattenExtractor

from helpers import refusal, yahtzee
from yahtzee_agents import duel, evaluate, load_agent, load_model, make_vec_env
from yahtzee_env import box_action, keep_action
from yahtzee_env.game.rules import resolve_rules
from yahtzee_env.support.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:An illegal action")


def last_legal(observations, masks):
    return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)


class LastLegal:
    act = staticmethod(last_legal)


def stock(algorithm=PPO, env=None, **policy):
    small = {"buffer_size": 10} if algorithm is DQN else {"n_steps": 64}
    env = env or make_vec_env(1, "tiny")
    return algorithm("MlpPolicy", env, policy_kwargs=policy, seed=0, **small)


def figures(agent, **arguments):
    return evaluate({"it": agent}, 100, **arguments)


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_any_mix_of_agents_is_graded_under_names_of_their_own():
    one_by_one = np.vectorize(lambda _, mask: np.flatnonzero(mask)[-1], signature="(n),(m)->()")
    model = stock(MaskablePPO)
    mix = ["greedy", last_legal, LastLegal(), LastLegal(), one_by_one, model, model.predict]
    result = evaluate(mix, 20)
    means = {agent["name"]: agent["mean"] for agent in result["agents"]}
    assert result["rules"] == "tiny"
    assert means["last_legal"] == means["LastLegal"] == means["LastLegal 2"] == means["<lambda>"]
    assert means["greedy"] > means["MaskablePPO"] == means["MaskablePPO 2"]
    assert [agent["name"] for agent in duel(iter(mix), 7)["agents"]] == list(means)
    policy = load_agent(model.policy, preprocess="none")
    assert evaluate(policy, 20)["agents"][0]["mean"] == means["MaskablePPO"]


def test_a_class_or_a_function_of_one_game_is_told_what_to_give():
    with pytest.raises(InputError, match="'LastLegal' is a class"):
        evaluate(LastLegal)
    with pytest.raises(InputError, match=r"numpy\.vectorize"):
        evaluate(lambda observation, mask: mask.argmax(), 5, rules="tiny")


def test_a_function_can_say_that_it_is_model_based():
    def planner(observations, masks):
        return last_legal(observations, masks)

    planner.model_based = True
    agents = evaluate([planner, last_legal], 2, rules="tiny")["agents"]
    assert [agent["model_based"] for agent in agents] == [True, False]


def test_opponents_are_of_any_kind():
    model = stock()
    model.save("model.zip")
    opponents = [last_legal, model, "model.zip", load_agent("greedy", "tiny")]
    env = gym.make("YahtzeeVersus-v0", opponents=opponents, rules="tiny")
    batch = gym.make_vec("YahtzeeVersus-v0", 2, opponents=model, rules="tiny")
    sb3_batch = make_vec_env(2, "tiny", opponents=last_legal)
    env.reset(seed=0), batch.reset(seed=0), sb3_batch.reset()
    for action in range(7, 12):
        overs = env.step(action)[2], batch.step([action] * 2)[2], sb3_batch.step([action] * 2)[2]
        assert set(np.hstack(overs)) == {action == 11}


@pytest.mark.parametrize(
    "rules", ["tiny", "base=tiny, in_order=true", "base=tiny, joker=forced", "base=tiny, rolls=1"]
)
def test_fallback_plays_on_exactly_as_the_env_does(rules):
    from yahtzee_agents.players.loading import as_player
    from yahtzee_env.env.games import Games

    def blind(observations):
        return (observations @ np.arange(observations.shape[1])).astype(int) % 12

    ours, envs = Games(200, resolve_rules(rules)), Games(200, resolve_rules(rules))
    for games in (ours, envs):
        games.seed(1), games.restart()
    player, moves, illegal_moves = as_player(blind, ours.rules, illegal_action="fallback"), 0, 0
    while not envs.finished().all():
        moves += (~envs.finished()).sum()
        illegal_moves += envs.move(blind(envs.observe()[0]), strict=False)[1].sum()
        ours.move(player.choose(ours))
        np.testing.assert_equal(ours.states, envs.states)
    assert 0.1 < player.illegal_move_rate == illegal_moves / moves


def test_only_an_unmasked_model_plays_on_by_default():
    def always_rolls(observations):
        return np.zeros(len(observations), int)

    with pytest.raises(InputError, match="--illegal-action fallback"):
        figures(always_rolls, rules="tiny")
    rivals = duel([always_rolls, "greedy"], 10, rules="tiny", illegal_action="fallback")["agents"]
    assert [agent["illegal_move_rate"] for agent in rivals] == [0.5, 0]
    stock().save("model.zip")
    out = yahtzee("evaluate", "model.zip", "--games", 20).out
    assert re.search(r"model.zip: [\d.]+% of its moves were illegal", out)
    assert "illegal action" in refusal("duel", "model.zip", "greedy", "--illegal-action", "raise")


@pytest.mark.parametrize(
    ("algorithm", "policy"),
    [
        (PPO, {}),
        (PPO, {"net_arch": [], "share_features_extractor": False}),
        (MaskablePPO, {"net_arch": {"pi": [8, 9, 7], "vf": [4]}, "activation_fn": torch.nn.GELU}),
        (A2C, {"activation_fn": torch.nn.ReLU, "features_extractor_class": FlattenExtractor}),
        (DQN, {}),
        (DQN, {"net_arch": [np.int64(20)], "activation_fn": torch.nn.Tanh}),
    ],
)
def test_a_zip_plays_as_its_model_does(algorithm, policy):
    model = stock(algorithm, **policy)
    for weights in model.policy.parameters():  # this also makes a DQN differ from its target
        torch.nn.init.normal_(weights, std=0.5)
    model.save("model.zip")
    result = figures("model.zip")
    assert result == figures(model)
    assert (result["agents"][0]["illegal_move_rate"] == 0) == (algorithm is MaskablePPO)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ppo", "ppo-versus"])
def test_our_own_model_and_its_zip_play_as_its_weights_do(name):
    model = load_model(name, "official")
    model.save("model.zip")
    assert load_agent("model.zip").rules == load_agent(name, "official").rules
    agents = duel([name, model, "model.zip"], 30)["agents"]
    assert len({round(agent["mean"], 3) for agent in agents}) == 1


def test_a_model_that_learned_at_a_table_plays_at_one_of_that_size():
    stock(MaskablePPO, make_vec_env(1, "tiny", opponents="random")).save("model.zip")
    assert duel(["model.zip", "greedy"], 4)["rules"] == "tiny"
    assert "at a table of 2" in refusal("evaluate", "model.zip")
    assert "Ask for rules tiny" in refusal("duel", "model.zip", "greedy", "--rules", "classic")


def test_a_zip_is_known_by_its_content_and_hinted_at_by_its_stem():
    model = stock()
    model.save("ppo_lr0.001"), model.save("mine")
    assert figures("ppo_lr0.001") == figures(model) == figures(load_agent("ppo_lr0.001"))
    assert "Did you mean mine.zip?" in refusal("evaluate", "mine")
    Path("stats.pkl").write_bytes(pickle.dumps(LeavesAMark()))
    assert "nor the whole zip" in refusal("evaluate", "stats.pkl")
    assert not Path("mark").exists()


@pytest.mark.slow
@pytest.mark.filterwarnings("default::UserWarning")
def test_a_built_in_name_says_that_it_hides_a_run_or_a_zip(tiny_run):
    def note(agent):
        return yahtzee("evaluate", agent, "--games", 2).err

    assert "means" not in note("ppo")
    shutil.copytree(tiny_run, "ppo")
    assert "ppo means the built-in agent. For your own ppo in" in note("ppo")
    assert "write ./ppo\n" in note("ppo")
    assert "means" not in note("./ppo")
    assert figures("./ppo") == figures(tiny_run)
    stock().save("greedy")
    assert "write ./greedy.zip" in note("greedy")


def test_a_model_whose_observation_holds_the_mask_is_given_both():
    env = gym.make("YahtzeeTiny-v0")
    space = gym.spaces.Dict(obs=env.observation_space, mask=gym.spaces.MultiBinary(12))
    env = gym.wrappers.TransformObservation(env, lambda seen: None, space)
    model = PPO("MultiInputPolicy", env, seed=0)

    def by_hand(seen, masks):
        return model.predict({"obs": seen, "mask": masks}, deterministic=True)[0]

    assert figures(model) == figures(by_hand, rules="tiny", illegal_action="fallback")


@pytest.mark.parametrize(
    "game",
    [
        {"rules": "base=tiny, upper_bonus=40"},
        {"rules": "base=tiny, in_order=true"},
        {"rules": "official"},
        {"rules": {"base": "tiny", "boxes": {"a=b, c": {"pays": 3}, "sum": {}}}},
        {"rules": "tiny", "target": 30},
    ],
)
def test_a_model_and_its_zip_are_graded_in_the_game_that_it_learned(game):
    model = stock(MaskablePPO, make_vec_env(1, **game)).learn(64)
    model.save("model.zip")

    def by_hand(seen, masks):
        return model.predict(seen, action_masks=masks, deterministic=True)[0]

    truth = figures(by_hand, **game)
    assert figures(model) == figures("model.zip") == figures(MaskablePPO.load("model.zip")) == truth


@pytest.mark.slow
def test_a_target_that_set_env_left_behind_is_not_used():
    model = stock(MaskablePPO, make_vec_env(8, "tiny", target=10))
    model.set_env(env := make_vec_env(8, "tiny", target=50))
    model.learn(64).save("model.zip")
    assert figures(model)["target"] == 50
    for saved in ("model.zip", MaskablePPO.load("model.zip")):
        with pytest.raises(InputError, match="with --target"):
            figures(saved)
    model.observation_space = env.observation_space
    model.save("model.zip")
    assert figures("model.zip") == figures(model)


def test_an_unmarked_model_needs_its_rules():
    model = stock(MaskablePPO).learn(64)
    truth = figures(model)
    model.observation_space = gym.spaces.Box(-9, 9, (53,))
    model.save("model.zip")
    assert "give its rules: --rules" in refusal("evaluate", "model.zip", "greedy")
    assert "reads 53 numbers" in refusal("evaluate", "model.zip", "--rules", "mini")
    assert figures("model.zip", rules="tiny") == truth


@pytest.mark.parametrize("command", ["evaluate", "duel"])
def test_a_factorys_model_is_not_graded_on_the_default_rules(command):
    stock(env=make_vec_env(1, "official")).save("model.zip")
    code = "from stable_baselines3 import PPO; make = lambda rules: PPO.load('model.zip')"
    Path(f"{command}_official.py").write_text(code)
    message = refusal(command, f"{command}_official:make", "greedy")
    assert "learned official, so give its rules" in message


def test_a_zip_that_a_factory_loads_is_an_input():
    stock().save("model.zip")
    code = "from yahtzee_agents import load_agent; make = lambda rules: load_agent('model.zip')"
    Path("loads_a_zip.py").write_text(code)
    with pytest.raises(InputError, match="is an input"):
        evaluate("loads_a_zip:make", 2, rules="tiny", csv="model.zip", overwrite=True)


@pytest.mark.parametrize("mark", ["house.yaml", "base=house.yaml", "rolls=9", 3, "{", ["tiny"]])
@pytest.mark.parametrize("key", ["observation_space", "policy_kwargs"])
def test_the_rules_in_a_zip_never_name_a_file(mark, key):
    for name in ("house.yaml", "base=house.yaml", "rolls=9"):
        Path(name).write_text("base: tiny")
    (stock() if key == "observation_space" else load_model("ppo", "tiny")).save("model.zip")

    def marked(text):
        data = json.loads(text)
        data[key]["rules"] = mark
        return json.dumps(data)

    rewrite("model.zip", "data", marked)
    assert "does not describe its policy and its game" in refusal("evaluate", "model.zip")


def test_another_action_space_is_shown_a_conversion_that_works():
    bits = gym.spaces.MultiBinary(3)
    model = stock(env=gym.wrappers.TransformAction(gym.make("YahtzeeTiny-v0"), np.sum, bits))
    model.save("model.zip")
    for agent in (model, "model.zip", lambda seen: np.ones((len(seen), 3), int)):
        with pytest.raises(InputError, match="a bit for each die") as error:
            figures(agent, rules="tiny")
    formula = re.search(r"returns (numpy.*), where", str(error.value))[1]
    choices = {"rolls": np.array([True, False]), "bits": np.array([[0, 1, 1]] * 2), "box": 2}
    actions = eval(formula, {"numpy": np, "dice": 3} | choices)
    assert actions.tolist() == [keep_action((1, 2, 3), (2, 3)), box_action("threes", "tiny")]


def test_a_network_of_another_input_size_is_told_of_sees_table():
    layer = torch.nn.Linear(79, 12)

    def network(seen, masks):
        return layer(torch.tensor(seen)).masked_fill(~torch.tensor(masks), -9e9).argmax(1)

    with pytest.raises(InputError, match=r"79 of a table of two, set agent\.sees_table = True"):
        duel([network, "greedy"], 4, rules="tiny")
    network.sees_table = True
    assert duel([network, "greedy"], 4, rules="tiny")["games"] == 4
    with pytest.raises(InputError) as error:
        figures(lambda seen: 1 / 0, rules="tiny")
    assert "sees_table" not in str(error.value)


class LeavesAMark:
    def __reduce__(self):
        return open, ("mark", "w")


def test_no_pickle_in_a_zip_is_run():
    import base64
    import io

    def marked(text):
        pickled = base64.b64encode(pickle.dumps(LeavesAMark()))
        return re.sub(rb'(?<=":serialized:": ")[^"]*', pickled, text)

    stock().save("model.zip")
    before = figures("model.zip")
    rewrite("model.zip", "data", marked)
    assert figures("model.zip") == before
    torch.save({"action_net.weight": LeavesAMark()}, tensors := io.BytesIO())
    rewrite("model.zip", "policy.pth", lambda _: tensors.getvalue())
    assert "more than tensors" in refusal("evaluate", "model.zip")
    assert not Path("mark").exists()


class Halves(FlattenExtractor):
    def forward(self, observations):
        return observations / 2


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"features_extractor_class": Halves}, "features extractor"),
        ({"activation_fn": torch.nn.PReLU}, "activation"),
    ],
)
def test_an_unsupported_zips_error_suggests_a_factory_that_works(policy, cause):
    model = stock(**policy)
    model.save("model.zip")
    message = refusal("evaluate", "model.zip")
    assert cause in message
    module = f"mine_{cause[0]}"
    Path(f"{module}.py").write_text(message[message.index("from stable_baselines3") :])
    assert figures(f"{module}:make", rules="tiny") == figures(model)


def test_a_damaged_or_foreign_zip_is_refused():
    model = stock()
    model.save("whole.zip")
    whole = Path("whole.zip").read_bytes()

    def with_data(**changes):
        Path("x.zip").write_bytes(whole)
        rewrite("x.zip", "data", lambda text: json.dumps(json.loads(text) | changes))
        return refusal("evaluate", "x.zip", "--rules", "tiny")

    assert "holds the policy 'theirs.?'" in with_data(policy_class={"__module__": "theirs"})
    assert "other spaces" in with_data(observation_space={"_shape": None})
    assert "other layers" in with_data(observation_space={"_shape": [54]})
    assert "does not describe" in with_data(policy_kwargs=3)
    Path("x.zip").write_bytes(whole[: len(whole) // 2])
    assert "damaged" in refusal("evaluate", "x.zip")
    zipfile.ZipFile("x.zip", "w").close()
    assert "module:factory" in refusal("evaluate", "x.zip")
    torch.nn.init.constant_(model.policy.action_net.bias, torch.nan)
    model.save("x.zip")
    assert "not finite" in refusal("evaluate", "x.zip")
