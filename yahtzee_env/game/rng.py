"""Counter-based dice: a roll is a function of the game's key, the player, the turn and the roll.

So a game is the same alone or in any batch, and agents can be compared on the same dice.
"""

from enum import IntEnum

import numpy as np

from yahtzee_env.game.rulebook import Book
from yahtzee_env.support.errors import whole_number
from yahtzee_env.support.jit import part
from yahtzee_env.support.vectors import high_product

MAX_SEED = 2**128 - 1
# SplitMix64's constants (Steele, Lea and Flood, 2014).
_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)


class Purpose(IntEnum):
    """What dice are for. One seed gives unrelated games for each purpose."""

    ENV = 0
    TRAINING = 1
    VALIDATION = 2
    EVALUATION = 3
    OPENINGS = 4
    DATASET = 5
    CLONES = 6


def root_key(seed: int, purpose: Purpose) -> int:
    seed = whole_number("seed", seed, 0, MAX_SEED)
    words = np.random.SeedSequence(seed, spawn_key=(int(purpose),)).generate_state(1, np.uint64)
    return int(words[0]) >> 1


@part
def derive(key: int, counter: int) -> int:
    """Output number `counter` of the generator `key`, as 63 bits so that it fits an int64."""
    # Ufuncs, unlike operators, wrap around without a warning when the JIT is off.
    bits = np.add(np.uint64(key), np.multiply(np.uint64(counter + 1), _STRIDE))
    bits = np.multiply(bits ^ (bits >> np.uint64(30)), _FIRST)
    bits = np.multiply(bits ^ (bits >> np.uint64(27)), _SECOND)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@part
def game_key(root: int, slot: int, episode: int) -> int:
    return derive(derive(root, slot), episode)


@part
def _divide(number: int, divisor: int, reciprocal: int) -> tuple[int, int]:
    """`divmod` by multiplying, which is several times as fast. The product may be one too low."""
    quotient = high_product(number, reciprocal)
    quotient += number - quotient * divisor >= divisor
    return quotient, number - quotient * divisor


@part
def roll_onto(book: Book, keep: int, key: int, player: int, turn: int, rolls_left: int) -> int:
    """The roll made by rolling the dice that `keep` lacks, after which `rolls_left` remain."""
    counter = (player * book.n_boxes + turn) * (book.rerolls + 1) + rolls_left
    throw = _divide(derive(key, counter), book.throws, book.per_throw)[1]
    hand = np.int64(keep)
    for _ in range(book.dice - book.hand_size[keep]):
        throw, face = _divide(throw, book.faces, book.per_face)
        hand = np.int64(book.with_die[hand, face])
    return int(hand - book.n_keeps)


@part
def opening_roll(book: Book, key: int, players: int) -> int:
    """The seat that starts: each rolls a die, and those tied for highest roll again."""
    counter = players * book.n_boxes * (book.rerolls + 1)  # past every roll of the game
    contenders = (1 << players) - 1
    while True:
        highest, leaders, winner = -1, 0, 0
        for seat in range(players):
            if (contenders >> seat) & 1:
                die = derive(key, counter) % book.faces
                counter += 1
                if die > highest:
                    highest, leaders, winner = die, 0, seat
                if die == highest:
                    leaders |= 1 << seat
        if leaders == 1 << winner:
            return winner
        contenders = leaders
