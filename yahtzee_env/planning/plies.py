"""Backward induction over the pairs of cards that can follow a position. A ply is one turn.

Positions are `seats[position, seat]`, with the columns SEAT_FILLED to SEAT_SCORE, and with the
player to move in seat 0. Each position starts a game of its own, and cards of different games
never meet. The whole game is what follows two empty cards.

In each ply, a pair of cards has a row of entries: one for each lead of the mover's that can arise,
and that leaves the result open. An entry is the share of the win of the rival, who has just moved
and so is the one to look it up. The rows lie end to end, and each lane of the lattice plans one
entry.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

from yahtzee_env.game.rulebook import EMPTY_HAND, Rulebook
from yahtzee_env.game.settings import MAX_BOXES
from yahtzee_env.observation.cards import Cards, before_first_roll, unchecked_cards
from yahtzee_env.observation.decoding import SEAT_CARD, SEAT_FILLED, SEAT_SCORE
from yahtzee_env.planning.lattice import (
    JOB_SIZE,
    MASKED,
    Lattice,
    Turns,
    copy_row,
    mask_all,
    new_turns,
    packed_lattice,
    value_whole_turns,
)
from yahtzee_env.planning.scoring_moves import NOT_ALLOWED, cards_at, indices_of, list_scoring_moves
from yahtzee_env.planning.value_tables import value_table_shape
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.jit import Packed, jit
from yahtzee_env.support.vectors import LANES

TIE = 0.5
COARSE_ONE = 2**16 - 2  # a whole win, among entries of 16 bits. It is even, so a tie is exact.
_T = TypeVar("_T")


class Moves(NamedTuple):
    """The scoring moves that some cards allow, listed card by card."""

    starts: Ints  # [card], and the end of the last
    numbers: Ints  # as the lattice numbers them
    earned: Ints
    afterstates: Ints  # among the cards of the same player's next stage


class Stage(NamedTuple):
    """The cards that one player can have after the same number of turns, sorted by game."""

    games: Ints
    indices: Ints  # in a flattened value table, rising within each game
    filled: Ints
    scores: Ints  # [2, card]: the least and the most that the player can have scored
    to_come: Ints  # [2, card]: the fewest and the most points that the card can still gain
    moves: Moves


def turns_left(book: Rulebook, seats: Ints) -> Ints:
    return book.n_boxes - np.bitwise_count(seats[..., SEAT_FILLED]).astype(np.int64)


def is_in_turn(book: Rulebook, seats: Ints) -> Bools:
    """Whether each rival has filled as many boxes as the mover, or one more."""
    return np.isin(-np.diff(turns_left(book, seats))[:, 0], (0, 1))


def cards_of(book: Rulebook, players: Ints) -> Cards:
    """The cards of one seat of some positions."""
    return unchecked_cards(book, *players[:, SEAT_CARD].T)


def upper_to_come(book: Rulebook, cards: Cards) -> Ints:
    """The most points that each card's open upper boxes can hold."""
    return cards.open[:, book.upper] @ book.most_points[book.upper]  # type: ignore[no-any-return]


def merged_indices(book: Rulebook, cards: Cards) -> Ints:
    """As `indices_of`, but a lost upper bonus counts as won, since the same points are to come."""
    target = book.rules.upper_target
    is_lost = cards.upper_total + upper_to_come(book, cards) < target
    upper = np.where(is_lost, target, cards.upper_total)
    return indices_of(book, unchecked_cards(book, cards.filled, upper, cards.yahtzee_bonuses_left))


def last_stage(games: Ints, indices: Ints, filled: Ints, scores: Ints, most: int = 0) -> Stage:
    """A stage whose moves are not listed. Its cards can gain at `most` this many points."""
    none = np.zeros(0, np.int64)
    moves = Moves(np.zeros(len(games) + 1, np.int64), none, none, none)
    return Stage(games, indices, filled, scores, np.full_like(scores, [[0], [most]]), moves)


def scores_after(moves: Moves, scores: Ints) -> Ints:
    """The next stage's `scores`, from those of the cards that make these moves."""
    reached = scores.repeat(np.diff(moves.starts), axis=1) + moves.earned
    later = np.empty((2, moves.afterstates.max() + 1), np.int64)
    later[:, moves.afterstates] = reached
    np.minimum.at(later[0], moves.afterstates, reached[0])
    np.maximum.at(later[1], moves.afterstates, reached[1])
    return later


def points_to_come(moves: Moves, later: Stage) -> Ints:
    """The `to_come` of the cards that make these moves."""
    (fewest, most), firsts = later.to_come[:, moves.afterstates] + moves.earned, moves.starts[:-1]
    return np.stack([np.minimum.reduceat(fewest, firsts), np.maximum.reduceat(most, firsts)])


