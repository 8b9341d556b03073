"""The actor's last layer, its sampling, loss and gradients, for the distinct legal moves alone.

In Yahtzee a position has about 18 such moves among the layer's 223 outputs, so these loops do a
twelfth of the work of the matrix products, and none of the masking around them.
"""

import math
from typing import NamedTuple

import numpy as np

from yahtzee_agents.players.networks.mlp import NEVER, outputs_of
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.support.arrays import Floats, Ints
from yahtzee_env.support.jit import jit, part, summing_part

_LEGAL_ABOVE = NEVER / 2
_NEGLIGIBLE = 1e-9  # float32 would lose such a slope beside those of the likely moves


class Actor(NamedTuple):
    weight: Floats
    bias: Floats


class Moves(NamedTuple):
    """Working memory: one position's distinct legal moves."""

    output_of: Ints  # [roll, action]: the actor's output that stands for the move
    actions: Ints
    log_probs: Floats
    probs: Floats


def new_moves(book: Rulebook) -> Moves:
    size = book.n_actions
    return Moves(outputs_of(book), np.empty(size, np.int64), *np.empty((2, size), np.float32))


@summing_part
def dot(a: Floats, b: Floats) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total  # type: ignore[return-value]


@summing_part
def add_scaled(total: Floats, scale: float, addend: Floats) -> None:
    for i in range(len(total)):
        total[i] += scale * addend[i]


@part
def _weigh_moves(actor: Actor, hidden: Floats, roll: int, priors: Floats, moves: Moves) -> int:
    """Fill `moves`, and return how many there are."""
    count, top = 0, np.float32(NEVER)
    for action in range(len(priors)):
        if priors[action] > _LEGAL_ABOVE:
            output = moves.output_of[roll, action]
            logit = priors[action] + actor.bias[output] + dot(actor.weight[output], hidden)
            moves.actions[count], moves.log_probs[count] = action, logit
            top = max(top, logit)
            count += 1
    total = np.float32(0)
    for i in range(count):
        moves.probs[i] = math.exp(moves.log_probs[i] - top)
        total += moves.probs[i]
    shift = top + math.log(total)
    for i in range(count):
        moves.probs[i] /= total
        moves.log_probs[i] -= shift
    return count


@jit
def sample_moves(
    actor: Actor,
    hidden: Floats,
    rolls: Ints,
    priors: Floats,
    uniforms: Floats,
    moves: Moves,
    actions: Ints,
    log_probs: Floats,
) -> None:
    for row in range(len(hidden)):
        count = _weigh_moves(actor, hidden[row], rolls[row], priors[row], moves)
        chosen, left = 0, uniforms[row]
        for i in range(count):
            if moves.probs[i] > 0:
                chosen = i
                left -= moves.probs[i]
                if left < 0:
                    break
        actions[row], log_probs[row] = moves.actions[chosen], moves.log_probs[chosen]


@jit
def actor_gradients(
    actor: Actor,
    hidden: Floats,
    rolls: Ints,
    priors: Floats,
    samples: tuple[Ints, Floats, Floats],
    clip_range: float,
    ent_coef: float,
    moves: Moves,
    actor_grad: Actor,
    hidden_grad: Floats,
) -> tuple[float, float, float, float]:
    """Add the gradients of PPO's clipped loss and entropy bonus to the two `_grad` arguments.

    `samples` holds the actions, their old log probabilities and their advantages. Returns the
    means of the clipped loss, the entropy, the approximate KL divergence and the clipped share.
    """
    actions, old_log_probs, advantages = samples
    rows = len(hidden)
    loss = entropies = divergence = clipped = 0.0
    for row in range(rows):
        count = _weigh_moves(actor, hidden[row], rolls[row], priors[row], moves)
        entropy = log_ratio = 0.0
        for i in range(count):
            entropy -= moves.probs[i] * moves.log_probs[i]
            if moves.actions[i] == actions[row]:
                log_ratio = moves.log_probs[i] - old_log_probs[row]
        ratio = math.exp(log_ratio)
        gain = advantages[row] * ratio
        clipped_gain = advantages[row] * min(max(ratio, 1 - clip_range), 1 + clip_range)
        loss -= min(gain, clipped_gain)
        entropies += entropy
        divergence += ratio - 1 - log_ratio
        clipped += abs(ratio - 1) > clip_range

        pull = gain if gain <= clipped_gain else 0.0
        for i in range(count):
            was_taken = moves.actions[i] == actions[row]
            slope = pull * (moves.probs[i] - was_taken)
            slope += ent_coef * moves.probs[i] * (moves.log_probs[i] + entropy)
            if abs(slope) > _NEGLIGIBLE:
                step = np.float32(slope / rows)
                output = moves.output_of[rolls[row], moves.actions[i]]
                actor_grad.bias[output] += step
                add_scaled(actor_grad.weight[output], step, hidden[row])  # type: ignore[arg-type]
                add_scaled(hidden_grad[row], step, actor.weight[output])  # type: ignore[arg-type]
    return loss / rows, entropies / rows, divergence / rows, clipped / rows
