"""The exam under Inspect, and training under TRL, with no network and no real model."""

import json
import runpy
import sys
import zlib
from pathlib import Path

import pytest

from helpers import ROOT
from yahtzee_agents import TextAgent, exam

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _stay_offline_and_in_this_folder(monkeypatch, tmp_path):
    for name in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setenv(name, "1")
    for name in ("HF_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))


def reply_to(prompt):
    replies = ["Answer: roll all", "**Answer:** straight", "\\boxed{twos}", "I pass."]
    return replies[zlib.crc32(prompt.encode()) % len(replies)]


def test_inspect_finds_the_exam_and_gives_the_same_figures():
    inspect_ai = pytest.importorskip("inspect_ai")
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    def generate(messages, *_):
        output = ModelOutput.from_content("mockllm", reply_to(messages[-1].text))
        output.usage = ModelUsage()  # or the mock downloads a tokenizer, to count
        return output

    (log,) = inspect_ai.eval(
        "yahtzee_env/exam",
        get_model("mockllm/model", custom_outputs=generate),
        task_args={"rules": ["base=tiny", "rolls=2"], "legal_moves": True},  # as -T splits it
        limit=24,
        display="none",
    )
    ours = exam(TextAgent(lambda prompts: map(reply_to, prompts), legal_moves=True), "tiny", 24)
    assert (log.status, log.eval.task_version) == ("success", ours["exam_id"])
    theirs = {
        one.name: {name: metric.value for name, metric in one.metrics.items()}
        for one in log.results.scores
    }
    (agent,) = ours["agents"]
    low, high = agent["regret_ci95"]
    regret = {f"grouped_{kind}": part["regret"] for kind, part in agent["by_decision"].items()}
    regret |= {"mean": agent["regret"], "ci95_low": low, "ci95_high": high}
    assert theirs.pop("regret") == pytest.approx(regret, abs=1e-5)
    assert len(theirs) == 3
    for rate, figures in theirs.items():
        assert 0 < figures["mean"] == pytest.approx(agent[rate])


def save_random_model(folder):
    """Each of its words is a whole reply, so that it can learn in a few steps."""
    from tokenizers import Tokenizer, models
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    words = ["<unk>", "</s>", "hello", "dunno", "roll", "ones", "twos", "threes"]
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(models.WordLevel({w: i for i, w in enumerate(words)}, "<unk>")),
        eos_token="</s>",
        pad_token="</s>",
        chat_template="{{ messages[-1].content }}",
    )
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = LlamaConfig(vocab_size=len(words), num_hidden_layers=1, eos_token_id=1, **sizes)
    for part in (tokenizer, LlamaForCausalLM(config)):
        part.save_pretrained(folder)


def test_the_example_teaches_a_random_model_to_name_moves_and_resumes(monkeypatch):
    pytest.importorskip("trl")
    pytest.importorskip("torch").manual_seed(0)
    save_random_model("model")

    def train(steps, *more):
        options = "model --rules tiny --games 30 --max-tokens 1 --learning-rate 0.05 --steps"
        monkeypatch.setattr(sys, "argv", ["train", *options.split(), str(steps), *more])
        runpy.run_path(str(ROOT / "examples/train_language_model.py"), run_name="__main__")
        state = Path(f"language-model/checkpoint-{steps}/trainer_state.json")
        return json.loads(state.read_text())["log_history"]

    history = train(20)
    unreadable = [step["unreadable_reply_rate"] for step in history]
    assert sum(unreadable[-5:]) < sum(unreadable[:5]) / 2
    assert Path("language-model/model.safetensors").exists()
    with pytest.raises(SystemExit):
        train(21)
    assert train(21, "--resume")[:20] == history
