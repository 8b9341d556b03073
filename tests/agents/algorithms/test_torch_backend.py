"""PPO on the torch backend: on the CPU everywhere, and on a GPU where there is one."""

import contextlib
import gc
import json
import shutil
import time
import weakref
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from stable_baselines3.common.buffers import RolloutBuffer
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensorMode

from any_game import HOUSE
from helpers import ROOT, TINY, python, refusal, scalars, sets, stopped, weights, yahtzee
from yahtzee_agents import evaluate, export_policy, load_model, resume, sweep, train
from yahtzee_agents.algorithms import ppo
from yahtzee_agents.algorithms import ppo_learner as cuda_graph
from yahtzee_agents.algorithms.ppo_learner import PPOLearner
from yahtzee_agents.training import devices
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_agents.training.run import read_run
from yahtzee_env import observation_slices

SMALL = TINY | {"backend": "torch", "rules": "tiny", "n_steps": 4, "batch_size": 64}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
on_each_device = pytest.mark.parametrize("device", DEVICES)


def learner_of(**settings):
    recipe = load_recipe("quick", SMALL | settings)
    torch.manual_seed(0)
    learner = PPOLearner(recipe, *PPOLearner.begin(recipe))
    learner.restore(0)
    learner.set_learning_rate(0.01)
    return learner


def edit(folder, old, new):
    recipe = folder / "recipe.yaml"
    assert old in recipe.read_text()
    recipe.write_text(recipe.read_text().replace(old, new))


def pretend_a_gpu(monkeypatch, there=True):
    monkeypatch.setattr(devices, "has_gpu", lambda: there)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))


def test_games_on_a_device_show_a_games_last_observation_and_then_the_next_games_first():
    learner = learner_of(rules="official", n_envs=64)
    games, last = learner._device_games, observation_slices("official")["turns_left"].start
    endings = 0
    for _ in range(45):
        after, _, ended, _ = games.step(ppo.sample(games.observe()[1].float(), games.observe()[1]))
        observations, masks = games.observe()
        games.save()
        np.testing.assert_allclose(observations, learner.env.look(), atol=1e-6)
        np.testing.assert_array_equal(masks, learner.env.action_masks())
        assert after[~ended].equal(observations[~ended])
        assert (after[ended, last] == 0).all()
        assert (observations[ended, last] == 1).all()
        endings += int(ended.sum())
    assert endings >= 64


def test_the_advantages_are_those_of_sb3s_buffer():
    env = learner_of().env
    buffer = RolloutBuffer(9, env.observation_space, env.action_space, "cpu", 0.7, 0.9, 32)
    rewards, values, ended = torch.rand(9, 32), torch.rand(10, 32), torch.rand(9, 32) < 0.2
    buffer.rewards[:], buffer.values[:], buffer.episode_starts[1:] = (
        rewards,
        values[:-1],
        ended[:-1],
    )
    buffer.compute_returns_and_advantage(values[-1], ended[-1].numpy())
    ours = ppo.advantages_of(rewards, ended, values[:-1], values[-1], 0.9, 0.7)
    np.testing.assert_allclose(ours, buffer.advantages, atol=1e-6)


@pytest.mark.parametrize("optimizer", ["muon", "adam"])
def test_the_optimiser_takes_the_same_steps_with_its_rate_in_a_tensor(optimizer):
    plain, captured = learners = [learner_of(optimizer=optimizer) for _ in range(2)]
    for group in captured.optimizer.param_groups:
        group.update(lr=torch.tensor(group["lr"]), capturable=True)
    for learner in learners:
        torch.manual_seed(1)
        for _ in range(3):
            for weight in learner.network.parameters():
                weight.grad = torch.randn_like(weight)
            learner.optimizer.step()
    torch.testing.assert_close(captured.network.state_dict(), plain.network.state_dict())


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"precision": "bfloat16"}, {"optimizer": "adam", "rules": "official", "n_epochs": 2}],
)
def test_the_captured_part_never_reads_a_value_on_the_host(settings, monkeypatch):
    learner = learner_of(**settings)
    learner.learn(0)  # as before a capture
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        as_fake(learner, mode)
        learner.play_and_update()
        monkeypatch.setattr(learner.model, "shape_rewards", lambda r, *_: r - r.mean().item())
        with pytest.raises(DataDependentOutputException):  # so the check can fail
            learner.play_and_update()


