"""A network that plays to win: a frozen solitaire player, and a small one that corrects it.

The chance to win is a faint signal. Learning only the correction, and only for the last turns,
keeps its noise from undoing what the solitaire player knows.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from yahtzee_agents.ppo.network import NEVER, Network, Reading
from yahtzee_env.encoding import imagine_turns
from yahtzee_env.layout import (
    OBSERVATION_SIZE,
    OBSERVATION_SLICES,
    SEAT_SIZE,
    SEAT_SLICES,
    TOTAL_SCALE,
)
from yahtzee_env.rules import N_BOXES

# The base's logits grow far apart as its entropy decays. On a log scale its choice stays the
# same, while the other moves come close enough to be tried.
_PRIOR_SHARPNESS = 2.0
_STEPS = 32  # of each thermometer that spreads a number of points over the inputs
_SPREAD_PER_TURN = 9.0  # of the critic's first guess, in points


def _thermometer(points: Tensor, low: float, step: float) -> Tensor:
    steps = torch.arange(_STEPS, device=points.device)
    return ((points[:, None] - low) / step - steps).clamp(0, 1) - 0.5


class VersusNetwork(Network):
    """Its critic gives the chance to win. At a larger table it plays against the leader."""

    value_unit = 1.0

    def __init__(self, widths: Sequence[int], base: Network, last_turns: int) -> None:
        super().__init__(widths, True, OBSERVATION_SIZE + N_BOXES + 2 + 2 * _STEPS)
        self.base = base.requires_grad_(False)
        self.last_turns = last_turns

    def corrects(self, observations: Tensor) -> Tensor:
        """Which observations are late enough in a game with opponents."""
        turns_left = observations[:, OBSERVATION_SLICES["turns_left"].start] * N_BOXES
        has_rival = observations.shape[1] >= OBSERVATION_SIZE + 2 * SEAT_SIZE
        return (turns_left < self.last_turns + 0.5) & has_rival

    def read(self, observations: Tensor) -> Reading:
        own, games = observations[:, :OBSERVATION_SIZE], len(observations)
        seats = observations[:, OBSERVATION_SIZE:].reshape(games, -1, SEAT_SIZE)
        totals = seats[..., SEAT_SLICES["total"].start] * TOTAL_SCALE
        seat_turns = seats[..., SEAT_SLICES["turns_left"].start] * N_BOXES
        rival_finals = totals[:, 1:] + self._points_to_come(seats[:, 1:])
        target, leader = rival_finals.max(dim=1)
        rows = torch.arange(games, device=own.device)
        rival, rival_turns = seats[rows, leader + 1], seat_turns[rows, leader + 1]

        base = self.base.read(own)
        hidden = self.base.hidden(base.inputs)
        needed = target - totals[:, 0]
        lead = self.base.values(hidden, base.prior_values) - needed
        scaled_lead = lead / (_SPREAD_PER_TURN * (seat_turns[:, 0] + rival_turns + 1e-3).sqrt())
        inputs = [
            own,
            rival[:, SEAT_SLICES["open"]],
            rival[:, SEAT_SLICES["yahtzee_bonuses"]].clamp(max=1 / 3) * 3,
            (seat_turns[:, 0] - rival_turns)[:, None],
            _thermometer(needed, 0, 3),
            _thermometer(scaled_lead, -4, 0.25),
        ]
        priors = self._soften(self.base.logits(hidden, base), own)
        return Reading(torch.cat(inputs, dim=1), base.rolls, priors, scaled_lead.clamp(-8, 8))

    def values(self, hidden: Tensor, prior_values: Tensor) -> Tensor:
        return torch.sigmoid(prior_values + self.critic(hidden)[:, 0])

    def _soften(self, logits: Tensor, own: Tensor) -> Tensor:
        may_roll = own[:, OBSERVATION_SLICES["rolls_left"].start, None] < 0.5
        allowed = own[:, OBSERVATION_SLICES["allowed"]] > 0.5
        legal = torch.cat([may_roll.expand(-1, logits.shape[1] - N_BOXES), allowed], dim=1)
        logits = logits.masked_fill(~legal, NEVER)
        gaps = logits.max(dim=1, keepdim=True).values - logits
        return (-_PRIOR_SHARPNESS * gaps.log1p()).masked_fill(logits < NEVER / 2, NEVER)

    def _points_to_come(self, seats: Tensor) -> Tensor:
        """What the base's own critic expects of each card, were it dealt an ordinary roll."""
        blocks = seats.reshape(-1, SEAT_SIZE)
        views = torch.from_numpy(imagine_turns(blocks.cpu().numpy())).to(seats.device)
        reading = self.base.read(views)
        values = self.base.values(self.base.hidden(reading.inputs), reading.prior_values)
        playing = blocks[:, SEAT_SLICES["turns_left"].start] > 0
        return (values * playing).reshape(seats.shape[:2])
