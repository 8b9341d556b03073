import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from any_game import HUGE, Search, made_up_game, offers, score, total
from yahtzee_env import InputError, Position, resolve_rules, seat_slices
from yahtzee_env.env.games import Games
from yahtzee_env.game.engine import BY_OPENING_ROLL, TURN
from yahtzee_env.game.rulebook import kept_dice, rulebook_of
from yahtzee_env.planning import plies
from yahtzee_env.planning.plies import list_stages
from yahtzee_env.solver import Solver, TableSolver, endings, table_solver
from yahtzee_env.solver.table_solver import from_states

TINY = resolve_rules("tiny")
ALL_BUT_YAHTZEE = {"ones": 3, "twos": 6, "threes": 9, "straight": 10}


class TableSearch(Search):
    """The mover's share. A standing is the bonuses, the rival's card and bonuses, and the lead."""

    def box(self, dice, name, card, standing):
        rules, (bonuses, rival, rivals_bonuses, lead) = self.rules, standing
        after, earned = score(dice, name, dict(card), bonuses, rules)
        lead += total(after, earned, rules) - total(dict(card), bonuses, rules)
        if len(rival) == len(rules.boxes):
            return (lead > 0) + (lead == 0) / 2
        standing = rivals_bonuses, self.later(after), earned, -lead
        return 1 - self.keep((), rules.rolls - 1, rival, standing)

    def moves(self, mover, rival):
        book, card = rulebook_of(self.rules), self.later(mover.card)
        lead = mover.score - rival.score
        standing = mover.yahtzee_bonuses, self.later(rival.card), rival.yahtzee_bonuses, lead
        values = np.full(book.n_actions, -np.inf)
        for action in range(book.n_keep_actions if mover.rolls_left else 0):
            kept = tuple(kept_dice(mover.dice, action))
            values[action] = self.keep(kept, mover.rolls_left - 1, card, standing)
        for name in offers(mover.dice, mover.card, self.rules):
            action = book.n_keep_actions + book.names.index(name)
            values[action] = self.box(mover.dice, name, card, standing)
        return values


def random_games(rules, count, players=2):
    """The games before each move, with the seat that moves in some of them."""
    games, generator = (
        Games(count, resolve_rules(rules), players, BY_OPENING_ROLL),
        random.Random(0),
    )
    games.seed(0)
    games.restart()
    while not games.finished().all():
        for seat in range(players):
            if games.holds_dice()[:, seat].any():
                yield games, seat
                masks = games.observe(seat)[1]
                moves = [generator.choice(np.flatnonzero(mask).tolist() or [0]) for mask in masks]
                games.move(moves, seat=seat)


def movers(rules, count, turns=99):
    """Observations of players to move with at most `turns` left, and their pairs of positions."""
    seen, pairs = [], []
    for games, seat in random_games(rules, count):
        is_late = games.book.n_boxes - games.states[:, seat, TURN] <= turns
        for game in np.flatnonzero(games.holds_dice()[:, seat] & is_late):
            seen.append(games.observe(seat)[0][game].copy())
            pairs.append(games.positions(game)[:: -1 if seat else 1])
    return np.array(seen), pairs


@pytest.fixture
def forget(tmp_path, monkeypatch):
    """Start as a new process would, with an empty cache folder."""

    def forget():
        endings._load.cache_clear()
        endings._remembered.clear()

    assert TableSolver("tiny").optimum > 0  # compiled, and kept in the usual cache
    monkeypatch.setenv("YAHTZEE_CACHE_DIR", str(tmp_path))
    forget()
    yield forget
    forget()


def test_the_first_player_of_tiny_wins_a_little_under_half():
    assert TableSolver("tiny").optimum == pytest.approx(0.497742, abs=1e-6)


def test_tiny_has_9141_pairs_of_cards_before_the_end():
    assert endings.size_of(rulebook_of(TINY), endings.START).pairs[:-1].sum() == 9141