def as_fake(learner, mode):
    """Swap all that the learner writes to for tensors that have a shape, and no values."""
    fake, games, network = mode.from_tensor, learner._device_games, learner.network
    for module in network.modules():
        module._parameters = {name: fake(weight) for name, weight in module._parameters.items()}
    for group in learner.optimizer.param_groups:
        group["params"] = [fake(weight) for weight in group["params"]]
    state = learner.optimizer.state
    for weight in list(state):
        state[fake(weight)] = {key: fake(value) for key, value in state.pop(weight).items()}
    games._state = games._state._make(map(fake, games._state))
    games._seen = tuple(map(fake, games._seen))
    for owner in (learner.model, learner.model.lr_schedule, games):
        vars(owner).update({k: fake(v) for k, v in vars(owner).items() if torch.is_tensor(v)})


def test_a_graph_is_captured_once_and_goes_with_its_learner(monkeypatch):
    """CUDA's calls are stand-ins here, so this checks only their order and who holds the graph."""
    cuda, learner = mock.MagicMock(), learner_of()
    monkeypatch.setattr(cuda_graph, "torch", mock.Mock(cuda=cuda))
    learner._graph = cuda_graph.CudaGraph("cuda")
    for rollout in range(6):
        learner.learn(rollout)
    assert (cuda.graph.call_count, cuda.CUDAGraph().replay.call_count) == (1, 3)
    graph = weakref.ref(learner._graph)
    with contextlib.ExitStack() as stack:
        gc.disable()
        stack.callback(gc.enable)
        del learner
        assert graph() is None


@pytest.mark.slow
def test_a_process_can_compile_any_number_of_runs(monkeypatch):
    graphs, real_compile = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda f, **how: real_compile(f, backend=backend, **how))
    with torch._dynamo.config.patch(recompile_limit=1, fail_on_recompile_limit_hit=True):
        for n_envs in (16, 32):
            learner_of(compile=True, n_envs=n_envs).learn(0)
    assert len(graphs) == 2 * 3


def test_a_missing_triton_says_what_to_set(monkeypatch):
    def fail(learner):
        raise torch._inductor.exc.TritonMissing(None)

    monkeypatch.setattr(PPOLearner, "play_and_update", fail)
    assert "Set compile: false" in refusal("train", "quick", *sets(SMALL))


@on_each_device
def test_a_program_may_have_chosen_its_own_precision_for_float32(device, request):
    if not hasattr(torch.backends, "fp32_precision"):
        pytest.skip("needs torch 2.9")
    matmul, before = torch.backends.cuda.matmul, torch.backends.cuda.matmul.fp32_precision
    request.addfinalizer(lambda: setattr(matmul, "fp32_precision", before))
    matmul.fp32_precision = "tf32"
    assert (train("quick", "run", SMALL | {"device": device}) / "result.json").exists()
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"


@pytest.mark.slow
def test_a_run_may_end_before_the_clock_has_ticked(monkeypatch):
    for clock in ("monotonic", "perf_counter", "process_time"):
        monkeypatch.setattr(time, clock, lambda: 5.0)
    assert yahtzee("train", "quick", *sets(SMALL)).status == 0


@pytest.mark.slow
def test_the_compiled_parts_trace_as_whole_graphs_and_give_the_same_weights(monkeypatch):
    graphs, real_compile = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda f, **how: real_compile(f, backend=backend, **how))
    compiled = train("quick", "compiled", SMALL | {"compile": True})
    assert len(graphs) == 3
    assert weights(compiled) == weights(train("quick", "plain", SMALL))


@pytest.mark.gpu
def test_a_second_run_is_captured_and_leaves_the_gpus_generator_alone():
    before = torch.cuda.get_rng_state()
    for folder in ("first", "second"):
        resume(stopped("quick", SMALL | {"device": "cuda"}, folder))
    assert torch.cuda.get_rng_state().equal(before)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["ppo", "a2c"])
