import ast
from pathlib import Path

import pytest

import yahtzee_env
from helpers import start
from yahtzee_agents import evaluate, load_agent
from yahtzee_agents.play.hints import hint
from yahtzee_agents.players import heuristics
from yahtzee_env import Position, box_action


def test_expert_uses_public_names_alone():
    body = ast.parse(Path(heuristics.__file__).read_text(encoding="utf-8")).body
    defined = {node.name: node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    nodes, used, waiting = [], set(), {"ExpertAgent"}
    while waiting:
        nodes += ast.walk(defined.pop(waiting.pop()))
        used = {node.id for node in nodes if isinstance(node, ast.Name)}
        waiting = used & defined.keys()
    imports = [n for n in body if isinstance(n, ast.ImportFrom) and n.module.startswith("yahtzee")]
    ours = used & {name.name for node in imports for name in node.names}
    assert "Model" in ours
    assert ours <= {*yahtzee_env.__all__, "Array"}  # which is only an annotation
    private = [n for n in nodes if isinstance(n, ast.Attribute) and n.attr.startswith("_")]
    assert {ast.unparse(node.value) for node in private} == {"self"}


@pytest.mark.parametrize(
    "rules",
    [
        "mini",
        {"base": "tiny", "joker": "forced", "max_yahtzee_bonuses": None},
        {
            "dice": 3,
            "faces": 4,
            "upper_target": 16,
            "upper_bonus": 20,
            "boxes": {"a": {"face": 1, "pays": "all"}, "b": {"face": 3}, "c": {"run": 3}, "d": {}},
        },
    ],
    ids=["mini", "bonuses", "an upper box that pays all"],
)
def test_expert_loses_less_than_greedy_on_other_cards(rules):
    ours, greedy = evaluate(["expert", "greedy"], 500, rules=rules)["agents"]
    assert ours["regret_ci95"][1] < greedy["regret_ci95"][0]


def test_expert_obeys_the_jokers_of_rules_that_it_was_not_made_for():
    _, observation, info = start("official", dice=[1] * 5, rolls_left=0, card={"yahtzee": 50})
    actions = load_agent("expert", "classic").act(observation[None], info["action_mask"][None])
    assert actions.tolist() == [box_action("ones")]


def test_expert_gives_the_hint_in_a_game_too_large_to_solve(monkeypatch):
    monkeypatch.setenv("YAHTZEE_SOLVER_MB", "1")
    assert hint([Position([1, 2, 3], rules="tiny")], 0) == [
        "This game is too large to solve.",
        "expert would: score 10 in straight",
    ]
