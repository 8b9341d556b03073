import csv
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from any_game import HOUSE
from helpers import random_moves
from yahtzee_agents import evaluate, load_agent, review
from yahtzee_agents.evaluation.grading import Grades
from yahtzee_agents.reviews.report import histograms
from yahtzee_env.env.games import Games
from yahtzee_env.game.position import Position
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.text.notation import parse_move


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def report(*arguments, **options):
    result = evaluate(*arguments, **options, report="r")
    return result, Path("r/index.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_report_needs_no_script_and_its_names_stay_text(tmp_path):
    name = "<script>alert(1)</script> $\\frac$ {{ 7*7 }}"
    agents = {name: load_agent("casual"), "bell\a": load_agent("optimal")}
    result = evaluate(agents, 100, report="mi informe é")
    folder = tmp_path / "mi informe é"
    page = Page((folder / "index.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert f"{name} gives away {result['agents'][0]['regret']:.2f} points" in page.text
    assert "bell\\x07" in page.text
    assert page.text.count("Made:") == page.text.count("Best:") == 8
    files = {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")}
    linked = {link.partition("#")[0] for link in page.links if not link.startswith(("#", "data:"))}
    assert linked == files - {"index.html"}
    assert sum(link.startswith("reviews/1-") for link in page.links) == 8 + 3


def test_the_users_agent_leads_and_the_json_keeps_the_order_given():
    agents = {"random": "random", "optimal": "optimal", "expert": "expert", "td": "td"}
    result, html = report(agents | {"mine": load_agent("greedy", "tiny")}, 50, rules="tiny")
    headings = re.findall(r"<bdi>(\w+)</bdi>[^<]* gives away", html)
    assert headings == ["mine", "td", "expert", "random", "optimal"]
    assert html.index("gives away") < html.index("The players")
    assert [agent["name"] for agent in result["agents"]] == [*agents, "mine"]


@pytest.mark.parametrize("options", [{}, {"target": 40}, {"start": {"card": {"ones": 2}}}])
def test_the_costliest_moves_and_the_habits_link_to_the_games_that_were_played(
    options, monkeypatch
):
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 16)
    rng = np.random.default_rng(0)  # the agent never plays a game the same way twice
    agents = {"mine": lambda _, masks: random_moves(masks, rng)}
    _, html = report(agents, 40, rules="tiny", csv="games.csv", **options)
    rows = list(csv.DictReader(Path("games.csv").read_text().splitlines()))
    links = re.findall(r'href="(\S+)#(\S+)"><bdi>.*? cost ([\d.]+) .*? game (\d+)', html)
    habits = re.findall(r'(?s)Made:.*? It costs ([\d.]+) .*?href="(\S+)#(\S+)">.*?(\d+)<', html)
    assert (len(links), len(habits)) == (3, 8)
    for file, move, cost, game in links + [(f, m, cost, game) for cost, f, m, game in habits]:
        review = Path("r", file).read_text(encoding="utf-8")
        assert f"Final score: {rows[int(game)]['score']} points" in review
        assert re.search(rf'(?s)id="{move}".*?which cost ([\d.]+)', review)[1] == cost


@pytest.mark.slow
def test_the_costliest_moves_are_the_worst_of_three_different_habits(monkeypatch):
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 8)
    _, html = report("greedy", 20, rules="tiny")
    games = [review("greedy", game, rules="tiny")["players"][0]["moves"] for game in range(20)]
    moves = sorted((move for moves in games for move in moves), key=lambda move: move["regret"])
    worst = sorted({move["habit"]: move["regret"] for move in moves}.values(), reverse=True)
    assert len({move["habit"] for move in moves[-3:]}) < 3
    listed = re.findall(r"cost ([\d.]+) points.*Review game", html)
    assert list(map(float, listed)) == pytest.approx(worst[:3], abs=0.05)


@pytest.mark.slow
def test_a_pair_gets_its_difference_in_regret_and_the_habits_behind_it():
    result, html = report(["greedy", "expert"], 300, csv="games.csv")
    rows = list(csv.DictReader(Path("games.csv").read_text().splitlines()))
    theirs, ours = np.reshape([float(row["regret"]) for row in rows], (2, 300))
    (pair,), gaps = result["differences"], ours - theirs
    margin = 1.968 * gaps.std(ddof=1) / np.sqrt(300)
    expected = [gaps.mean() - margin, gaps.mean() + margin]
    assert pair["regret_ci95"] == pytest.approx(expected, abs=0.005)
    assert np.diff(pair["regret_ci95"]) < np.diff(pair["ci95"]) / 2
    words = f"{pair['regret']:.2f} ± {margin:.2f}"
    assert f"the difference in regret is <b>{words}</b>" in html
    assert words in result._repr_html_()
    greedy, expert = (agent["regret_by_habit"] for agent in result["agents"])
    widest = max(greedy, key=lambda name: abs(greedy[name] - expert.get(name, 0)))
    assert re.search(r'rowgroup"><bdi>(.*?)<', html)[1] == widest


def grade(position, made, best):
    """The grades of one move, which is worth a point less than the best."""
    book, games = rulebook_of(position.rules), Games(1, position.rules)
    games.begin_at(position)
    action, best_action = (parse_move(move, position) for move in (made, best))
    values = np.full((1, book.n_actions), -np.inf, np.float32)
    values[0, [action, best_action]] = 1, 2
    grades = Grades(book)
    grades.add(games.states[:, 0], values, np.array([action]))
    return grades


@pytest.mark.parametrize(
    ("made", "best", "decision", "by_box", "too_soon"),
    [
        ("keep 6", "keep 1", "first_keep", 0, 0),
        ("keep 6", "ones", "first_keep", 0, 0),
        ("ones", "keep 6", "first_keep", 1, 1),
        ("ones", "twos", "box", 1, 0),
    ],
)
def test_each_way_to_go_wrong_is_counted_where_the_report_says(
    made, best, decision, by_box, too_soon
):
    grades = grade(Position([1, 1, 2, 2, 6]), made, best)
    assert grades.by_decision.tolist() == [kind == decision for kind in grades.decisions]
    assert (grades.by_box[0], grades.by_box.sum(), grades.too_soon) == (by_box, by_box, too_soon)


def test_the_three_ways_to_go_wrong_make_up_both_splits():
    result, html = report("random", 200, rules="tiny")
    (agent,) = result["agents"]
    keeping, too_soon, wrong_box = map(float, re.findall(r": <b>([\d.]+)</b></li>", html))
    *keeps, box = agent["regret_by_decision"].values()
    assert min(keeping, too_soon, wrong_box) > 0.1
    assert [keeping + too_soon, wrong_box, too_soon + wrong_box] == pytest.approx(
        [sum(keeps), box, sum(agent["regret_by_box"].values())], abs=0.011
    )


def test_a_game_of_one_roll_has_no_split_by_decision_to_explain():
    _, html = report("random", 20, rules={"base": "tiny", "rolls": 1})
    assert "By the box filled" in html
    assert "decision" not in html


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "start", "bonuses"),
    [
        (HOUSE, None, 2),
        ("official", {"card": "yahtzee=50, sixes=30, fives=25", "yahtzee_bonuses": 2}, 2),
        ("tiny", None, 1),
        ({"dice": 2, "faces": 3, "boxes": {"Upper bonus": {}, "pair": {"alike": [2]}}}, None, 0),
    ],
)
def test_the_boxes_and_bonuses_add_up_to_the_mean_score(rules, start, bonuses):
    result, html = report("greedy", 100, rules=rules, start=start)
    rows = re.findall(r'(?s)<tr class="(box|bonus|total)"><th><bdi>(.*?)</tr>', html)
    *parts, total = (list(map(float, re.findall(r"<td>([\d.]+)", row))) for _, row in rows)
    assert [kind for kind, _ in rows].count("bonus") == bonuses
    assert all(perfect > 0 for perfect, _ in parts)
    assert np.sum(parts, axis=0) == pytest.approx(total, abs=0.005 * len(rows))
    assert total[1] == pytest.approx(result["agents"][0]["mean"], abs=0.005)


