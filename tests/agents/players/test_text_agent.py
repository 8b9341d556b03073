import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import gymnasium as gym
import pytest

from helpers import ROOT, scalars, yahtzee
from yahtzee_agents import Charts, TextAgent, duel, evaluate, exam
from yahtzee_agents.players import language as agent_module
from yahtzee_agents.players.language import Transcript
from yahtzee_env import InputError


class Model:
    """Takes the listed moves in turn, so that the same prompt gets different replies."""

    def __init__(self, first=0, fail_after=None):
        self.batches, self.numbers, self.fail_after = [], itertools.count(first), fail_after

    @property
    def asked(self):
        return sum(map(len, self.batches))

    def __call__(self, prompts):
        if len(self.batches) == self.fail_after:
            self.fail_after = None
            raise KeyboardInterrupt
        self.batches.append(prompts)
        listed = [re.search("Legal moves: (.*)", prompt)[1].split("; ") for prompt in prompts]
        return [f"Answer: {moves[next(self.numbers) % len(moves)]}" for moves in listed]


def agent_of(model, **options):
    return TextAgent(model, legal_moves=True, **{"name": "model"} | options)


def play(agent, games=12):
    return evaluate(agent, games, rules="tiny")["agents"][0]


def last_box(prompts):
    return [re.search(r"Open boxes: .*?(\w+)\n", prompt)[1] for prompt in prompts]


def test_it_plays_as_the_same_policy_does_in_numbers():
    def in_numbers(observations, masks):
        return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)

    words, numbers = evaluate([TextAgent(last_box), in_numbers], 20, rules="tiny")["agents"]
    assert (words["name"], words["unreadable_reply_rate"]) == ("last_box", 0)
    assert (
        words | {"name": "in_numbers", "unreadable_reply_rate": None, "reused_replies": None}
        == numbers
    )


def test_it_gives_the_environments_prompt_and_asks_nothing_about_a_finished_game():
    env, model = gym.make("YahtzeeMini-v0"), Model()
    observation, info = env.reset(seed=4)
    finished = [env.step(action)[0] for action in range(15, 24)][-1]
    actions = agent_of(model, rules="mini").act([finished, observation], [info["action_mask"]] * 2)
    prompt, _ = gym.make("YahtzeeText-v0", rules="mini", legal_moves=True).reset(seed=4)
    assert (model.batches, len(actions)) == ([[prompt]], 2)


def test_batches_are_as_large_as_the_cap_and_no_larger():
    play(agent_of(model := Model(), batch_size=5))
    assert [len(batch) for batch in model.batches[:3]] == [5, 5, 2]
    assert max(map(len, model.batches)) == 5


def faulty():
    replies = itertools.cycle([None, "Hm.", "Answer: keep", "Answer: keep 9"])
    return TextAgent(lambda prompts: [next(replies) for _ in prompts], name="faulty")


def test_evaluate_duel_and_charts_give_the_shares_of_bad_replies():
    rates = {"unreadable_reply_rate": 0.75, "illegal_move_rate": 0.25}
    result = evaluate(faulty(), 4, rules="tiny")
    assert result["agents"][0].items() >= rates.items()
    assert "75.0% of its replies were unreadable, and 25.0% illegal" in result._repr_html_()
    assert duel([faulty(), "greedy"], 4, rules="tiny")["agents"][0].items() >= rates.items()
    assert Charts("run", "tiny", games=4).record(faulty(), 1).items() >= rates.items()
    assert scalars("run")["validation/tiny/unreadable_reply_rate"] == [(1, 0.75)]


@pytest.mark.parametrize("is_new_process", [False, True])
def test_an_interrupted_evaluation_goes_on_without_asking_again(is_new_process):
    whole = play(agent_of(uninterrupted := Model(), batch_size=5))
    agent = agent_of(model := Model(fail_after=7), batch_size=5, transcript="logs/t.jsonl")
    with pytest.raises(KeyboardInterrupt):
        play(agent)
    assert 0 < model.asked < uninterrupted.asked
    agent = agent_of(model, batch_size=3, transcript="logs/t.jsonl") if is_new_process else agent
    for stored in (model.asked, uninterrupted.asked):
        assert play(agent) == whole | {"reused_replies": stored}
    assert model.asked == uninterrupted.asked


@pytest.mark.parametrize(("cut", "lost"), [(1, 0), (2, 1), (30, 1)])
@pytest.mark.parametrize("encoding", ["ascii", "utf-16"])
def test_a_transcript_survives_a_cut_off_last_line(cut, lost, encoding):
    file = Path("t.jsonl")
    before = play(agent_of(first := Model(), transcript=file))
    whole = file.read_text()
    file.write_text(whole[:-cut], encoding, newline="\r\n")
    after = play(agent_of(second := Model(first.asked - 1), transcript=file))
    assert after == before | {"reused_replies": first.asked - lost}
    assert (second.asked, file.read_text()) == (lost, whole)