def test_a_run_resumes_exactly_and_draws_the_charts_of_the_numba_backend(algorithm):
    settings = {k: v for k, v in SMALL.items() if k != "batch_size" or algorithm == "ppo"}
    settings |= {"algorithm": algorithm}
    whole = train("default", "whole", settings)
    stopped("default", settings)
    assert weights("parts") != weights(whole) == weights(resume("parts"))
    curves, resumed = scalars(whole), scalars("parts")
    assert curves | {"time/fps": 0} == resumed | {"time/fps": 0}
    numba = scalars(train("default", "numba", settings | {"backend": "numba", "device": "cpu"}))
    assert curves.keys() == numba.keys()
    for tag in ("train/learning_rate", "train/ent_coef"):
        assert curves[tag] == numba[tag]
    for tag in ("rollout/ep_len_mean", "rollout/ep_rew_mean"):
        means = [np.mean([value for _, value in one[tag]]) for one in (curves, numba)]
        assert means[0] == pytest.approx(means[1], rel=0.1)


@pytest.mark.slow
@on_each_device
@pytest.mark.parametrize(("first", "then"), [("torch", "numba"), ("numba", "torch")])
def test_either_backend_takes_up_the_others_games_and_optimiser(first, then, device):
    folder = stopped("quick", SMALL | {"backend": first, "device": device, "rules": "official"})
    before = load_file(folder / "checkpoint.safetensors")
    edit(folder, f"backend: {first}", f"backend: {then}")
    resume(folder, lambda progress: next(iter(())))  # StopIteration saves it at once
    after = load_file(folder / "checkpoint.safetensors")
    assert before["games/returns"].any()
    assert [key for key in before if not np.array_equal(before[key], after[key])] == [
        key for key in before if key in ("digest", "notes")
    ]
    assert json.loads((resume(folder) / "result.json").read_text())["steps"] == 4096


@pytest.mark.slow
@on_each_device
def test_a_run_is_graded_loaded_and_exported_like_any_other(device):
    folder = train("gpu", "run", SMALL | {"device": device, "rules": HOUSE})
    assert evaluate(folder, 20)["agents"][0]["illegal_move_rate"] == 0
    assert load_model(folder).learn(128).num_timesteps == 128
    assert export_policy(folder, "policy.onnx").stat().st_size > 0


@pytest.mark.slow
@on_each_device
def test_a_sweep_trains_on_the_torch_backend(device):
    plan = {"recipe": "quick", "seeds": [0], "set": SMALL | {"device": device}}
    Path("sweep.yaml").write_text(json.dumps(plan))
    sweep("sweep.yaml", "out")
    (folder,) = Path("out").glob("*/seed-0")
    assert weights(folder) == weights(train("quick", "alone", SMALL | {"device": device}))


@pytest.mark.slow
@on_each_device
def test_the_torch_backend_learns_as_well_as_the_numba_backend(device):
    settings = {"total_timesteps": 150_000, "validations": 1, "chart_points": 0}
    places = {"numba": "cpu", "torch": device}
    runs = [
        train("tiny", name, settings | {"backend": name, "device": places[name]}) for name in places
    ]
    greedy, numba, ours = (one["regret"] for one in evaluate(["greedy", *runs], 4000)["agents"])
    assert ours < min(greedy / 2, numba * 1.5)


@on_each_device
def test_a_run_that_diverges_names_the_settings_and_keeps_its_checkpoint(device):
    settings = SMALL | {"device": device, "learning_rate": 1e30, "checkpoint_seconds": 0}
    assert "Try a lower learning_rate" in refusal("train", "quick", "--out", "run", *sets(settings))
    saved = load_file("run/checkpoint.safetensors")
    assert all(np.isfinite(array).all() for array in saved.values())


@pytest.mark.slow
def test_running_out_of_memory_names_the_settings_and_keeps_the_checkpoint(monkeypatch):
    folder, play = stopped("quick", SMALL), PPOLearner.play_and_update
    before = weights(folder)

    def fail(learner):
        play(learner)
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    with monkeypatch.context() as patched:
        patched.setattr(PPOLearner, "play_and_update", fail)
        assert "lower n_envs, n_steps, batch_size or net_arch" in refusal(
            "train", "--resume", folder
        )
    assert weights(folder) == before
    assert weights(resume(folder)) == weights(train("quick", "whole", SMALL))


