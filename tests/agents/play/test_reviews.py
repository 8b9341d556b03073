import csv
import html
import json
import pickle
import re
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from any_game import HOUSE, Search
from helpers import ROOT, refusal, yahtzee
from yahtzee_agents import advise, duel, evaluate, load_agent, load_model, review
from yahtzee_agents.play.match import Match, read_game
from yahtzee_agents.reviews.ranking import rivals_shares
from yahtzee_env import InputError, Position, resolve_rules
from yahtzee_env.solver import Solver

RELEASED = ROOT / "tests/released"
TOO_LARGE = ROOT / "examples/twenty_boxes.yaml"


def listed(run, *arguments, **options):
    run(*arguments, **options, csv="games.csv", overwrite=True)
    return list(csv.DictReader(Path("games.csv").read_text().splitlines()))


def card_of(player):
    scored = (re.fullmatch(r"score (\d+) in (.*)", move["move"]) for move in player["moves"])
    return {f"box_{one[2].replace(' ', '_')}": one[1] for one in scored if one}


def saved(*players, typed=(), rules="tiny", more=()):
    flags = "--rules", rules, "--seed", 1, "--save", "game.json", *more
    return yahtzee("play", *players, *flags, typed="".join(f"{line}\n" for line in typed)).out


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        ("ppo", {}),
        ("td", {"rules": "mini"}),
        ("greedy", {"rules": "tiny", "target": 42}),
        ("optimal", {"rules": "tiny", "target": 42}),
        ("expert", {"start": {"card": "yahtzee=50, ones=3", "dice": "22255", "rolls_left": 1}}),
        ("greedy", {"rules": "tiny", "start": {"rolls_left": 0}}),
    ],
)
def test_it_is_the_game_that_evaluate_listed_and_its_sum_adds_up(agent, options):
    row = listed(evaluate, agent, 9, seed=5, **options)[7]
    result = review(agent, game=7, seed=5, **options)
    (player,) = result["players"]
    assert card_of(player).items() <= row.items()
    assert (player["score"], result["game"]) == (int(row["score"]), 7)
    assert player["regret"] == pytest.approx(float(row["regret"]), abs=1e-4)
    total = player["score"] >= options["target"] if "target" in options else player["score"]
    assert result["optimum"] + player["luck"] - player["regret"] == pytest.approx(
        1 * total, abs=1e-5
    )
    for key in ("luck", "regret"):
        assert sum(move[key] for move in player["moves"]) == pytest.approx(player[key])


def test_luck_is_what_the_roll_gave_beyond_the_mean_of_all_rolls():
    rules = resolve_rules("tiny")
    first, second, *_ = review("greedy", 1, rules=rules)["players"][0]["moves"]
    assert first["move"].startswith("keep")
    kept = tuple(map(int, first["move"].split()[1:]))

    def value(dice, rolls_left):
        return advise(list(dice), rolls_left, rules=rules)["expected_score"]

    mean = sum(share * value(kept + dice, 0) for dice, share in Search(rules).throws(3 - len(kept)))
    assert first["luck"] == pytest.approx(value(first["dice"], 1) - Solver(rules).optimum, abs=1e-4)
    assert second["luck"] == pytest.approx(value(second["dice"], 0) - mean, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("agents", [["random"], ["random", "greedy", "random"]])
def test_an_agent_that_moves_at_random_is_replayed_among_the_same_games(agents, monkeypatch):
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 4)
    rows = listed(duel if agents[1:] else evaluate, agents, 20, seed=3, rules="tiny")
    for game in (0, 10, 17):
        players = review(agents, game, 3, games=20, rules="tiny")["players"]
        seats = [row for row in rows if row["game"] == str(game)]
        assert [one["name"] for one in players] == [row["agent"] for row in seats]
        assert all(card_of(a).items() <= b.items() for a, b in zip(players, seats, strict=True))


def test_without_games_a_random_agent_plays_as_in_an_evaluation_of_the_default_size():
    row = listed(evaluate, "random", rules="tiny")[4100]
    with pytest.warns(UserWarning, match="give --games"):
        (player,) = review("random", 4100, rules="tiny")["players"]
    assert card_of(player).items() <= row.items()


@pytest.mark.slow
def test_the_worst_game_has_the_highest_regret(monkeypatch):
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 16)
    rows = listed(evaluate, "greedy", 50, rules="tiny")
    worst = max(rows, key=lambda row: float(row["regret"]))
    assert review("greedy", worst=True, games=50, rules="tiny")["game"] == int(worst["game"])

    def lost(**which):
        players = review(["greedy", "optimal"], rules="tiny", **which)["players"]
        return next(one["regret"] for one in players if one["name"] == "greedy")

    assert lost(worst=True, games=6) == max(lost(game=game) for game in range(6)) > 0


