"""Muon (Jordan and others, 2024) for the trunk's matrices, and Adam for the other weights.

torch's own Muon always computes in bfloat16, which many CPUs only emulate, and takes only matrices.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_ADAM_SIZE = 0.2  # the usual size of Adam's steps, so that one learning rate serves both


def orthogonalise(matrices: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """For each of a stack of matrices, one with its singular vectors and singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, dtype).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(dtype)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        higher = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, higher, matrices, beta=linear)
    return matrices.float()


class Muon(torch.optim.AdamW):
    dtype = torch.float32  # in which it orthogonalises

    def __init__(self, matrices: list[Tensor], others: list[Tensor], **settings: Any) -> None:
        super().__init__([{"params": matrices}, {"params": others}], **settings)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        beta, rate = group["betas"][0], group["lr"]
        by_shape = defaultdict(list)  # one product for a stack is quicker than one for each
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape[matrix.shape].append(matrix)
        for shape, matrices in by_shape.items():
            updates = torch.stack([self._with_momentum(matrix, beta) for matrix in matrices])
            steps = orthogonalise(updates, self.dtype) * (rate * _ADAM_SIZE * max(shape) ** 0.5)
            for matrix, step in zip(matrices, steps, strict=True):
                matrix.mul_(1 - rate * group["weight_decay"]).sub_(step)
        super().step()

    def _with_momentum(self, matrix: Tensor, beta: float) -> Tensor:
        state = self.state[matrix]
        if not state:  # Adam will not load a state that has no `step`
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
        gradient, matrix.grad = matrix.grad, None  # Adam skips what has no gradient
        assert gradient is not None
        return gradient.lerp(state["momentum"].lerp_(gradient, 1 - beta), beta)


def build_optimizer(
    network: torch.nn.Module, muon: bool, rate: float, weight_decay: float
) -> torch.optim.Optimizer:
    """Muon or AdamW, for every weight of the network that is not frozen."""
    settings: dict[str, Any] = {"lr": rate, "betas": (0.9, 0.99), "weight_decay": weight_decay}
    learned = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    if not muon:
        return torch.optim.AdamW(learned.values(), fused=True, **settings)
    names = [name for name in learned if name.startswith("trunk.") and learned[name].ndim == 2]
    return Muon([learned.pop(name) for name in names], [*learned.values()], fused=True, **settings)
