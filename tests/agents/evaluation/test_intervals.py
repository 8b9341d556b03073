import re

import numpy as np
import pytest

from helpers import yahtzee
from yahtzee_agents import duel, evaluate, load_agent
from yahtzee_agents.evaluation.control_variate import adjusted_wins
from yahtzee_agents.evaluation.duels import play_duel
from yahtzee_agents.evaluation.statistics import Estimate, adjusted_rate_of, rate_of, ratio_of
from yahtzee_agents.players.protocol import Player
from yahtzee_env.game.rules import preset


def coverage(estimates, truth):
    return np.mean([low <= truth <= high for _, (low, high) in filter(None, estimates)])


@pytest.mark.slow
@pytest.mark.parametrize("rival", ["random", "greedy", "expert"])
def test_the_intervals_of_short_duels_cover_the_true_rates(rival):
    players = [Player(name, load_agent(name, "tiny", 0)) for name in ("optimal", rival)]
    played = play_duel(players, preset("tiny"), 12_800, seed=3)
    wins, lone = played.wins[0].mean(), played.alone_wins[0].sum() / played.alone[0].sum()
    for deals in (4, 8, 32):
        parts = np.arange(6400).reshape(-1, deals)[:400]
        raw = [rate_of(played.wins[0, part]) for part in parts]
        samples = [(played.wins[:, part], played.luck[:, part]) for part in parts]
        adjusted = [adjusted_rate_of(w[0], next(adjusted_wins(w, luck))) for w, luck in samples]
        ratios = [ratio_of(played.alone_wins[0, part], played.alone[0, part]) for part in parts]
        assert min(coverage(raw, wins), coverage(adjusted, wins), coverage(ratios, lone)) >= 0.92


@pytest.mark.parametrize("games", [4, 16, 60])
@pytest.mark.parametrize("names", ["expert random", "optimal expert", "random greedy optimal"])
def test_a_duels_intervals_are_never_a_point_and_stay_within_0_and_100(names, games):
    result = duel(names.split(), games, rules="tiny")
    intervals = [agent[key] for agent in result["agents"] for key in ("ci95", "adjusted_ci95")]
    intervals += [seat["ci95"] for seat in result["seats"]]
    intervals += [
        f[key] for f in result["feats"].values() for key in ("rate_ci95", "lone_win_ci95")
    ]
    assert all(0 <= low < high <= 1 for low, high in filter(None, intervals))


def test_a_clean_sweep_is_printed_with_both_ends_of_its_interval():
    out = yahtzee("duel", "expert", "random", "--games", 16).out
    assert re.search(r"expert +100.00 \(62.78 to 100.00\) +100.00 \(62.78 to 100.00\)", out)


@pytest.mark.parametrize(
    ("value", "interval", "words"),
    [
        (0.675, (0.6658, 0.6838), "67.50 ± 0.90"),
        (0.9375, (0.6, 0.99), "93.75 (60.00 to 99.00)"),
        (0.9, (0.79, 1), "90.00 (79.00 to 100.00)"),
        (0.5, (0.5, 0.5), "50.00 ± 0.00"),
    ],
)
def test_one_margin_is_printed_only_where_it_describes_the_interval(value, interval, words):
    assert Estimate(value, interval).words(2, 100) == words


def test_two_agents_that_never_reach_a_target_may_still_differ():
    (pair,) = evaluate(["random", "random"], 100, rules="tiny", target=50)["differences"]
    assert [pair["target_rate"], *pair["target_ci95"]] == pytest.approx(
        [0, -0.037, 0.037], abs=1e-4
    )