@pytest.mark.parametrize("agents", [["greedy", "expert"], ["tactician", "greedy", "expert"]])
def test_a_duels_game_has_chances_to_win_that_end_on_the_result(agents):
    rows = [row for row in listed(duel, agents, 6, rules="tiny") if row["game"] == "5"]
    players = review(agents, 5, rules="tiny")["players"]
    assert [one["score"] for one in players] == [int(row["score"]) for row in rows]
    moves = sorted((move for one in players for move in one["moves"]), key=lambda m: m["number"])
    assert [sum(move["win_chances"]) for move in moves] == pytest.approx([1] * len(moves))
    assert moves[-1]["win_chances"] == pytest.approx([float(row["win"]) for row in rows], abs=1e-5)
    first = moves[0]
    advice = advise(first["dice"], rules="tiny", against=[""] * (len(agents) - 1))["options"]
    chances = {option["move"]: option["chance"] for option in advice}
    assert first["win_chances"][0] == pytest.approx(chances[first["move"]])


def test_the_rivals_shares_follow_their_cards():
    def card(straight, **more):
        return Position(
            card={"ones": 2, "twos": 4, "threes": 3, "straight": straight} | more, rules="tiny"
        )

    # The first rival is done on 19. The second has 9, and passes that only with a Yahtzee.
    rivals = [card(10, yahtzee=0), card(0)]
    hit = Solver("tiny").card_value(card(0)) / 15
    done, behind = (1 - hit) ** 2, hit * (1 - hit / 2)  # the player has the second rival's card
    assert rivals_shares(card(0), rivals) == pytest.approx(
        np.divide([done, behind], done + behind), abs=1e-5
    )
    assert rivals_shares(card(0), [card(10, yahtzee=15), card(0)]) == pytest.approx(
        [1, 0], abs=1e-6
    )


def test_a_learners_own_probabilities_and_value_are_those_of_its_network():
    import torch

    policy, (player,) = load_model("ppo", "tiny").policy, review("ppo", rules="tiny")["players"]
    move = player["moves"][0]
    seen, info = gym.make("Yahtzee-v0", rules="tiny").reset(options={"dice": move["dice"]})
    with torch.no_grad():
        batch = torch.tensor(seen[None])
        chances = policy.get_distribution(batch, info["action_mask"][None]).distribution.probs[0]
        assert move["own_value"] == pytest.approx(policy.predict_values(batch).item(), abs=1e-3)
    for option in move["options"]:
        assert option["own_probability"] == pytest.approx(
            chances[option["action"]].item(), abs=1e-4
        )


@pytest.mark.parametrize("agent", ["td", RELEASED / "learners/stopped-dqn"], ids=["td", "dqn"])
def test_a_learner_of_values_shows_them_and_plays_the_highest(agent):
    for move in review(agent, rules="tiny")["players"][0]["moves"]:
        values = {option["move"]: option["own_value"] for option in move["options"]}
        assert values[move["move"]] == pytest.approx(max(values.values()))
        assert "own_probability" not in move["options"][0]
        if agent == "td":
            assert all(abs(one["own_value"] - one["value"]) < 0.2 for one in move["options"])


@pytest.mark.slow
def test_a_stock_model_shows_the_same_probabilities_live_and_from_its_zip():
    from sb3_contrib import MaskablePPO

    model = MaskablePPO("MlpPolicy", gym.make("Yahtzee-v0", rules="tiny"), seed=0)
    model.save("model.zip")
    live, zipped = (
        [o["own_probability"] for m in review(one)["players"][0]["moves"] for o in m["options"]]
        for one in (model, "model.zip")
    )
    assert live == pytest.approx(zipped, abs=1e-5)
    assert 0 < min(live) < max(live) <= 1 + 1e-6


class Opinionated:
    def __init__(self, opinion):
        self.act, self.opinion = load_agent("greedy", "tiny").act, opinion


@pytest.mark.parametrize("gives", ["opinion", "probabilities"])
def test_any_agent_can_give_its_opinion_and_equal_keeps_share_a_probability(gives):
    agent = Opinionated(lambda _, masks: {"probabilities": masks / masks.sum(1, keepdims=True)})
    agent = agent if gives == "opinion" else "random"
    start = {"dice": "113"}  # seven keeps and five boxes
    options = review(agent, games=1, rules="tiny", start=start)["players"][0]["moves"][0]["options"]
    twelfths = {one["move"]: round(12 * one["own_probability"]) for one in options}
    assert twelfths == {move: 2 if move in ("keep 1", "keep 1 3") else 1 for move in twelfths}
    assert 2 in twelfths.values()