def test_another_agents_replies_are_kept_and_not_used():
    play(agent_of(first := Model(), transcript="t.jsonl", name="first"))
    play(agent_of(second := Model(), transcript="t.jsonl", name="second"))
    assert len(Path("t.jsonl").read_text().splitlines()) == 2 * first.asked == 2 * second.asked


def test_a_released_transcript_is_replayed():
    file = shutil.copy(ROOT / "tests/released/text/transcript.jsonl", ".")
    result = play(TextAgent(pytest.fail, transcript=file, name="last_box"), games=1)
    assert result == play(TextAgent(last_box), games=1) | {"reused_replies": 5}


@pytest.mark.parametrize("function", [last_box, lambda prompts: prompts, partial(last_box)])
def test_a_functions_name_is_not_taken_for_the_models(function):
    with pytest.raises(InputError, match="needs the model's name"):
        TextAgent(function, transcript="t.jsonl")
    assert list(Path().iterdir()) == []


def test_a_reply_that_did_not_come_is_asked_for_again_and_an_empty_one_is_not():
    def sit(*replies):
        return exam(TextAgent(lambda _: replies, transcript="t.jsonl", name="m"), "tiny", 3)

    assert sit(None, "", None)["agents"][0]["unreadable_reply_rate"] == 1
    result = sit("ones", "ones")
    assert result["agents"][0]["unreadable_reply_rate"] == 1 / 3
    assert "m: 1 reply came from its transcript." in result._repr_html_()


@pytest.mark.parametrize("pairs", [False, True])
def test_a_duel_says_how_many_replies_were_reused(pairs):
    agents = [agent_of(model := Model(), transcript="t.jsonl"), "greedy", "random"]
    first, second = (duel(agents, 6, rules="tiny", pairs=pairs) for _ in range(2))
    assert [one["reused_replies"] for one in first["agents"]] == [0, None, None]
    assert f"model: {model.asked} replies came from its transcript." in second._repr_html_()


WRITER = """
import sys
from pathlib import Path
from yahtzee_agents.players.language import Transcript
print(flush=True)
input()
for batch in range(50):
    Transcript(Path("t.jsonl"), sys.argv[1]).add([("prompt" * 300, str(batch))] * 10)
"""


@pytest.mark.slow
def test_two_processes_on_one_transcript_keep_every_reply():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", WRITER, "a"], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", WRITER, "b"], **pipes) as second,
    ):
        for writer in (first, second):
            writer.stdout.readline()
        for writer in (first, second):
            os.write(writer.stdin.fileno(), b"\n")
    lines = Path("t.jsonl").read_text().splitlines()
    assert Counter(json.loads(line)["agent"] for line in lines) == {"a": 500, "b": 500}


def test_a_line_that_a_killed_process_left_does_not_spoil_the_next():
    transcript = Transcript(file := Path("t.jsonl"), "m")
    file.write_text('{"format_version": 1, "agent": "kil')
    transcript.add([("prompt", "reply")])
    assert Transcript(file, "m").take("prompt") == "reply"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"format_version": 1, "reply": "edited",}\n', "line 1 is not JSON"),
        ("my notes", "line 1 is not JSON"),
        ('{"format_version": 1, "age\n{}\n', "line 1 is not JSON"),
        ('{"format_version": 1, "prompt": "a question"}\n', "no text for 'agent'"),
        ('{"format_version": 2}\n', "Upgrade"),
        ("[]", "not a transcript"),
    ],
)
def test_a_file_that_is_no_transcript_is_refused_and_left_alone(content, cause):
    Path("t.jsonl").write_text(content)
    with pytest.raises(InputError, match=cause):
        TextAgent(last_box, transcript="t.jsonl", name="m")
    assert Path("t.jsonl").read_text() == content


@pytest.mark.parametrize(
    ("replies", "cause"), [("ab", "for each"), (["a"], "for each"), ([{}, {}], "must be text")]
)
def test_a_function_that_returns_the_wrong_thing_is_told_so(replies, cause):
    with pytest.raises(InputError, match=cause):
        play(TextAgent(lambda prompts: replies), games=2)


def test_progress_is_shown_and_stays_out_of_json(monkeypatch):
    monkeypatch.setattr(agent_module, "PROGRESS_SECONDS", 0)
    monkeypatch.syspath_prepend(".")
    Path("silent_model.py").write_text(
        "from yahtzee_agents import TextAgent\n"
        "def make(rules):\n"
        "    return TextAgent(lambda prompts: [''] * len(prompts), 2, name='m\\x1b')\n"
    )
    _, out, err = yahtzee(
        *["evaluate", "silent_model:make", "--rules", "tiny", "--games", "3", "--json"]
    )
    assert json.loads(out)["agents"][0]["unreadable_reply_rate"] == 1
    assert "m\\x1b: 2 of 3 positions, in turn 2 of 5; 5 asked in all\n" in err
