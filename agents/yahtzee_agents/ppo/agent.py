"""A trained network as an agent."""

import numpy as np
import torch

from yahtzee_agents.agent import best_legal
from yahtzee_agents.ppo.network import Network
from yahtzee_agents.ppo.versus_network import VersusNetwork
from yahtzee_env.arrays import Array, Bools, Floats
from yahtzee_env.decoding import as_batch
from yahtzee_env.rules import N_ACTIONS


class NetworkAgent:
    """Makes the move that the network thinks likeliest."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.sees_table = isinstance(network, VersusNetwork)

    @torch.no_grad()
    def act(self, observations: Floats, masks: Bools) -> Array:
        network = self.network
        batch = torch.tensor(as_batch(observations), device=network.device)
        if isinstance(network, VersusNetwork):
            late, logits = network.corrects(batch), batch.new_zeros(len(batch), N_ACTIONS)
            for part, rows in ((network, late), (network.base, ~late)):
                if rows.any():
                    logits[rows] = part.forward_actor(batch[rows])
        else:
            logits = network.forward_actor(batch)
        return best_legal(logits.cpu().numpy().reshape(np.shape(masks)), masks)
