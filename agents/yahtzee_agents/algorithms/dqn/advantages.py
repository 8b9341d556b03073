"""The actor's last layer as advantages, computed only for the distinct legal moves."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from yahtzee_agents.algorithms.ppo.actor_kernels import Actor, add_scaled, dot
from yahtzee_env.support.arrays import Bools, Floats, Ints
from yahtzee_env.support.jit import jit


class Choices(NamedTuple):
    output_of: Ints  # [roll, action]: the actor's output that stands for the move
    rolls: Ints
    offered: Bools  # [row, action]


@jit
def _forward(actor: Actor, hidden: Floats, choices: Choices, out: Floats) -> None:
    for row in range(len(hidden)):
        outputs, offered = choices.output_of[choices.rolls[row]], choices.offered[row]
        total, count = 0.0, 0
        for action in range(len(offered)):
            if offered[action]:
                output = outputs[action]
                out[row, action] = actor.bias[output] + dot(actor.weight[output], hidden[row])
                total += out[row, action]
                count += 1
        for action in range(len(offered)):
            out[row, action] = out[row, action] - total / count if offered[action] else -np.inf


@jit
def _backward(
    actor: Actor,
    hidden: Floats,
    choices: Choices,
    slopes: Floats,
    actor_grad: Actor,
    hidden_grad: Floats,
) -> None:
    for row in range(len(hidden)):
        outputs, offered = choices.output_of[choices.rolls[row]], choices.offered[row]
        total, count = 0.0, 0
        for action in range(len(offered)):
            total += slopes[row, action] * offered[action]
            count += offered[action]
        for action in range(len(offered)):
            if offered[action]:
                output, slope = outputs[action], np.float32(slopes[row, action] - total / count)
                actor_grad.bias[output] += slope
                add_scaled(actor_grad.weight[output], slope, hidden[row])  # type: ignore[arg-type]
                add_scaled(hidden_grad[row], slope, actor.weight[output])  # type: ignore[arg-type]


def _arrays(*tensors: Tensor) -> list[Floats]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _OnTheCpu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor, choices: Choices) -> Tensor:
        ctx.save_for_backward(hidden, weight, bias)
        ctx.choices, out = choices, np.empty(choices.offered.shape, np.float32)
        _forward(Actor(*_arrays(weight, bias)), _arrays(hidden)[0], choices, out)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        hidden, *actor = inputs = _arrays(*ctx.saved_tensors)
        hidden_grad, *actor_grad = gradients = [np.zeros_like(array) for array in inputs]
        _backward(
            Actor(*actor), hidden, ctx.choices, _arrays(slopes)[0], Actor(*actor_grad), hidden_grad
        )
        return *map(torch.from_numpy, gradients), None


def advantages(actor: torch.nn.Linear, hidden: Tensor, choices: Choices) -> Tensor:
    """[row, action]: an offered move's output minus their mean, and -inf for other moves."""
    if hidden.device.type != "cpu":
        return dense_advantages(actor, hidden, choices)
    return _OnTheCpu.apply(hidden, actor.weight, actor.bias, choices)  # type: ignore[no-any-return, no-untyped-call]


def dense_advantages(actor: torch.nn.Linear, hidden: Tensor, choices: Choices) -> Tensor:
    """`advantages` on any device. It computes every output, which is slower on a CPU."""
    offered = torch.as_tensor(choices.offered, device=hidden.device)
    wanted = torch.as_tensor(choices.output_of[choices.rolls], device=hidden.device)
    outputs = actor(hidden).gather(1, wanted)
    mean = (outputs * offered).sum(1, keepdim=True) / offered.sum(1, keepdim=True).clamp(min=1)
    return torch.where(offered, outputs - mean, -torch.inf)
