import json
from functools import partial

import numpy as np
import pytest

from helpers import card_without, refusal, yahtzee
from yahtzee_agents import advise, load_agent
from yahtzee_agents.reviews import ranking as winning
from yahtzee_env.env.games import Games
from yahtzee_env.game.rules import resolve_rules
from yahtzee_env.solver import TableSolver
from yahtzee_env.solver import endings as whole_games
from yahtzee_env.support.errors import InputError

BONUSES = "base=tiny, max_yahtzee_bonuses=2"
OWN = "ones=2, twos=4, threes=x"


def flags(*cards):
    return [word for card in cards for word in ("--against", card)]


def test_the_last_turn_of_a_game_is_exact_and_counts_shared_wins():
    advice = advise("45566", 1, card_without("chance"), against=card_without(chance=29))
    best = advice["options"][0]
    # Two more 6s share the win. Rolling the 5 too would win only (1 + 3 / 2) times in 216.
    assert (best["move"], best["chance"]) == ("keep 5 6 6", pytest.approx(1 / 2 / 36))
    assert best["regret"] > 0
    assert (advice["goal"], advice["exact"]) == ("win", True)
    assert advice["aims"] == [{"aim": "29 or more in chance", "chance": pytest.approx(1 / 36)}]


@pytest.mark.parametrize("rival", [card_without(chance=5), card_without(yahtzee=50)])
def test_a_game_that_is_decided_is_played_for_points(rival):
    position = "13456", 2, card_without("chance", ones=1)
    moves = [one["move"] for one in advise(*position, against=rival)["options"]]
    assert moves == [one["move"] for one in advise(*position)["options"]]


@pytest.mark.slow
def test_the_chances_are_tacticians_in_every_seat():
    games, agent = Games(1, resolve_rules(BONUSES), 3), load_agent("tactician", BONUSES)
    games.seed(3)
    games.restart()
    while not games.finished()[0]:
        seat, positions = int(games.holds_dice()[0].argmax()), games.positions()
        own, *rivals = positions[seat:] + positions[:seat]
        cards = [{**one.card, "yahtzee_bonuses": one.yahtzee_bonuses} for one in rivals]
        advice = advise(
            own.dice, own.rolls_left, own.card, own.yahtzee_bonuses, BONUSES, None, cards
        )
        theirs = agent.win_chances(games.observe(seat)[0])[0]
        actions, chances = zip(
            *((o["action"], o["chance"]) for o in advice["options"]), strict=True
        )
        np.testing.assert_allclose(chances, theirs[list(actions)], atol=3e-4)
        assert chances[0] == pytest.approx(max(chances), rel=1e-5)
        games.move([actions[0]], seat=seat)


@pytest.mark.parametrize(
    ("rules", "dice", "own", "rival"),
    [
        ("tiny", [1, 3, 3], {}, {"straight": 10}),
        (
            "official",
            [2, 3, 4, 6, 6],
            card_without("sixes", "large_straight", "yahtzee", "chance", fives=20),
            card_without("fours", "full_house", "chance", sixes=24),
        ),
    ],
)
def test_against_one_rival_the_chances_are_the_solvers(rules, dice, own, rival):
    advice = advise(dice, card=own, rules=rules, against=rival)
    shares = TableSolver(rules).move_values([{"dice": dice, "card": own}, {"card": rival}])
    actions, chances = zip(*((o["action"], o["chance"]) for o in advice["options"]), strict=True)
    assert advice["exact"] is True
    assert chances == pytest.approx(shares[list(actions)], abs=3e-6)
    assert 0.01 < chances[0] == pytest.approx(shares.max(), abs=3e-6)


def test_early_in_yahtzee_the_chances_are_estimates():
    assert advise("12346", against="empty")["exact"] is False


@pytest.mark.slow
def test_advice_reads_a_whole_games_table_but_never_builds_it(monkeypatch, tmp_path):
    solved = advise("133", rules="tiny", against="empty")
    assert TableSolver("tiny").optimum > 0  # compiled, and kept in the usual cache
    monkeypatch.setattr(winning, "SLOW_ENTRIES", 0)  # as if the ending were as large as mini's
    monkeypatch.setenv("YAHTZEE_CACHE_DIR", str(tmp_path))
    whole_games._load.cache_clear()
    assert not advise("133", rules="tiny", against="empty")["exact"]
    assert not list(tmp_path.glob("tables/two-player*"))
    assert TableSolver("tiny").optimum > 0
    read = advise("133", rules="tiny", against="empty")
    assert read["exact"]
    assert read["options"] == [pytest.approx(option) for option in solved["options"]]


