"""PPO's loss, for both backends."""

from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from yahtzee_agents.algorithms.ppo.network import Features, Network

Number = TypeVar("Number", float, Tensor)


class Samples(NamedTuple):
    """What the loss needs of each step, beside the network's `Features` of it."""

    actions: Tensor
    log_probs: Tensor  # under the policy that played
    advantages: Tensor
    returns: Tensor


def minibatch_of(columns: list[Tensor]) -> tuple[Features, Samples]:
    """`columns` holds the fields of both."""
    split = len(Features._fields)
    return Features(*columns[:split]), Samples(*columns[split:])


def normalised(advantages: Tensor) -> Tensor:
    if len(advantages) == 1:
        return advantages
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8)


def scaled_vf_coef(vf_coef: float, network: Network) -> float:
    """The same as dividing the rewards, but it works on any environment that a user brings."""
    return vf_coef / network.value_unit**2


def value_loss(network: Network, hidden: Tensor, features: Features, returns: Tensor) -> Tensor:
    return torch.nn.functional.mse_loss(network.values(hidden, features.prior_values), returns)


def actor_terms(
    logits: Tensor, samples: Samples, clip_range: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The means of the clipped loss, the entropy, the approximate KL divergence and the clipped
    share. `actor_kernels.actor_gradients` is their derivative, worked out for the CPU."""
    log_probs, advantages = logits.log_softmax(1), normalised(samples.advantages)
    log_ratio = log_probs.gather(1, samples.actions[:, None])[:, 0] - samples.log_probs
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    return (
        -torch.minimum(advantages * ratio, advantages * clipped).mean(),
        -(log_probs.exp() * log_probs).sum(1).mean(),
        (ratio - 1 - log_ratio).detach().mean(),
        (ratio != clipped).float().mean(),
    )


def losses(
    actor: tuple[Number, Number, Number, Number], critic: Number, ent_coef: Number, vf_coef: float
) -> dict[str, Number]:
    """The whole loss and its parts, under SB3's tags, from `actor_terms` and `value_loss`."""
    policy_loss, entropy, divergence, clipped = actor
    return {
        "train/policy_gradient_loss": policy_loss,
        "train/entropy_loss": -entropy,
        "train/approx_kl": divergence,
        "train/clip_fraction": clipped,
        "train/value_loss": critic,
        "train/loss": policy_loss - ent_coef * entropy + vf_coef * critic,
    }