def test_turns_and_boxes_before_the_start_are_not_graded():
    _, html = report("random", 20, rules="tiny", start={"card": {"ones": 3, "twos": 6}})
    labels = re.findall(r"<tr><th><bdi>([^<]*)</bdi></th><td>[\d.]+</td><td class=.bar", html)
    assert {"turn 3", "threes"} <= set(labels)
    assert not {"turn 2", "twos"} & set(labels)


def test_illegal_moves_come_before_anything_that_they_would_explain():
    agents = {"mine": lambda _, masks: np.full(len(masks), 7), "greedy": "greedy"}
    result, html = report(agents, 2, rules="tiny", illegal_action="fallback")
    share = f"{100 * result['agents'][0]['illegal_move_rate']:.3g}%"
    assert html.index(f"mine: {share} of its moves were illegal") < html.index("The rules are")
    assert re.findall(r"<b>(\S+)</b> <small>illegal moves", html) == [share]


def test_histograms_share_their_axes_and_keep_each_score_in_its_own_bar():
    chart = histograms([np.array([10, 10, 10, 13]), np.array([12, 12, 13, 13])])
    assert chart.width == 1
    assert chart.score_ticks == [(10, 12.5), (11, 37.5), (12, 62.5), (13, 87.5)]
    tops = np.array([re.findall(r"V([\d.]+)H", path) for path in chart.outlines], float)
    share, place = chart.share_ticks[-1]
    np.testing.assert_allclose(
        (100 - tops) * share / (100 - place), [[75, 0, 0, 25], [0, 0, 50, 50]], atol=0.05
    )
