"""Models that learned on other observations are graded on those, or refused."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from helpers import refusal, yahtzee
from yahtzee_agents import evaluate, load_agent, load_model, make_vec_env
from yahtzee_env.game import presets
from yahtzee_env.support.errors import InputError
from yahtzee_env.wrappers import MaskInObservation

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:An illegal action")
each_algorithm = pytest.mark.parametrize("algorithm", [MaskablePPO, DQN])


def game():
    return gym.make("YahtzeeTiny-v0")


def learned(env, algorithm=MaskablePPO, policy="MlpPolicy"):
    """A model that has taken a few steps, and is saved as model.zip."""
    small = {"buffer_size": 64} if algorithm is DQN else {"n_steps": 64, "n_epochs": 1}
    model = algorithm(policy, env, seed=0, policy_kwargs={"net_arch": [8]}, **small).learn(64)
    model.save("model.zip")
    return model


def regret(agent, **arguments):
    return evaluate(agent, 30, **arguments)["agents"][0]["regret"]


def true_regret(model, preprocess):
    def by_hand(seen, masks):
        masking = {} if isinstance(model, DQN) else {"action_masks": masks}
        return model.predict(preprocess(seen), deterministic=True, **masking)[0]

    return regret(by_hand, rules="tiny", illegal_action="fallback")


def check_refused(agent, sign="", rules="tiny"):
    with pytest.raises(InputError, match=rf"{sign}.*Give load_agent a preprocess"):
        regret(agent, rules=rules)


@each_algorithm
def test_vec_normalize_is_applied_or_asked_for(algorithm):
    env = VecNormalize(make_vec_env(1, "tiny"))
    model = learned(env, algorithm)
    truth = true_regret(model, env.normalize_obs)
    env.save("statistics.pkl")
    restored = VecNormalize.load("statistics.pkl", make_vec_env(1, "tiny"))
    assert regret(model) == regret(algorithm.load("model.zip", restored)) == truth
    assert regret(load_agent(model, preprocess=env.normalize_obs)) == truth
    for saved in ("model.zip", algorithm.load("model.zip")):
        check_refused(saved, "never gives, as behind VecNormalize")
        assert regret(load_agent(saved, preprocess=restored)) == truth
    check_refused(model.policy, "does not show")
    assert regret(load_agent(model.policy, preprocess=restored)) == truth
    assert regret(load_agent("model.zip", preprocess="none")) != truth


@pytest.mark.parametrize("normalised", [True, False])
def test_the_refusal_shows_a_factory_that_gives_the_right_grade(normalised):
    env = VecNormalize(make_vec_env(1, "tiny"), norm_obs=normalised)
    model = learned(env)
    env.save("statistics.pkl")
    if not normalised:  # loading into an environment drops the last observations
        MaskablePPO.load("model.zip", env).save("model.zip")
    message, module = refusal("evaluate", "model.zip"), f"mine_{normalised}"
    Path(f"{module}.py").write_text(message[message.index("from yahtzee_agents") :])
    out = yahtzee("evaluate", f"{module}:make", "--rules", "tiny", "--games", 30, "--json").out
    assert json.loads(out)["agents"][0]["regret"] == true_regret(model, env.normalize_obs)


@each_algorithm
def test_a_model_loaded_into_an_env_without_its_statistics_is_refused(algorithm):
    learned(VecNormalize(make_vec_env(1, "tiny")), algorithm)
    plain, new = make_vec_env(1, "tiny"), VecNormalize(make_vec_env(1, "tiny"))
    check_refused(algorithm.load("model.zip", new), "a new normaliser")
    (model := algorithm.load("model.zip", plain)).save("again.zip")
    check_refused(model), check_refused("again.zip")


@each_algorithm
def test_normalize_observation_is_applied_frozen_or_asked_for(algorithm):
    env = wrappers.NormalizeObservation(game())
    model, count = learned(env, algorithm), env.obs_rms.count
    graded = regret(model)
    assert (env.obs_rms.count, env.update_running_mean) == (count, True)
    env.update_running_mean = False
    assert graded == true_regret(model, env.observation)
    for saved in ("model.zip", algorithm.load("model.zip"), model.policy):
        check_refused(saved)
        with pytest.raises(InputError, match="does not say which game it learned"):
            load_agent(saved, preprocess=env)
        assert regret(load_agent(saved, "tiny", preprocess=env)) == graded


def test_a_normaliser_of_dict_observations_is_applied():
    env = VecNormalize(DummyVecEnv([lambda: MaskInObservation(game())]))
    model = learned(env, policy="MultiInputPolicy")

    def by_hand(seen, masks):
        both = env.normalize_obs({"observation": seen, "action_mask": masks})
        return model.predict(both, action_masks=masks, deterministic=True)[0]

    loaded, truth = MaskablePPO.load("model.zip"), regret(by_hand, rules="tiny")
    assert regret(model) == regret(load_agent(loaded, preprocess=env)) == truth
    check_refused(loaded)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: wrappers.TransformObservation(env, lambda seen: seen / 2, None),
        lambda env: wrappers.TransformObservation(env, lambda seen: 2 * seen - 1, None),
        lambda env: wrappers.TransformObservation(env, lambda seen: seen[..., ::-1], None),
        lambda env: wrappers.RescaleObservation(env, np.float32(0), np.float32(1)),
    ],
)
def test_any_other_wrapper_is_refused_until_it_is_given_as_a_function(wrap):
    model = learned(env := wrap(game()))
    for agent in (model, "model.zip"):
        check_refused(agent)
        given = load_agent(agent, "tiny", preprocess=env.func)
        assert regret(given) == true_regret(model, env.func)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("YahtzeeTarget-v0", {"target": 400}), ("YahtzeeVersus-v0", {"opponents": "random"})],
)
def test_a_wrapper_of_only_the_target_or_the_rivals_card_is_refused(name, arguments):
    def lower_the_last_number(seen):
        return np.append(seen[:-1], seen[-1] - np.float32(0.03))

    env = gym.make(name, **arguments)
    load_agent(learned(env))
    model = learned(wrappers.TransformObservation(env, lower_the_last_number, None))
    for agent in (model, "model.zip"):
        with pytest.raises(InputError, match="observations that the game never gives"):
            load_agent(agent)


def test_a_wrapper_beside_a_normaliser_is_named():
    env = wrappers.TransformObservation(wrappers.NormalizeObservation(game()), np.tanh, None)
    check_refused(learned(env), "behind TransformObservation")
    with pytest.raises(InputError, match="has the wrapper TransformObservation"):
        load_agent("model.zip", preprocess=env)


@pytest.mark.parametrize("width", [20, 54, 66])  # the last two look like a target's and a table's
def test_preprocessing_may_change_the_number_of_inputs(width):
    def features(seen):
        return seen[..., np.arange(width) % 53]

    space = gym.spaces.Box(-2, 2, (width,))
    model = learned(wrappers.TransformObservation(game(), features, space))
    for agent in (model, "model.zip"):
        given = load_agent(agent, "tiny", preprocess=features)
        assert regret(given) == true_regret(model, features)
    if width == 20:
        assert "If a wrapper changed" in refusal("evaluate", "model.zip", "--rules", "tiny")
        with pytest.raises(InputError, match=r"must return the shape \(30, 20\), not \(30, 53\)"):
            regret(load_agent("model.zip", "tiny", preprocess=np.copy))


@each_algorithm
@pytest.mark.parametrize(
    "make",
    [
        game,
        lambda: VecNormalize(make_vec_env(2, "tiny"), norm_obs=False),
        lambda: wrappers.DtypeObservation(game(), np.float64),
    ],
)
def test_a_model_that_saw_the_games_own_observations_needs_no_preprocess(algorithm, make):
    model = learned(make(), algorithm)
    truth = true_regret(model, np.asarray)
    for agent in (model, "model.zip", algorithm.load("model.zip")):
        assert regret(agent, rules="tiny") == truth


@pytest.mark.slow
@pytest.mark.parametrize(
    ("made", "graded"),
    [
        *(({"rules": name}, name) for name in presets.NAMES),
        ({"rules": "official"}, "classic"),
        ({"rules": "base=tiny, upper_target=1"}, "base=tiny, upper_target=1"),
        ({"rules": "tiny", "target": 40}, "tiny"),
        ({"rules": "tiny", "opponents": "random"}, "tiny"),
    ],
)
def test_no_games_own_observations_are_taken_for_others(made, graded):
    model = learned(make_vec_env(8, **made), DQN)
    for agent in (model, "model.zip"):
        assert str(load_agent(agent, graded).rules) == made["rules"]


@pytest.mark.slow
def test_our_own_model_is_checked_too(tiny_run):
    load_model(tiny_run).learn(1).save("plain.zip")
    assert regret("plain.zip") == regret(MaskablePPO.load("plain.zip"))
    env = VecNormalize(make_vec_env(4))
    (model := load_model(tiny_run, env=env)).learn(1).save("model.zip")
    check_refused("model.zip", "VecNormalize", None)
    with pytest.raises(InputError, match=r"MaskablePPO\.load"):
        load_agent("model.zip", preprocess=env)
    assert regret(load_agent(MaskablePPO.load("model.zip"), preprocess=env)) == regret(model)


@pytest.mark.parametrize(
    "make",
    [
        lambda: VecFrameStack(make_vec_env(1, "tiny"), 4),
        lambda: VecFrameStack(make_vec_env(1, "tiny", target=40), 4),
        lambda: wrappers.FrameStackObservation(game(), 4),
    ],
)
def test_stacked_frames_are_named_as_the_cause(make):
    model = learned(make())
    for agent in (model, "model.zip"):
        with pytest.raises(InputError, match=r"stacked frames, give a function of .*starts"):
            regret(agent, rules="tiny")


def test_a_preprocess_that_cannot_serve_is_refused():
    learned(game())
    with pytest.raises(InputError, match="has seen no observations"):
        load_agent("model.zip", preprocess=VecNormalize(make_vec_env(1, "tiny")))
    for junk in ("statistics.pkl", game(), VecNormalize):
        with pytest.raises(InputError, match="must be a function, or a VecNormalize"):
            load_agent("model.zip", preprocess=junk)
    with pytest.raises(InputError, match="for an SB3 model or zip"):
        load_agent("greedy", preprocess=np.tanh)
