import re

import pytest
from rich.cells import cell_len

from yahtzee_agents.play import hints
from yahtzee_agents.play.hints import hint
from yahtzee_agents.reviews import ranking as winning
from yahtzee_agents.reviews.choices import percent
from yahtzee_env import Position
from yahtzee_env.solver import TableSolver
from yahtzee_env.solver.cache import TooLargeError

ALL_BUT_THREES = {"ones": 1, "twos": 2, "straight": 10, "yahtzee": 0}


def tiny(dice=(), **card):
    return Position(dice, card=card, rules="tiny")


def test_alone_it_gives_the_best_move_its_aim_and_the_next_best():
    assert hint([Position([1, 2, 3, 4, 6])], 0) == [
        "Best for points: keep 1 2 3 4",
        "  That aims for large straight: 31%",
        "Next best: keep 2 3 4, 0.7 points less on average",
    ]


def test_at_a_table_it_gives_the_move_for_the_win_where_that_differs():
    rules = {"dice": 2, "faces": 3, "rolls": 2, "boxes": {"sum": {}}}
    own, rival = Position([2, 2], rules=rules), Position(card={"sum": 5}, rules=rules)
    lines = hint([rival, own], 1)
    assert lines[0] == "Best for points: score 4 in sum"
    # Of nine throws, one wins and two share the win.
    assert lines[2:] == [
        "Best for the win: roll both dice (exact: 22.2%, up from 0%)",
        "  That aims for 5 or more in sum: 33%",
    ]


def test_where_the_moves_agree_it_gives_the_chance_and_says_if_it_is_exact():
    pair, rest = [tiny([3, 3, 3]), tiny()], "and no other move improves it."
    share = TableSolver("tiny").value(pair)
    assert hint(pair, 0)[-1] == f"Your chance to win is {share:.1%} (exact), {rest}"
    *_, last = hint([*pair, tiny()], 0)
    assert re.fullmatch(rf"Your chance to win is about [\d.]+% \(estimate\), {rest}", last)


def test_the_move_for_the_win_says_if_its_chance_is_an_estimate():
    own = Position([1, 1, 1, 6, 6], card={"ones": 3, "chance": 22})
    rival = Position(card={"yahtzee": 50, "sixes": 24, "large_straight": 40})
    assert "Best for the win: keep 1 1 1 (estimate: 7.5%, up from 7.2%)" in hint([own, rival], 0)


def test_a_long_move_for_the_win_keeps_its_chance_whole():
    rules = {"dice": 2, "faces": 6, "rolls": 2, "boxes": {(box := "s" * 30): {}}}
    own, rival = Position([2, 3], rules=rules), Position(card={box: 4}, rules=rules)
    assert hint([own, rival], 0)[-1] == f"Best for the win: score 5 in {box} (exact: 100%)"


def test_cards_that_are_out_of_turn_get_an_estimate():
    assert "estimate" in " ".join(hint([tiny([1, 3, 3], **ALL_BUT_THREES), tiny()], 0))


@pytest.mark.parametrize("name", ["骰" * 40, "\x1b" * 39 + "a"])
def test_a_hint_fits_whatever_the_boxes_are_called(name):
    boxes = {name: {"alike": [2]}, "b" * 40: {"run": 2}}
    rules = {"dice": 2, "faces": 3, "rolls": 2, "boxes": boxes}
    for dice in ([1, 1], [1, 3], [3, 3]):
        lines = hint([Position(dice, rules=rules)] * 2, 0)
        assert len(lines) <= 4
        assert all(cell_len(line) <= 80 and line.isprintable() for line in lines)


def test_in_a_game_too_large_to_solve_expert_gives_it(monkeypatch):
    for module in (hints, winning):
        monkeypatch.setattr(module, "is_solvable", lambda rules: False)
    assert hint([tiny([1, 3, 3], **ALL_BUT_THREES), tiny(**ALL_BUT_THREES)], 0) == [
        "This game is too large to solve.",
        "expert would: keep 3 3",
        "  That aims for 9 in threes: 33%",
    ]


@pytest.mark.parametrize(
    ("fault", "words"), [(TooLargeError, "too large"), (KeyboardInterrupt, "Stopped")]
)
def test_without_tacticians_table_the_hint_for_points_is_still_given(monkeypatch, fault, words):
    def load_distributions(rules):
        raise fault

    monkeypatch.setattr(winning, "load_distributions", load_distributions)
    *for_points, last = hint([tiny([1, 3, 3]), tiny(), tiny()], 0)
    assert for_points == hint([tiny([1, 3, 3])], 0)
    assert words in last


def test_only_an_exact_chance_is_shown_as_0_or_100_percent():
    words = [percent(chance) for chance in (0, 0.004, 0.31, 0.996, 1)]
    assert words == ["0%", "under 1%", "31%", "over 99%", "100%"]
    assert percent(1, 1, exact=False) == "over 99.9%"