def test_a_last_turn_is_worth_the_chance_of_catching_up():
    yahtzee = 1 / 9 + (2 / 3) * (1 / 3) + (2 / 9) * (1 / 9)  # at once, from a pair, from none
    rivals = [{"straight": 0, "yahtzee": 0}, {"yahtzee": 0}, {"straight": 0, "yahtzee": 15}]
    rivals += [{"yahtzee": 15}]
    pairs = [[{"card": ALL_BUT_YAHTZEE}, {"card": ALL_BUT_YAHTZEE | one}] for one in rivals]
    values = [TableSolver("tiny").card_value(pair) for pair in pairs]
    assert values == pytest.approx([1, (1 + yahtzee) / 2, yahtzee, yahtzee / 2])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_tables_and_endings_agree_with_plain_recursion(seed):
    generator = random.Random(seed)
    shapes = [(2, 2, 3, 3), (2, 3, 2, 3), (3, 2, 2, 3), (1, 3, 2, 3), (2, 2, 1, 4)]
    (dice, faces, rolls, boxes), upper = generator.choice(shapes), generator.randint(0, 2)
    rules = made_up_game(generator, dice, faces, rolls, upper, boxes - upper)
    solver, search, empty = TableSolver(rules), TableSearch(rules), frozenset()
    assert solver.optimum == pytest.approx(
        search.keep((), rolls - 1, empty, (0, empty, 0, 0)), abs=1e-6
    )
    seen, pairs = movers(rules, 6)
    expected = np.array([search.moves(*pair) for pair in pairs])
    np.testing.assert_allclose(solver.move_values(seen), expected, atol=1e-6)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(endings, "fits", lambda book: False)
        np.testing.assert_allclose(solver.move_values(seen), expected, atol=1e-6)


@pytest.mark.parametrize("rules", ["classic", "official"])
def test_yahtzees_last_turns_agree_with_plain_recursion(rules):
    rules = replace(resolve_rules(rules), rolls=2)
    card = {"ones": 5, "twos": 6, "threes": 9, "fours": 12, "fives": 15, "yahtzee": 50}
    card |= {"three_of_a_kind": 20, "four_of_a_kind": 0, "small_straight": 30, "chance": 22}
    mover = Position((6,) * 5, 0, card | {"large_straight": 0}, 0, rules)
    rival = Position((), None, card | {"large_straight": 40, "sixes": 12}, 1, rules)
    values = TableSolver(rules).move_values([mover, rival])
    np.testing.assert_allclose(values, TableSearch(rules).moves(mover, rival), atol=1e-6)
    assert 0.01 < values.max() < 0.99


def test_against_a_full_card_the_share_is_the_mean_chance_of_two_targets():
    checked = 0
    for mover, rival in movers("tiny", 20, turns=1)[1]:
        if len(rival.card) == len(TINY.boxes):
            start = {"card": mover.card}
            chances = [Solver("tiny", rival.score + more).card_value(start) for more in (0, 1)]
            share = TableSolver("tiny").card_value([mover, rival])
            assert share == pytest.approx(np.mean(chances), abs=1e-6)
            checked += 0 < share < 1
    assert checked > 5


def test_states_observations_and_pairs_give_the_same_values():
    solver = TableSolver("tiny")
    for games, seat in random_games("tiny", 4):
        moving, seen = games.holds_dice()[:, seat], games.observe(seat)[0]
        values = solver.move_values(seen)
        assert (np.isfinite(values) == games.observe(seat)[1]).all()
        assert (
            table_solver.move_shares(TINY, from_states(games.states))[moving] == values[moving]
        ).all()
        game = moving.argmax()
        pair = games.positions(game)[:: -1 if seat else 1]
        assert solver.move_values(pair).tolist() == values[game].tolist()
        assert solver.value(seen[game]) == values[game].max()
        assert (solver.value(seen)[~moving] == 0).all()


