"""The best response to a fixed agent: backward induction in which only one player chooses.

The solver merges cards that have the same points to come, but an agent may play them differently.
One that sees the table sees the points in each box. Any other sees its card's three numbers.

Each of the agent's turns is first reduced to the chance that it ends in each scoring move.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.engine import move_all, new_states
from yahtzee_env.game.rulebook import EMPTY_HAND, Rulebook
from yahtzee_env.planning.lattice import copy_row, packed_lattice
from yahtzee_env.planning.plies import (
    TIE,
    Moves,
    Pairs,
    Rows,
    Stage,
    alternate,
    last_stage,
    lay_out,
    list_stages,
    points_to_come,
    scores_after,
    solve_ply,
)
from yahtzee_env.planning.scoring_moves import NOT_ALLOWED
from yahtzee_env.solver.cache import check_memory
from yahtzee_env.solver.endings import (
    START,
    TWO_PLAYER_MEGABYTES,
    WORKING_BYTES_PER_PAIR,
    check_size,
    size_of,
    size_of_stages,
)
from yahtzee_env.solver.points import solver_threads
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.jit import jit

# From `states[game, seat]`, in which seat 0 holds the dice, to `probabilities[game, action]`.
Policy = Callable[[Ints], Array]
MOST_ASKED = 8192  # states in one call of a policy
STEPS_PER_BOX = 6  # of progress: in each seat, a turn of the agent's to ask about and two to solve
_JOB_ROWS = 2**14
_UNREACHED = -1


class _SeenCards(NamedTuple):
    stage: Stage
    states: Ints  # [card]: a player who has it, without dice
    afterstates: Ints  # [card, scoring move]: as in the stage's moves, or NOT_ALLOWED


def _count_full_cards(book: Rulebook) -> Array:
    """[turn]: at most how many cards there are for an agent that sees the table."""
    counts = np.ones(1)
    for points in book.points.T:
        outcomes = len(np.unique(points))
        if book.rules.in_order:
            counts = np.append(counts, counts[-1] * outcomes)
        else:
            counts = np.convolve(counts, [1, outcomes])
    return counts * np.arange(len(counts)).clip(1, book.bonus_limit + 1)  # type: ignore[no-any-return]


def _make_moves(book: Rulebook, states: Ints) -> tuple[Ints, Ints, Ints]:
    """Each allowed scoring move's flat index in [card, scoring move], points and next state."""
    lattice = packed_lattice(book)[0]
    boxes = np.arange(book.n_boxes).repeat(np.diff(lattice.first_move[: book.n_boxes + 1]))
    games = states.repeat(len(boxes), axis=0)[:, None]
    games[:, 0, engine.ROLL] = np.tile(lattice.move_roll[: len(boxes)], len(states))
    actions = np.tile(book.n_keep_actions + boxes, len(states))
    earned, illegal = np.empty(len(games), np.float32), np.empty(len(games), bool)
    move_all(book.packed, games, 0, actions, False, earned, illegal)
    games[:, 0, [engine.ROLL, engine.ROLLS_LEFT]] = engine.NO_DICE, 0
    allowed = np.flatnonzero(~illegal)
    return allowed, earned[allowed].astype(np.int64), games[allowed, 0]


def _cards_from(book: Rulebook, states: Ints, scores: Ints, seen: list[int]) -> list[_SeenCards]:
    games, places = np.zeros(len(states), np.int64), np.arange(len(states))
    filled = states[:, engine.FILLED].copy()
    by_move = np.full((len(states), packed_lattice(book)[0].n_scoring_moves), NOT_ALLOWED)
    if filled[0] == book.book.all_boxes:
        return [_SeenCards(last_stage(games, places, filled, scores), states, by_move)]

    allowed, earned, after = _make_moves(book, states)
    _, firsts, afterstates = np.unique(after[:, seen], True, True, axis=0)
    by_move.flat[allowed] = afterstates = afterstates.ravel()
    sources, numbers = np.divmod(allowed, by_move.shape[1])
    moves = Moves(sources.searchsorted(np.arange(len(states) + 1)), numbers, earned, afterstates)
    later = _cards_from(book, after[firsts], scores_after(moves, scores), seen)
    stage = Stage(games, places, filled, scores, points_to_come(moves, later[0].stage), moves)
    return [_SeenCards(stage, states, by_move), *later]