@pytest.mark.gpu
def test_a_full_card_names_the_settings_and_the_run_goes_on_once_there_is_room():
    sizes = {"n_envs": 2**16, "batch_size": 2**16, "net_arch": [512], "total_timesteps": 2**20}
    torch.cuda.empty_cache()
    limit = torch.cuda.memory_reserved() + 2**27
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    try:
        message = refusal("train", "gpu", "--out", "run", *sets(SMALL | sizes))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "Free memory on cuda, or lower n_envs" in message
    assert (resume("run") / "result.json").exists()


@pytest.mark.gpu
def test_a_run_begun_on_a_gpu_is_graded_and_resumed_without_one():
    folder = stopped("quick", SMALL | {"device": "cuda"})
    code = f"import yahtzee_agents as a; a.evaluate('{folder}', 2); a.resume('{folder}')"
    assert "goes on with the CPU" in python(code, CUDA_VISIBLE_DEVICES="").stderr
    assert (folder / "result.json").exists()


@pytest.mark.slow
def test_a_run_whose_gpu_has_gone_goes_on_with_the_cpu(monkeypatch):
    pretend_a_gpu(monkeypatch, False)
    edit(folder := stopped("quick", SMALL), "device: cpu", "device: cuda")
    with pytest.warns(UserWarning, match="no GPU here, so parts goes on with the CPU"):
        assert weights(resume(folder)) == weights(train("quick", "whole", SMALL))


def test_the_gpu_recipe_names_the_one_to_use_where_there_is_no_gpu(monkeypatch):
    pretend_a_gpu(monkeypatch, False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    assert "no GPU here. Train the recipe default" in refusal("train", "gpu")
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    assert "is a CPU build" in refusal("train", "gpu")
    assert not Path("runs").exists()


@pytest.mark.slow
def test_a_plain_run_on_a_machine_with_a_gpu_points_to_the_gpu_recipe(monkeypatch):
    for there in (True, False):
        pretend_a_gpu(monkeypatch, there)
        assert ("yahtzee train gpu" in yahtzee("train", *sets(TINY)).out) == there


UNCOVERED = [
    ("dqn", {}, "does not cover algorithm: dqn"),
    ("td", {}, "does not cover algorithm: td"),
    ("versus", {}, "does not cover game: versus"),
    ("default", {"batch_size": 4}, "covers 1,024 steps and updates in a rollout"),
]


@pytest.mark.parametrize(("recipe", "settings", "message"), UNCOVERED)
def test_what_the_torch_backend_does_not_cover_says_so_and_auto_takes_numba(
    recipe, settings, message, monkeypatch
):
    assert message in refusal("train", recipe, *sets(settings | {"backend": "torch"}))
    pretend_a_gpu(monkeypatch)
    with pytest.warns(UserWarning, match=f"{message}.*takes backend: numba"):
        assert devices.placed(load_recipe(recipe, settings | {"device": "auto"})).backend == "numba"


@pytest.mark.parametrize(
    ("device", "has_gpu", "backend"),
    [
        ("auto", True, "torch"),
        ("cuda:1", True, "torch"),
        ("auto", False, "numba"),
        ("cpu", True, "numba"),
    ],
)
def test_auto_takes_torch_on_a_gpu(device, has_gpu, backend, monkeypatch):
    pretend_a_gpu(monkeypatch, has_gpu)
    assert devices.placed(load_recipe("quick", {"device": device})).backend == backend


def test_a_stored_run_without_the_key_keeps_its_backend_on_a_gpu(monkeypatch):
    pretend_a_gpu(monkeypatch)
    edit(folder := shutil.copytree(ROOT / "tests/released/run", Path("run")), ": cpu", ": cuda")
    assert devices.placed(read_run(folder)).backend == "numba"


@on_each_device
def test_a_policy_may_answer_with_a_tensor_on_its_device(device):
    def last_move(observations, masks):
        return (torch.tensor(masks, device=device) * torch.arange(1, 45, device=device)).argmax(1)

    def in_numpy(observations, masks):
        return (masks * np.arange(1, 45)).argmax(1)

    ours, expected = evaluate([last_move, in_numpy], 50)["agents"]
    assert ours["box_means"] == expected["box_means"]