@pytest.mark.parametrize(
    ("opinion", "cause"),
    [
        (lambda _, masks: {"value": [1.0]}, "must have the shape"),
        (lambda _, masks: {"value": np.full(len(masks), np.nan)}, "must be finite"),
        (lambda _, masks: {"probs": masks}, "Unknown key 'probs'"),
        (lambda _, masks: {"probabilities": masks * 0.6}, "must add up to 1"),
        (lambda _, masks: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_opinion_is_reported_with_the_agents_name(opinion, cause):
    with pytest.raises(InputError, match=f"'Opinionated'.*{cause}"):
        review(Opinionated(opinion), rules="tiny")


def test_the_probabilities_of_an_agent_with_no_opinion_must_add_up_to_1():
    agent = Opinionated(None)
    agent.probabilities = lambda _, masks: masks * 0.6
    with pytest.raises(InputError, match="must add up to 1"):
        review(agent, games=1, rules="tiny")


def test_the_end_of_play_offers_a_review_with_the_same_figures_and_sentences():
    out = " ".join(saved("random").split())
    offer = re.search(r"yahtzee (review) --open (\S+)", out)
    (player,) = json.loads(yahtzee(*offer.groups(), "--json").out)["players"]
    assert f"- {player['regret']:.1f} regret = {player['score']}" in out
    regrets = {move["number"]: move["regret"] for move in player["moves"]}
    assert [regrets[one["number"]] for one in player["costliest"]] == sorted(regrets.values())[
        :-4:-1
    ]
    assert not list(Path().glob("*.html"))
    yahtzee("review")
    page = html.unescape(Path("yahtzee-review.html").read_text(encoding="utf-8"))
    assert all(one["words"] in out and one["words"] in page for one in player["costliest"])


def test_open_hands_the_page_to_the_browser(monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    yahtzee("review", "greedy", "--rules", "tiny", "--open", "--out", "new/my game.html")
    assert opened == [Path("new/my game.html").resolve(strict=True).as_uri()]


def test_a_game_in_progress_is_reviewed_as_far_as_it_went():
    saved("Ann", "Ben", "Cy", typed=["ones", "quit"])
    result = review("game.json", out="page.html")
    assert not result["finished"]
    assert sorted(len(one["moves"]) for one in result["players"]) == [0, 0, 1]
    for one in result["players"]:
        assert result["optimum"] + one["luck"] - one["regret"] == pytest.approx(one["expected"])
    assert "not finished" in Path("page.html").read_text(encoding="utf-8")


def test_a_score_sheet_shows_what_is_known_and_says_what_is_not():
    ann, ben = ["113", "keep 3", "333 threes"], ["ones 2", "twos 4", "threes x", "straight"]
    typed = [*ann, ben[0], "122 twos", ben[1], "ones 1", ben[2], "straight x", ben[3], "quit"]
    saved("Ann", "Ben", typed=typed, more=["--own-dice"])
    ann, ben = review("game.json", out="page.html")["players"]
    assert [move["dice"] for move in ann["moves"]] == [[1, 1, 3], [3, 3, 3], [1, 2, 2], None, None]
    assert [move["luck"] is None for move in ann["moves"]] == [False, False, True, True, True]
    assert ann["regret"] == sum(move["regret"] for move in ann["moves"][:3]) > 0
    assert ann["unknown"].startswith("With no dice for 2 turns, and some rolls missing for 1 turn")
    assert (ann["luck"], ben["luck"], ben["regret"], ben["costliest"]) == (None, None, None, [])
    assert all(move["options"] == [] and move["best"] is None for move in ben["moves"])
    page = Path("page.html").read_text(encoding="utf-8")
    bens_first = re.search(r'(?s)id="move-3".*?</article>', page)[0]
    assert "Only its points were entered" in bens_first
    assert not re.search(r'class="(die|offer)"', bens_first)
    assert re.search(r'played</span></th><td></td><td class="mover">2<', bens_first)
    assert ben["unknown"] in page
    assert ben["unknown"] in yahtzee("review", "game.json").out


def test_on_a_score_sheet_a_roll_and_then_its_box_is_not_blamed_for_stopping():
    def moves(*typed):
        Path("game.json").unlink(missing_ok=True)
        saved("Ann", typed=[*typed, "quit"], more=["--own-dice"])
        return review("game.json")["players"][0]["moves"]

    assert advise("112", rules="tiny")["options"][0]["move"].startswith("keep")
    assert moves("112", "ones") == moves("112", "112 ones") == moves("112 ones")
    assert moves("112", "threes")[0]["regret"] > 0  # the wrong box is still a mistake
    (rightly_stopped,) = moves("333", "yahtzee")
    assert (rightly_stopped["rolls_left"], rightly_stopped["luck"] > 0) == (1, True)


def test_with_the_games_own_dice_stopping_too_soon_is_a_mistake():
    saved("Ann", typed=["yahtzee", "quit"])
    (move,) = review("game.json")["players"][0]["moves"]
    assert (move["rolls_left"], move["best"].split()[0]) == (1, "keep")


@pytest.mark.slow
@pytest.mark.parametrize("file", ["game.json", "score-sheet/game.json", "games/game.json"])
def test_released_games_can_be_reviewed(file):
    scores = [one.score for one in Match(read_game(RELEASED / file)).positions()]
    assert [one["score"] for one in review(RELEASED / file)["players"]] == scores


def test_a_saved_game_never_loads_an_agent_of_the_users():
    saved("greedy", "ppo")
    game = json.loads(Path("game.json").read_text())
    game["players"][0]["agent"] = "no_such_module:make"
    Path("game.json").write_text(json.dumps(game))
    theirs, ours = (one["moves"][0]["own_value"] for one in review("game.json")["players"])
    assert theirs is None
    assert ours > 20


@pytest.mark.slow
def test_a_game_too_large_to_solve_is_shown_without_grades():
    rows = listed(duel, ["greedy", "random"], 2, rules=TOO_LARGE, adjust=False)
    result = review(["greedy", "random"], 1, games=2, rules=TOO_LARGE, out="page.html")
    assert [one["score"] for one in result["players"]] == [int(row["score"]) for row in rows[2:]]
    assert (
        result["optimum"] is result["players"][0]["regret"] is result["players"][0]["luck"] is None
    )
    page = Path("page.html").read_text(encoding="utf-8")
    assert ("too large to solve" in page, "Score so far" in page) == (True, True)
    with pytest.warns(UserWarning, match="no regret"):
        lowest = min(int(row["score"]) for row in listed(evaluate, "random", 5, rules=TOO_LARGE))
    assert review("random", worst=True, games=5, rules=TOO_LARGE)["players"][0]["score"] == lowest


@pytest.mark.slow
@pytest.mark.parametrize(
    "rules",
    [HOUSE, {"base": "tiny", "rolls": 1}, {"dice": 1, "faces": 2, "boxes": {"none": {"pays": 0}}}],
    ids=["house", "one roll", "no points"],
)
def test_any_game_can_be_reviewed_alone_and_at_a_table(rules):
    for agents in ("random", ["random", "greedy", "optimal"]):
        result = review(agents, games=1, rules=rules)
        json.dumps(result, allow_nan=False)
        for one in result["players"]:
            assert result["optimum"] + one["luck"] - one["regret"] == pytest.approx(one["score"])


def test_a_notebook_gets_the_page_and_a_copy_is_a_plain_dict():
    result = review("greedy", rules="tiny", out="page.html")
    framed = re.fullmatch(r'<iframe [^>]*srcdoc="([^"]*)"[^>]*></iframe>', result._repr_html_())
    assert html.unescape(framed[1]) == Path("page.html").read_text(encoding="utf-8")
    assert type(pickle.loads(pickle.dumps(result))) is dict


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("cut.json", "cut.json"),
        ("impossible.json", "step 1 cannot have happened"),
        ("missing.json", "No such file"),
        ("new.json", "no move to review yet"),
        ("game.json --out game.json", "is an input of this command"),
        ("game.json --out game.json/page.html", "cannot be written"),
        ("game.json --game 0 --worst", "Leave out --game and --worst"),
        ("game.json --target 30", "played for alone"),
        ("gredy", "Did you mean 'greedy'"),
        ("greedy --game -1", "game must be a whole number"),
        ("greedy --game 5 --games 5", "from 0 to 4"),
        ("greedy --game 1 --worst", "not both"),
        ("greedy expert --target 30", "A duel has no target"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_writes_nothing(arguments, cause):
    saved("greedy", "expert")
    text = Path("game.json").read_text()
    game = json.loads(text)
    Path("cut.json").write_text(text[:-40])
    Path("new.json").write_text(json.dumps(game | {"steps": []}))
    steps = [game["steps"][0] | {"dice": [9, 9, 9]}]
    Path("impossible.json").write_text(json.dumps(game | {"steps": steps}))
    assert cause in refusal("review", *arguments.split())
    assert (Path("game.json").read_text(), list(Path().glob("*.html"))) == (text, [])


def test_with_nothing_named_it_takes_the_newest_saved_game():
    assert "no saved game" in refusal("review")
    shutil.copy(RELEASED / "game.json", "ours.json")
    assert review() == review("ours.json")