def _list_seen_cards(book: Rulebook, sees_table: bool) -> list[_SeenCards]:
    """[turn]: one player's cards, from the empty one to the full ones."""
    empty = new_states(book, 1, 1)[:, 0]
    empty[:, engine.CARD] = engine.OPEN
    seen = [*range(book.n_boxes), engine.SCORE] if sees_table else engine.MDP_STATE[engine.MDP_CARD]
    return _cards_from(book, empty, np.zeros((2, 1), np.int64), seen)


class _TurnEnds(NamedTuple):
    """How the agent ends its turn in one ply."""

    chances: Floats  # [case, scoring move]
    cases: Ints | None  # [row], or _UNREACHED. If None, each card of the agent's is a case.


def check_game(book: Rulebook) -> None:
    """Raise TooLargeError, at once, if the game is too large whatever the agent."""
    check_size(book, "", size_of(book, START))


def check_response(book: Rulebook, sees_table: bool) -> None:
    """Raise TooLargeError, at once, if there is not the memory to respond to such an agent."""
    if not sees_table:
        own = [cards.stage for cards in _list_seen_cards(book, sees_table)]
        merged = list_stages(book, START)[::2]
        for stages in alternate(own, merged), alternate(merged, own):
            check_size(book, " against this agent", size_of_stages(stages))
        return
    cards = _count_full_cards(book).repeat(2)[:-1]
    pairs = float(cards[:-1] @ cards[1:])
    observations = pairs * len(book.hands.rolls) * book.rules.rolls
    what = (
        "for a best response to an agent that sees the table, which has up to "
        f"{observations:,.0f} observations to answer"
    )
    size = pairs * (WORKING_BYTES_PER_PAIR + 2 * packed_lattice(book)[0].n_scoring_moves)
    check_memory(what, book.rules, int(size), TWO_PLAYER_MEGABYTES)