def test_the_two_players_shares_add_up_to_one_and_end_as_the_result():
    solver = TableSolver("tiny")
    for games, _ in random_games("tiny", 30):
        both = [solver.card_value(games.observe(seat)[0]) for seat in (0, 1)]
        np.testing.assert_allclose(sum(both), 1, atol=1e-6)
    assert solver.card_value(games.observe(1)[0]).tolist() == games.win_shares()[:, 1].tolist()
    assert solver.regret(games.observe(0)[0], np.zeros(30, int)).tolist() == [0] * 30


def test_regret_is_the_share_that_a_move_loses():
    solver, seen = TableSolver("tiny"), movers("tiny", 3)[0]
    values, first = solver.move_values(seen), np.zeros(len(seen), int)
    assert not solver.regret(seen, values.argmax(axis=1)).any()
    assert (solver.regret(seen, first) == values.max(axis=1) - values[:, 0]).all()
    assert solver.move_values(seen[:0]).shape == solver.move_values(seen)[:0].shape
    with pytest.raises(InputError, match="An action is a whole number from 0 to 11"):
        solver.regret(seen[0], 12)


def test_an_ending_is_the_same_alone_in_a_batch_and_in_threads(forget, monkeypatch, capsys):
    solver, seen = TableSolver("official"), movers("official", 4, turns=3)[0]
    together = solver.move_values(seen)
    assert ((together > 0.01) & (together < 0.99)).any()
    forget()
    monkeypatch.setattr(endings, "_GROUP_ENTRIES", 1000)
    monkeypatch.setattr(plies, "JOB_SIZE", 1000)
    with ThreadPoolExecutor(4) as pool:
        assert (np.array(list(pool.map(solver.move_values, seen))) == together).all()
    assert capsys.readouterr().err == ""


def test_the_end_of_a_large_game_needs_no_table(forget, tmp_path):
    assert TableSolver("mini").value(movers("mini", 2, turns=3)[0]).max() > 0
    assert not list(tmp_path.glob("tables/*"))


def test_a_table_is_built_once_and_then_read_from_the_cache(forget, capsys):
    with ThreadPoolExecutor(4) as pool:
        (optimum,) = set(pool.map(lambda _: TableSolver("tiny").optimum, range(4)))
    assert capsys.readouterr().err.count("Building the two-player table") == 1
    forget()
    assert (TableSolver("tiny").optimum, capsys.readouterr().err) == (optimum, "")


def test_a_table_of_16_bits_is_within_0_00001(forget, monkeypatch, tmp_path):
    seen = movers("tiny", 20)[0]
    fine = TableSolver("tiny").move_values(seen)
    monkeypatch.setattr(endings, "FINE_ENTRIES", 0)
    monkeypatch.setenv("YAHTZEE_CACHE_DIR", str(tmp_path / "coarse"))
    for _ in "built", "read":
        forget()
        np.testing.assert_allclose(TableSolver("tiny").move_values(seen), fine, 0, atol=8e-6)
    large, small = (
        next(tmp_path.glob(f"{up}tables/two*")).stat().st_size for up in ("", "coarse/")
    )
    assert small < 0.51 * large


def test_a_stated_position_that_no_game_reaches_is_still_solved():
    rules = replace(TINY, max_yahtzee_bonuses=2)
    card = {"yahtzee": 15, "ones": 1}  # a Yahtzee scores 0 or 3 in ones
    mover = Position((1, 2, 2), 0, card, 1, rules)
    rival = Position((), None, card | {"twos": 4}, 1, rules)
    values = TableSolver(rules).move_values([mover, rival])
    np.testing.assert_allclose(values, TableSearch(rules).moves(mover, rival), atol=1e-6)


def test_the_size_of_a_small_game_is_counted_exactly():
    book = rulebook_of(TINY)
    stages = list_stages(book, endings.START)
    entries = [plies.lay_out(stages, ply)[0].starts[-1] for ply in range(len(stages) - 1)]
    assert endings.size_of(book, endings.START).entries == pytest.approx(entries)


