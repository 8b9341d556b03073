import csv
import json
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from helpers import ROOT, refusal, yahtzee
from yahtzee_agents import TextAgent, exam, regret_reward, write_dataset
from yahtzee_agents.evaluation.exams import exam_id, exam_questions, questions_in
from yahtzee_agents.evaluation.recordings import record_games
from yahtzee_agents.exports.questions import as_row
from yahtzee_agents.players.loading import as_player
from yahtzee_env import InputError, resolve_rules
from yahtzee_env.game import presets
from yahtzee_env.text.prompts import Prompter

RELEASED = ROOT / "tests/released/text"
TINY = resolve_rules("tiny")


def exam_rows(rules=TINY):
    return [as_row(question, rules, Prompter()) for question in exam_questions(rules)]


def rows_in(file):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def columns(rows):
    return {key: [row[key] for row in rows] for key in rows[0]}


@pytest.mark.slow
@pytest.mark.parametrize("name", presets.NAMES)
def test_each_presets_exam_is_the_released_one_and_has_every_stage(name):
    rules = resolve_rules(name)
    questions, turns = exam_questions(rules), len(rules.boxes)
    assert exam_id(rules) == json.loads((RELEASED / "exams.json").read_text())[name]
    assert len({question.key for question in questions}) == len(questions) == 1000
    stages = {(turn + 1, left) for turn in range(turns) for left in range(rules.rolls)}
    # The last roll of a game leaves no choice.
    assert {(one.turn, one.rolls_left) for one in questions} == stages - {(turns, 0)}


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["tiny", "base=tiny, upper_bonus=0, max_yahtzee_bonuses=none"])
def test_no_training_prompt_is_in_the_exam_or_repeated(rules):
    result = write_dataset("optimal", "q.jsonl", 1500, rules=rules, random_moves=0.3)
    rows = rows_in("q.jsonl")
    prompts = {row["prompt"] for row in rows}
    assert len(prompts) == len(rows) == result["questions"] > 100
    assert prompts.isdisjoint(row["prompt"] for row in exam_rows(resolve_rules(rules)))
    assert {row["turn"] for row in rows} == {1, 2, 3, 4, 5}


def test_a_question_has_the_environments_prompt_and_rewards():
    command = "dataset greedy --rules mini --games 2 --out q.jsonl --legal-moves"
    status, out, _ = yahtzee(*command.split())
    assert (status, "none from the exam" in out) == (0, True)
    env = gym.make("YahtzeeText-v0", rules="mini", reward="regret", legal_moves=True)
    row = next(row for row in rows_in("q.jsonl") if row["turn"] == 1 and row["rolls_left"])
    start = {key: row[key] for key in ("dice", "rolls_left")}
    assert env.reset(options=start)[0] == row["prompt"]
    replies, rewards = [*row["moves"], row["best_move"], "Pass."], []
    for reply in replies:
        env.reset(options=start)
        rewards.append(env.step(reply)[1])
    expected = [-regret for regret in [*row["regrets"], 0, max(row["regrets"])]]
    assert rewards == pytest.approx(expected, abs=1e-5)
    chats = [[{"role": "assistant", "content": reply}] for reply in replies]
    for completions in (replies, chats):
        assert regret_reward(completions, **columns([row] * len(replies))) == expected


def test_released_questions_are_rewarded_and_have_todays_columns():
    rows = rows_in(RELEASED / "questions.jsonl")
    assert regret_reward([row["best_move"] for row in rows], **columns(rows)) == [0] * len(rows)
    assert rows[0].keys() <= exam_rows()[0].keys()
    with pytest.raises(InputError, match="lack rules, dice"):
        regret_reward(["chance"], prompts=["?"])
    with pytest.raises(InputError, match="Upgrade"):
        regret_reward(["chance"], **columns(rows) | {"format_version": [2]})


def test_only_what_the_model_said_is_rewarded():
    row = exam_rows()[0]
    tool, silent = {"role": "tool", "content": row["best_move"]}, {"role": "assistant"}
    said = silent | {"content": row["best_move"]}
    parts = silent | {"content": [{"type": "text", "text": row["best_move"]}]}
    chats = [[silent, tool], [], [said, tool | {"content": "Done."}, silent], [parts]]
    worst = -max(row["regrets"])
    assert regret_reward(chats, **columns([row] * 4)) == [worst, worst, 0, 0]


def test_another_tasks_rows_get_none_and_stay_out_of_the_metrics():
    row, logged = exam_rows()[0], {}
    mixed = columns([dict.fromkeys(row), row]) | {"log_metric": logged.__setitem__}
    assert regret_reward(["42", "Pass."], **mixed) == [None, -max(row["regrets"])]
    assert logged == {"unreadable_reply_rate": 1, "illegal_move_rate": 0}


def csv_rows(file):
    with Path(file).open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


