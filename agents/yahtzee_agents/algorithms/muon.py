"""Muon (Jordan and others, 2024) for the hidden layers' matrices, and Adam for the rest.

torch's own Muon computes in bfloat16, which most CPUs only emulate, and takes matrices alone.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_ADAM_SIZE = 0.2  # the usual size of Adam's steps, so that one learning rate serves both


def orthogonalise(matrix: Tensor) -> Tensor:
    """A matrix with the same singular vectors, and singular values near 1. Or a stack of them."""
    if matrix.shape[-2] > matrix.shape[-1]:
        return orthogonalise(matrix.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    add_product = torch.addmm if matrix.ndim == 2 else torch.baddbmm
    matrix = matrix / (matrix.norm(dim=(-2, -1), keepdim=True) + 1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.mT
        higher = add_product(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = add_product(matrix, higher, matrix, beta=linear)
    return matrix


def orthogonalise_together(matrices: list[Tensor]) -> list[Tensor]:
    """As one stack, since a GPU's time goes on the number of products. Zeros pad it harmlessly."""
    shapes = [matrix.shape for matrix in matrices]
    stack = matrices[0].new_zeros((len(shapes), *map(max, zip(*shapes, strict=True))))
    for padded, matrix in zip(stack, matrices, strict=True):
        padded[: len(matrix), : matrix.shape[1]] = matrix
    results = zip(orthogonalise(stack), shapes, strict=True)
    return [padded[:rows, :columns] for padded, (rows, columns) in results]


class Muon(torch.optim.AdamW):
    def __init__(self, matrices: list[Tensor], others: list[Tensor], **settings: Any) -> None:
        super().__init__([{"params": matrices}, {"params": others}], **settings)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        beta, rate = group["betas"][0], group["lr"]
        matrices = [matrix for matrix in group["params"] if matrix.grad is not None]  # not frozen
        updates = []
        for matrix in matrices:
            state = self.state[matrix]
            if not state:  # Adam will not load a state that has no `step`
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
            gradient, matrix.grad = matrix.grad, None  # Adam skips what has no gradient
            updates.append(gradient.lerp(state["momentum"].lerp_(gradient, 1 - beta), beta))
        captured, kept = group["capturable"], 1 - rate * group["weight_decay"]
        directions = orthogonalise_together(updates) if captured else map(orthogonalise, updates)
        for matrix, direction in zip(matrices, directions, strict=True):
            matrix.mul_(kept)
            if captured:  # `alpha` would read the rate on the host
                matrix.addcmul_(direction, rate, value=-_ADAM_SIZE * max(matrix.shape) ** 0.5)
            else:
                matrix.add_(direction, alpha=-rate * _ADAM_SIZE * max(matrix.shape) ** 0.5)
        super().step()


def build_optimizer(
    trunk: torch.nn.Module, learned: Sequence[Tensor], muon: bool, rate: float, weight_decay: float
) -> torch.optim.Optimizer:
    """Muon or AdamW, for the `learned` weights, which include the trunk's."""
    settings: dict[str, Any] = {"lr": rate, "betas": (0.9, 0.99), "weight_decay": weight_decay}
    if not muon:
        return torch.optim.AdamW(learned, fused=True, **settings)
    matrices: list[Tensor] = [weight for weight in trunk.parameters() if weight.ndim == 2]
    others = [weight for weight in learned if all(weight is not matrix for matrix in matrices)]
    return Muon(matrices, others, fused=True, **settings)