def test_only_late_positions_of_yahtzee_are_within_reach():
    rules, reach = resolve_rules("official"), {}
    for games, seat in random_games(rules, 1):
        within = table_solver.within_reach(rules, from_states(games.states)).item()
        reach.setdefault(13 - games.states[0, seat, TURN], set()).add(within)
    assert set.union(*(reach[turns] for turns in (1, 2, 3))) == {True}
    assert set.union(*(reach[turns] for turns in range(7, 14))) == {False}
    assert [endings.fits(rulebook_of(resolve_rules(name))) for name in ("mini", "yacht")] == [
        True,
        False,
    ]


@pytest.mark.parametrize("seed", range(12))
def test_the_estimate_of_an_ending_never_rises_during_a_game(seed):
    generator = random.Random(seed)
    rules = made_up_game(generator, 3, 3, 2, generator.randint(0, 3), generator.randint(3, 6))
    estimates = [
        endings.estimate_entries(games.book, from_states(games.states).seats)
        for games, _ in random_games(rules if seed else "official", 100)
    ]
    assert (np.diff(estimates, axis=0) <= 1e-9 * np.array(estimates[1:])).all()


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["official", HUGE])
def test_a_game_that_is_too_large_says_what_it_would_need(rules):
    solver, need = TableSolver(rules), r"too large to solve for two players.* [\d,]+ MB"
    with pytest.raises(InputError, match=need):
        _ = solver.optimum
    with pytest.raises(InputError, match=r"with \d+ turns left to the mover.* [\d,]+ MB"):
        solver.value(movers(rules, 1)[0])


def test_the_memory_limit_is_the_solvers_variable(monkeypatch):
    monkeypatch.setenv("YAHTZEE_SOLVER_MB", "1")
    with pytest.raises(InputError, match="set YAHTZEE_SOLVER_MB=3"):
        _ = TableSolver("tiny").optimum
    monkeypatch.setenv("YAHTZEE_SOLVER_MB", "3")
    assert TableSolver("tiny").optimum < 0.5


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([{}, {}, {}], "two players, not 3"),
        ({}, "needs both players' cards"),
        ([{}, {"dice": [1, 2, 3]}], "Only the first position"),
        ([{"card": {"ones": 1}}, {}], "has filled 1 box, so the rival"),
        ([{}, {"card": {"ones": 1, "twos": 2}}], "one more, not 2"),
        ([{}, {"card": {"ones": 4}}], "cannot hold 4"),
        ([{}, 3], "must be a Position or a dict"),
        ([Position(), Position()], "made for classic"),
    ],
)
def test_a_bad_pair_names_its_fault(given, cause):
    with pytest.raises(InputError, match=cause):
        TableSolver("tiny").card_value(given)


def test_observations_of_one_player_or_three_are_refused():
    with pytest.raises(InputError, match="For one player, use Solver"):
        TableSolver("tiny").value(gym.make("Yahtzee-v0", rules="tiny").reset(seed=0)[0])
    with pytest.raises(InputError, match="two players, not 3"):
        TableSolver("tiny").value(next(random_games("tiny", 1, players=3))[0].observe()[0])


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("part", ["open", "points", "total", "yahtzee_bonuses"])
@pytest.mark.parametrize("wrong", [0.9, np.nan, 1e30])
def test_a_damaged_seat_is_refused(seat, part, wrong):
    seen, slices = movers("tiny", 1)[0][:2], seat_slices("tiny")
    size = max(one.stop for one in slices.values())
    seen[1, -2 * size :].reshape(2, size)[seat, slices[part]] = -wrong if part == "open" else wrong
    with pytest.raises(InputError, match="Observation 1 does not end in two cards"):
        TableSolver("tiny").value(seen)
