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
    POINTS_SCALE,
    SEAT_SIZE,
    SEAT_SLICES,
    TOTAL_SCALE,
)
from yahtzee_env.rules import N_BOXES

# The base's logits grow far apart as its entropy decays. On a log scale its choice stays the
# same, while the other moves come close enough to be tried.
_PRIOR_SHARPNESS = 1.5
_BASE_FEATURE_SIZE = 0.4  # about that of the other inputs
_STEPS = 32  # of each thermometer that spreads a number of points over the inputs
_SPREAD_PER_TURN = 9.0  # of the critic's first guess, in points


def _thermometer(points: Tensor, low: float, step: float) -> Tensor:
    steps = torch.arange(_STEPS, device=points.device)
    return ((points[:, None] - low) / step - steps).clamp(0, 1) - 0.5


class VersusNetwork(Network):
    """Its critic gives the chance to win. At a larger table it plays against the leader."""

    value_unit = 1.0

    def __init__(self, widths: Sequence[int], base: Network, last_turns: int) -> None:
        inputs = OBSERVATION_SIZE + base.actor.in_features + 2 * N_BOXES + 3 + 2 * _STEPS
        super().__init__(widths, True, inputs)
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
        seat_turns = seats[..., SEAT_SLICES["turns_left"].start] * N_BOXES
        target, leader = self.expected_finals(seats[:, 1:]).max(dim=1)
        rows = torch.arange(games, device=own.device)
        rival, rival_turns = seats[rows, leader + 1], seat_turns[rows, leader + 1]

        base = self.base.read(own)
        hidden = self.base.hidden(base.inputs)
        needed = target - seats[:, 0, SEAT_SLICES["total"].start] * TOTAL_SCALE
        lead = self.base.values(hidden, base.prior_values) * (seat_turns[:, 0] > 0) - needed
        scaled_lead = lead / (_SPREAD_PER_TURN * (seat_turns[:, 0] + rival_turns + 1e-3).sqrt())
        allowed = own[:, OBSERVATION_SLICES["allowed"]]
        offers = own[:, OBSERVATION_SLICES["points"]] * POINTS_SCALE
        inputs = [
            own,
            _BASE_FEATURE_SIZE * torch.nn.functional.layer_norm(hidden, hidden.shape[1:]),
            allowed * ((offers - needed[:, None]) / 2).clamp(-1, 1),
            rival[:, SEAT_SLICES["open"]],
            rival[:, SEAT_SLICES["yahtzee_bonuses"]].clamp(max=1 / 3) * 3,
            (seat_turns[:, 0] - rival_turns)[:, None],
            _thermometer(needed, 0, 3),
            _thermometer(scaled_lead, -4, 0.25),
            (scaled_lead / 2).clamp(-1.5, 1.5)[:, None],
        ]
        priors = self._soften(self.base.logits(hidden, base), own)
        return Reading(torch.cat(inputs, dim=1), base.rolls, priors, scaled_lead.clamp(-8, 8))

    def hidden(self, inputs: Tensor) -> Tensor:
        """Half the units are scaled by the lead, the last input: what is right when ahead is
        mostly the opposite of what is right when behind, so each teaches the other."""
        plain, gated = super().hidden(inputs).tensor_split(2, dim=1)
        return torch.cat([plain, gated * inputs[:, -1:]], dim=1)

    def values(self, hidden: Tensor, prior_values: Tensor) -> Tensor:
        return torch.sigmoid(prior_values + self.critic(hidden)[:, 0])

    def _soften(self, logits: Tensor, own: Tensor) -> Tensor:
        may_roll = own[:, OBSERVATION_SLICES["rolls_left"].start, None] < 0.5
        allowed = own[:, OBSERVATION_SLICES["allowed"]] > 0.5
        legal = torch.cat([may_roll.expand(-1, logits.shape[1] - N_BOXES), allowed], dim=1)
        logits = logits.masked_fill(~legal, NEVER)
        gaps = logits.max(dim=1, keepdim=True).values - logits
        return (-_PRIOR_SHARPNESS * gaps.log1p()).masked_fill(logits < NEVER / 2, NEVER)

    def expected_finals(self, seats: Tensor) -> Tensor:
        """[game, seat]: the score that the base's own critic expects, after an ordinary roll."""
        blocks = seats.reshape(-1, SEAT_SIZE)
        views = torch.from_numpy(imagine_turns(blocks.cpu().numpy())).to(seats.device)
        reading = self.base.read(views)
        values = self.base.values(self.base.hidden(reading.inputs), reading.prior_values)
        playing = blocks[:, SEAT_SLICES["turns_left"].start] > 0
        totals = blocks[:, SEAT_SLICES["total"].start] * TOTAL_SCALE
        return (totals + values * playing).reshape(seats.shape[:2])