def alternate(first: list[_T], second: list[_T]) -> list[_T]:
    both = first + second
    both[0::2], both[1::2] = first, second
    return both


def _stages_from(
    book: Rulebook, games: Ints, indices: Ints, scores: Ints, turns: int
) -> list[Stage]:
    """One player's stages, from these cards on, for this many turns or until they are full."""
    cards, size = cards_at(book, indices), math.prod(value_table_shape(book))
    filled = cards.filled.copy()  # to a kernel, a read-only array is of another type
    if not cards.turns_left.any():
        return [last_stage(games, indices, filled, scores)]
    if turns == 0:
        return [last_stage(games, indices, filled, scores, book.top_score)]

    listed = list_scoring_moves(book, before_first_roll(cards))
    allowed = np.flatnonzero(listed.afterstates != NOT_ALLOWED)
    sources, numbers = np.divmod(allowed, listed.earned.shape[1])
    keys = games[listed.sources] * size + merged_indices(book, cards_at(book, listed.indices))
    keys, places = np.unique(keys, return_inverse=True)
    earned = listed.earned.take(allowed).astype(np.int64)
    afterstates = places[listed.afterstates.take(allowed)]
    moves = Moves(sources.searchsorted(np.arange(len(games) + 1)), numbers, earned, afterstates)
    del listed  # it is large, and would outlast the recursion

    later = _stages_from(book, keys // size, keys % size, scores_after(moves, scores), turns - 1)
    return [Stage(games, indices, filled, scores, points_to_come(moves, later[0]), moves), *later]


def list_stages(book: Rulebook, seats: Ints, plies: int = 2 * MAX_BOXES) -> list[Stage]:
    """Both players' stages, alternating. All the positions must have the same turns left.

    They end with the game, or after `plies` turns. After `ply` turns, the mover's card is in
    `stages[ply]` and the rival's in `stages[ply + 1]`.
    """
    first, second = (
        _stages_from(
            book,
            np.arange(len(seats)),
            merged_indices(book, cards_of(book, players)),
            np.tile(players[:, SEAT_SCORE], (2, 1)),
            (plies + 1 - seat) // 2,
        )
        for seat, players in enumerate(seats.swapaxes(0, 1))
    )
    return alternate(first, second)


class Rows(NamedTuple):
    """A ply's rows. That of two cards is number `by_mover[mover] + by_rival[rival]`."""

    by_mover: Ints
    by_rival: Ints
    lowest: Array  # [row]: its first entry's lead. The mover loses below a row, and wins above it.
    starts: Ints  # [row], and the end of the last


class Pairs(NamedTuple):
    """[row]: its two cards, as places in their stages."""

    movers: Ints
    rivals: Ints


def open_leads(mover: Stage, rival: Stage, pairs: Pairs) -> tuple[Ints, Ints]:
    """For each pair of cards, the lowest lead that needs an entry, and how many do."""
    ours, theirs = pairs
    lowest = np.maximum(
        mover.scores[0][ours] - rival.scores[1][theirs],
        rival.to_come[0][theirs] - mover.to_come[1][ours],
    )
    highest = np.minimum(
        mover.scores[1][ours] - rival.scores[0][theirs],
        rival.to_come[1][theirs] - mover.to_come[0][ours],
    )
    return lowest, np.maximum(highest + 1 - lowest, 0)


def lay_out(stages: list[Stage], ply: int) -> tuple[Rows, Pairs]:
    """Pair each of the mover's cards with each of the rival's in the same game."""
    # Every ply is sorted by the same player's card, so that it reads the next one in order.
    order = slice(None, None, -1 if ply % 2 else 1)
    outer, inner = stages[ply : ply + 2][order]
    firsts = inner.games.searchsorted(outer.games)
    counts = inner.games.searchsorted(outer.games, side="right") - firsts
    offsets = counts.cumsum() - counts - firsts
    outers = np.arange(len(counts)).repeat(counts)
    pairs = Pairs(*(outers, np.arange(len(outers)) - offsets[outers])[order])
    inners = np.arange(len(inner.games))
    by_mover, by_rival = (inners, offsets) if ply % 2 else (offsets, inners)
    lowest, lengths = open_leads(stages[ply], stages[ply + 1], pairs)
    return Rows(by_mover, by_rival, lowest.astype(np.int32), np.append(0, lengths.cumsum())), pairs


@jit
def _solve_entries(
    lattices: Packed[Lattice],
    stage: Stage,
    layout: tuple[Rows, Pairs],
    next_ply: tuple[Rows, Floats],
    row: int,
    begin: int,
    end: int,
    turns: Turns,
    places: Ints,
    out: Floats,
) -> None:
    (rows, pairs), (later, later_entries) = layout, next_ply
    lattice, starts, moves = lattices[0], rows.starts, stage.moves
    for block in range(begin, end, LANES):
        mask_all(turns.scoring_moves)
        at, block_end, filled_in_all = block, min(block + LANES, end), lattice.book.all_boxes
        while at < block_end:
            while starts[row + 1] <= at:
                row += 1
            # A row is planned from its end, since the mover's lead falls as the rival's rises.
            mover, from_end = pairs.movers[row], starts[row + 1] - 1 - at
            lead, stop = rows.lowest[row] + from_end, min(block_end, starts[row + 1])
            by_mover = later.by_mover[pairs.rivals[row]]
            for move in range(moves.starts[mover], moves.starts[mover + 1]):
                after = by_mover + later.by_rival[moves.afterstates[move]]
                copy_row(
                    later.starts,
                    later_entries,
                    after,
                    -(lead + moves.earned[move]) - later.lowest[after],
                    turns.scoring_moves[moves.numbers[move]][at - block : stop - block],
                )
            for step in range(stop - at):
                places[at - block + step] = starts[row] + from_end - step
            at, filled_in_all = stop, filled_in_all & stage.filled[mover]
        value_whole_turns(lattice, turns, lattice.book.all_boxes - filled_in_all)
        for lane in range(block_end - block):
            out[places[lane]] = 1 - turns.hands[-1, EMPTY_HAND, lane]


def solve_ply(
    book: Rulebook,
    mover: Stage,
    layout: tuple[Rows, Pairs],
    later: tuple[Rows, Floats],
    pool: Executor,
    on_entries: Callable[[int], None],
) -> Floats:
    """A ply's entries when its mover plays perfectly, from those of the next ply."""
    starts, lattices = layout[0].starts, packed_lattice(book)
    entries = np.empty(starts[-1], np.float32)

    def job(begin: int) -> int:
        row, end = int(starts.searchsorted(begin, "right")) - 1, min(begin + JOB_SIZE, len(entries))
        turns, places = new_turns(book), np.empty(LANES, np.int64)
        _solve_entries(lattices, mover, layout, later, row, begin, end, turns, places, entries)
        return end - begin

    for count in pool.map(job, range(0, len(entries), JOB_SIZE)):
        on_entries(count)
    return entries


# The entries of the last ply, from its mover's and its rival's stages and its layout.
LastEntries = Callable[[Stage, Stage, Rows, Pairs], Floats]


def ties(mover: Stage, rival: Stage, rows: Rows, pairs: Pairs) -> Floats:
    """The entries of full cards, which have one only for a lead of 0."""
    return np.full(rows.starts[-1], TIE, np.float32)


def solve_plies(
    book: Rulebook,
    stages: list[Stage],
    threads: int = 1,
    on_entries: Callable[[int], None] = lambda count: None,
    last_entries: LastEntries = ties,
) -> Iterator[tuple[Rows, Floats]]:
    """Each ply's rows and entries, from the last back to ply 1, which values ply 0."""
    last = len(stages) - 2
    layout = lay_out(stages, last)
    later = layout[0], last_entries(stages[-2], stages[-1], *layout)
    yield later
    with ThreadPoolExecutor(threads) as pool:
        for ply in range(last - 1, 0, -1):
            layout = lay_out(stages, ply)
            later = layout[0], solve_ply(book, stages[ply], layout, later, pool, on_entries)
            yield later


@jit
def _look_up(
    moves: Moves, later: Rows, entries: Array, one: int, pairs: Pairs, leads: Ints, out: Floats
) -> None:
    for i in range(len(leads)):
        mover, by_mover = pairs.movers[i], later.by_mover[pairs.rivals[i]]
        for move in range(moves.starts[mover], moves.starts[mover + 1]):
            after = by_mover + later.by_rival[moves.afterstates[move]]
            offset = -(leads[i] + moves.earned[move]) - later.lowest[after]
            at = later.starts[after] + offset
            is_stored = offset >= 0 and at < later.starts[after + 1]
            out[i, moves.numbers[move]] = entries[at] / one if is_stored else int(offset < 0)


def look_up(
    book: Rulebook, mover: Stage, later: tuple[Rows, Array], pairs: Pairs, leads: Ints
) -> Floats:
    """[pair, scoring move]: the mover's share after it, or MASKED. The leads must be possible."""
    out = np.full((len(leads), packed_lattice(book)[0].n_scoring_moves), MASKED, np.float32)
    one = COARSE_ONE if later[1].dtype == np.uint16 else 1
    _look_up(mover.moves, *later, one, pairs, leads, out)
    return out