def _scoring_chances(book: Rulebook, policy: Policy, *seats: tuple[Ints, Ints]) -> Floats:
    """[case, scoring move]. Each seat has some cards' states, and which of them each case has."""
    lattice, hands = packed_lattice(book)[0], book.hands
    rolls_after = hands.roll_chances()[: len(hands.keeps)]
    n_keeps, n_rolls = rolls_after.shape
    # [roll, action]: the keep that it holds, or its scoring move, numbered after the keeps.
    results = np.hstack([hands.keep, n_keeps + lattice.scoring_move[:n_rolls, : book.n_boxes]])
    out = np.empty((len(seats[0][1]), lattice.n_scoring_moves), np.float32)
    for start in range(0, len(out), MOST_ASKED // n_rolls):
        some = slice(start, start + MOST_ASKED // n_rolls)
        tables = np.stack([states[which[some]] for states, which in seats], axis=1)
        held = np.zeros((len(tables), n_keeps + out.shape[1]))
        held[:, EMPTY_HAND] = 1
        for left in reversed(range(book.rules.rolls)):
            rolled = held[:, :n_keeps] @ rolls_after
            held[:, :n_keeps] = 0
            cases, rolls = rolled.nonzero()
            if not len(cases):
                break
            asked = tables[cases]
            asked[:, 0, engine.ROLL], asked[:, 0, engine.ROLLS_LEFT] = rolls, left
            chances = policy(asked) * rolled[cases, rolls, None]
            places = cases[:, None] * held.shape[1] + results[rolls]
            held += np.bincount(places.ravel(), chances.ravel(), held.size).reshape(held.shape)
        out[some] = held[:, n_keeps:]
    return out


def _turn_ends_alone(book: Rulebook, policy: Policy, cards: _SeenCards) -> _TurnEnds:
    own = cards.states, np.arange(len(cards.states))
    return _TurnEnds(_scoring_chances(book, policy, own), None)


def _turn_ends_at_table(
    book: Rulebook, policy: Policy, turns: list[_SeenCards], seat: int
) -> Iterator[_TurnEnds]:
    """It is asked only about tables that can arise with it in `seat`, and whose result is open."""
    cards = alternate(turns, turns)
    stages = [one.stage for one in cards]
    (rows, pairs), reached = lay_out(stages, 0), np.ones(1, bool)
    for ply in range(2 * book.n_boxes):
        some = np.flatnonzero(reached & (np.diff(rows.starts) > 0))
        movers, rivals = pairs.movers[some], pairs.rivals[some]
        afterstates = cards[ply].afterstates[movers]
        is_made = afterstates != NOT_ALLOWED
        if ply % 2 == seat:
            seats = (cards[ply].states, movers), (cards[ply + 1].states, rivals)
            chances = _scoring_chances(book, policy, *seats)
            cases = np.full(len(reached), _UNREACHED)
            cases[some], is_made = np.arange(len(some)), chances > 0
            yield _TurnEnds(chances, cases)
        rows, pairs = lay_out(stages, ply + 1)
        reached = np.zeros(len(pairs.movers), bool)
        reached[(rows.by_mover[rivals, None] + rows.by_rival[afterstates])[is_made]] = True


@jit
def _average_rows(
    moves: Moves,
    layout: tuple[Rows, Pairs],
    next_ply: tuple[Rows, Floats],
    chances: Floats,
    cases: Ints,
    begin: int,
    working: Floats,
    out: Floats,
) -> None:
    (rows, pairs), (later, later_entries) = layout, next_ply
    for row in range(begin, min(begin + _JOB_ROWS, len(cases))):
        mover, end = pairs.movers[row], rows.starts[row + 1]
        length = end - rows.starts[row]
        if length == 0 or cases[row] == _UNREACHED:
            continue
        # As in `solve_ply`, a row is worked from its end.
        lead, shares, means = rows.lowest[row] + length - 1, working[0][:length], working[1]
        for i in range(length):
            means[i] = 0
        for move in range(moves.starts[mover], moves.starts[mover + 1]):
            chance = chances[cases[row], moves.numbers[move]]
            if chance > 0:
                after = later.by_mover[pairs.rivals[row]] + later.by_rival[moves.afterstates[move]]
                offset = -(lead + moves.earned[move]) - later.lowest[after]
                copy_row(later.starts, later_entries, after, offset, shares)
                for i in range(length):
                    means[i] += chance * shares[i]
        for i in range(length):
            out[end - 1 - i] = 1 - means[i]


def _average_ply(
    mover: Stage,
    layout: tuple[Rows, Pairs],
    later: tuple[Rows, Floats],
    pool: Executor,
    turn_ends: _TurnEnds,
) -> Floats:
    """As `solve_ply`, when the mover is the agent."""
    starts = layout[0].starts
    cases = layout[1].movers if turn_ends.cases is None else turn_ends.cases
    entries, longest = np.zeros(starts[-1], np.float32), np.diff(starts).max()

    def job(begin: int) -> None:
        working = np.empty((2, longest), np.float32)
        _average_rows(mover.moves, layout, later, turn_ends.chances, cases, begin, working, entries)

    list(pool.map(job, range(0, len(cases), _JOB_ROWS)))
    return entries


def _second_players_share(
    book: Rulebook,
    stages: list[Stage],
    seat: int,
    turn_ends: list[_TurnEnds],
    on_steps: Callable[[int], None],
) -> float:
    rows = lay_out(stages, 2 * book.n_boxes)[0]
    entries = np.full(rows.starts[-1], TIE, np.float32)
    with ThreadPoolExecutor(solver_threads()) as pool:
        for ply in reversed(range(2 * book.n_boxes)):
            layout, later = lay_out(stages, ply), (rows, entries)
            if ply % 2 == seat:
                entries = _average_ply(stages[ply], layout, later, pool, turn_ends[ply // 2])
            else:
                entries = solve_ply(book, stages[ply], layout, later, pool, lambda entries: None)
            rows = layout[0]
            del later  # so that only two plies are held at a time
            on_steps(1)
    return float(entries[0])


def best_responses(
    book: Rulebook, policy: Policy, sees_table: bool, on_steps: Callable[[int], None]
) -> tuple[float, float]:
    """The best response's share of the win when it goes first, and when it goes second."""
    turns = _list_seen_cards(book, sees_table)
    own = [cards.stage for cards in turns]
    # The responder's cards can be merged only if the agent does not see them.
    other = own if sees_table else list_stages(book, START)[::2]
    alone = [] if sees_table else [_turn_ends_alone(book, policy, cards) for cards in turns[:-1]]
    shares = []
    for seat, stages in enumerate([alternate(own, other), alternate(other, own)]):
        turn_ends = []
        for turn in _turn_ends_at_table(book, policy, turns, seat) if sees_table else alone:
            turn_ends.append(turn)
            on_steps(1)
        shares.append(_second_players_share(book, stages, seat, turn_ends, on_steps))
    return 1 - shares[1], shares[0]