def test_the_csv_shows_how_each_reply_was_read():
    rows = exam_rows()[:4]
    replies = [f"Hm.\nAnswer: {rows[0]['moves'][-1]}", "=1+x", None, "Answer: keep 9"]
    exam(TextAgent(lambda prompts: replies, name="m"), "tiny", 4, csv="exam.csv")
    written = columns(csv_rows("exam.csv"))
    assert written["reply"] == [replies[0].replace("\n", "\\n"), "'=1+x", "", replies[3]]
    assert written["move"] == [rows[0]["moves"][-1], "", "", ""]
    assert written["status"] == ["legal", "unreadable", "empty", "illegal"]
    regrets = [rows[0]["regrets"][-1], *(max(row["regrets"]) for row in rows[1:])]
    assert list(map(float, written["regret"])) == regrets
    assert written["best_move"] == [row["best_move"] for row in rows]
    assert list(map(json.loads, written["dice"])) == [row["dice"] for row in rows]


def test_the_command_writes_a_row_for_each_question_and_agent():
    command = "exam optimal random --rules tiny --questions 30 --csv exam.csv --json"
    result, rows = json.loads(yahtzee(*command.split()).out), csv_rows("exam.csv")
    for agent in result["agents"]:
        own = [row for row in rows if row["agent"] == agent["name"]]
        assert [int(row["question"]) for row in own] == list(range(1, 31))
        mean = np.mean([float(row["regret"]) for row in own])
        assert mean == pytest.approx(agent["regret"], abs=1e-5)


@pytest.mark.slow
def test_the_figures_are_those_of_the_replies():
    """It answers keeps perfectly, and boxes with nothing."""
    rows = exam_rows()
    key = {row["prompt"]: row["best_move"] * row["rolls_left"] for row in rows}
    (result,) = exam(TextAgent(lambda prompts: map(key.get, prompts)), "tiny")["agents"]
    regrets = np.array([0 if row["rolls_left"] else max(row["regrets"]) for row in rows])
    margin = 1.962 * regrets.std(ddof=1) / 1000**0.5
    assert result["regret_ci95"] == pytest.approx(
        [regrets.mean() - margin, regrets.mean() + margin], rel=1e-4
    )
    assert result["best_move_rate"] == np.mean(regrets == 0)
    assert result["unreadable_reply_rate"] == np.mean(regrets > 0)
    keeps, boxes = (result["by_decision"][kind] for kind in ("first_keep", "box"))
    assert (keeps["regret"], keeps["questions"]) == (0, sum(regrets == 0))
    assert boxes["regret"] == pytest.approx(regrets[regrets > 0].mean())


def test_an_illegal_action_is_charged_as_the_worst_move():
    def roll_all(observations):
        return np.zeros(len(observations), int)

    (result,) = exam(roll_all, "tiny")["agents"]
    worst = [max(row["regrets"]) for row in exam_rows() if not row["rolls_left"]]
    assert result["by_decision"]["box"]["regret"] == pytest.approx(np.mean(worst))
    assert result["illegal_move_rate"] == len(worst) / 1000


@pytest.mark.parametrize("rules", ["tiny", "classic"])
def test_the_manuals_reference_rows_are_true(rules):
    page = (ROOT / "docs/language-models.md").read_text(encoding="utf-8")
    printed = re.findall(r"(?m)^(\w+) +(\S+ ± \S+) +(\S+%)", yahtzee("exam", "--rules", rules).out)
    assert [name for name, *_ in printed] == ["random", "greedy", "expert", "ppo"]
    cells = " | ".join(f"{regret} ({best})" for _, regret, best in printed)
    assert f"| `{rules}` | `{exam_id(resolve_rules(rules))}` | {cells} |" in page


@pytest.mark.parametrize(("name", "column"), [("tiny", 1), ("classic", 4)])
def test_the_manual_says_how_much_of_an_exam_comes_up_in_play(name, column):
    page, rules = (ROOT / "docs/language-models.md").read_text("utf-8"), resolve_rules(name)
    games = record_games(as_player("expert", rules), rules, 1000, 0, 0.0)
    met = {question.key for one in games for question in questions_in(one, rules)}
    cells = re.search(r"1,000 of `expert`.*", page)[0].split("|")
    assert int(cells[column]) == sum(question.key in met for question in exam_questions(rules))


def test_a_house_game_has_an_exam_without_the_agents_that_cannot_play_it():
    result = exam(rules="base=tiny, faces=4", questions=50)
    assert [agent["name"] for agent in result["agents"]] == ["random", "greedy", "expert"]
    assert result["questions"] == result["agents"][0]["questions"] == 50


def test_bad_requests_are_refused_and_leave_no_file():
    one_move = "{dice: 1, rolls: 1, boxes: {any: {}}}"
    dataset = "dataset", "random", "--games", 2, "--out"
    assert "no exam" in refusal("exam", "random", "--rules", one_move)
    assert "no choice" in refusal(*dataset, "q.jsonl", "--rules", one_move)
    assert ".jsonl" in refusal(*dataset, "q.npz", "--legal-moves")
    assert "100,000" in refusal(*dataset, "q.jsonl", "--games", 100_001)
    assert list(Path().iterdir()) == []