@pytest.mark.slow
def test_only_in_a_last_turn_is_a_chance_shown_as_100_percent():
    own = "ones=3, twos=6, threes=9, yahtzee=15"
    advice = partial(yahtzee, "advise", "123", "--rules", "tiny", "--card", own, "--against")
    rival = "ones=0, twos=0, threes=0, yahtzee=0"
    assert "win: over 99.9%. It is exact, if you both play perfectly" in advice(rival).out
    assert "win: 100%. In a last turn, it is exact." in advice(f"{rival}, straight=0").out


def test_the_command_says_that_it_is_an_estimate_and_where_the_rivals_stand():
    out = yahtzee("advise", "133", "--rules", "tiny", *flags("empty", "straight=10")).out
    assert "Rival 1 has 0 points, with 5 turns to play." in out
    assert "Rival 2 has 10 points, with 4 turns to play." in out
    assert "estimate" in out


@pytest.mark.parametrize("card", ["", " Empty ", "none", "-", "{}"])
def test_an_empty_card_has_several_spellings(card):
    out = yahtzee("advise", "133", "--rules", "tiny", "--json", *flags(card)).out
    assert json.loads(out) == advise("133", rules="tiny", against=[{}])


@pytest.mark.parametrize(
    "card",
    [
        "yahtzee=15, ones=3, twos=0, yahtzee_bonuses=1",
        "Yahtzee: 15 Yahtzee Bonus: 100 Ones: 3 Twos: 0",
        '{"yahtzee_bonuses": 1, "yahtzee": 15, "ones": 3, "twos": 0}',
        {"yahtzee": 15, "ones": 3, "twos": 0, "yahtzee_bonuses": np.int64(1)},
    ],
)
def test_any_card_may_state_its_yahtzee_bonuses(card):
    advice = advise("133", card=card, rules=BONUSES, against=card)
    assert advice["score"] == advice["rivals"][0]["score"] == 118
    with pytest.raises(InputError, match="yahtzee_bonuses is 2, but the card says 1"):
        advise("133", card=card, yahtzee_bonuses=2, rules=BONUSES)


def test_a_box_may_be_called_yahtzee_bonus():
    rules = {"base": "tiny", "boxes": {"Yahtzee bonus": {"face": 1}, "sum": {}}}
    for card in ("yahtzee bonus=2", {"Yahtzee bonus": 2}):
        assert advise("133", card=card, rules=rules)["score"] == 2


@pytest.mark.parametrize(
    ("cards", "words"),
    [
        (["ones=2"], "Rival 1 has 1 box filled, and you have 3"),
        ([OWN, f"{OWN}, straight=0, yahtzee=0"], "Rival 2 has 5 boxes filled, and you have 3"),
        ([f"{OWN}, straight=0", OWN], "cannot sit after rival 1"),
        ([OWN, "ones=2, twos=5, threes=0"], "Rival 2: The box twos cannot hold 5"),
        ([f"{OWN}, strait=10"], "Rival 1: There is no box called 'strait'"),
        ([f"{OWN}, yahtzee_bonuses=1"], "Rival 1: yahtzee_bonuses needs 15"),
        ([f"{OWN}, yahtzee bonus=1, yahtzee bonus=1"], "twice"),
        ([OWN] * 8, "rivals must be a whole number from 0 to 7"),
        (["yahtzee bonus=1" + " " * 1000], "longer than 1,000"),
    ],
)
def test_impossible_cards_are_refused(cards, words):
    assert words in refusal("advise", "133", "--rules", BONUSES, "--card", OWN, *flags(*cards))


@pytest.mark.parametrize(
    ("more", "words"),
    [("yahtzee=14", "yahtzee cannot hold 14"), ("yahtzee=0, yahtzee_bonuses=1", "needs 15")],
)
def test_a_rivals_full_card_is_checked_too(more, words):
    own = f"{OWN}, straight=10"
    with pytest.raises(InputError, match=words):
        advise("133", card=own, rules=BONUSES, against=f"{own}, {more}")
