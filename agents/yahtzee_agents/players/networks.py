"""The network of PPO, A2C and DQN, and the agents that play it.

The actor has one output for each hand that can be kept, not for each set of dice positions. So
what it learns about keeping 4 4 4 holds in every roll that has them.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from yahtzee_agents.players.architecture import NEVER, PRIOR_PER_BOX, ActorCritic, Weights
from yahtzee_agents.players.protocol import Agent, CannotPlayError, best_legal, softmax
from yahtzee_agents.players.table_features import count_inputs, is_corrected, read_table
from yahtzee_agents.support.isolation import playing
from yahtzee_agents.support.users_code import blaming, users_class
from yahtzee_env import InputError, Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.observation.decoding import as_batch, rolls_of
from yahtzee_env.observation.layout import Layout, layout_of
from yahtzee_env.support.arrays import Array, Bools, Floats
from yahtzee_env.support.errors import quoted

_TRUNK_GAIN = 1.4
MakeTrunk = Callable[[int], nn.Module]
_SPREAD_PER_TURN = 0.3  # of a turn's points, as a share of the most that any box pays
_SAME_WITHIN = 2e-3  # the relative error by which two devices' features may differ
# DQN's advantages are small beside state values, so its actor's outputs are scaled down.
ADVANTAGE_SCALE = 0.07


class MisfitError(InputError):
    """Weights were trained in another network than this one."""


class Module(nn.Module):
    """A network that can play, and whose weights come and go as NumPy arrays."""

    def as_agent(self) -> Agent:
        """A player that uses this network itself, with its weights as they are at each move."""
        raise NotImplementedError

    def base_agent(self) -> Agent | None:
        """The solitaire player that a table player builds on."""
        base = getattr(self, "base", None)
        return None if base is None else base.as_agent()

    def weights(self) -> Weights:
        return {name: one.cpu().contiguous().numpy() for name, one in self.state_dict().items()}

    def load_weights(self, weights: Weights) -> None:
        own = {name: tuple(tensor.shape) for name, tensor in self.state_dict().items()}
        for name in sorted(own.keys() | weights.keys()):
            shape = weights[name].shape if name in weights else None
            if shape != own.get(name):
                raise MisfitError(
                    f"{name!r} has the shape {shape}, where {own.get(name)} is needed."
                )
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
    """A layer that starts with orthogonal weights and no bias."""
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class Trunk(nn.ModuleList):
    """SiLU layers. One that is as wide as the layer before it has a residual connection."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__(linear(*pair, _TRUNK_GAIN) for pair in pairwise([inputs, *widths]))

    def forward(self, hidden: Tensor) -> Tensor:
        for depth, layer in enumerate(self):
            output = nn.functional.silu(layer(hidden), inplace=not torch.is_grad_enabled())
            hidden = output.add_(hidden) if depth and output.shape == hidden.shape else output
        return hidden


class Inputs(NamedTuple):
    """What a network reads from observations. None of it is learned."""

    observations: Tensor  # for the trunk
    rolls: Tensor
    prior_logits: Tensor  # the actor's outputs are added to these, and the critic's to the next
    prior_values: Tensor


class Outputs(NamedTuple):
    features: Tensor  # the trunk's output
    logits: Tensor
    values: Tensor


class Network(Module):
    """Plays solitaire. Its critic gives the points still to come."""

    output_of: Tensor  # [roll, action]: the actor's output that stands for the move
    repeat_logits: Tensor  # [roll, action]: NEVER if an earlier action keeps the same dice
    die_codes: Tensor
    roll_of_code: Tensor
    keep_traits: Tensor
    sample_features: Tensor

    def __init__(
        self, architecture: ActorCritic, rules: Rules, make_trunk: MakeTrunk, inputs: int = 0
    ) -> None:
        super().__init__()
        self.architecture, self.layout = architecture, layout_of(rules)
        self.value_unit: float = self.layout.points_scale  # of the critic's outputs, and its loss
        for name, table in _tables(self.layout.rulebook, architecture).items():
            self.register_buffer(name, torch.tensor(table), persistent=False)
        code = architecture.code
        with blaming(f"{code}.make_trunk") if code else contextlib.nullcontext():
            self.trunk = make_trunk(inputs or self.layout.size)
            width = self._trunk_width()
        outputs, traits = self.keep_traits.shape
        self.actor, self.critic = linear(width, outputs, 0.01), linear(width, 1, 0.05)
        if architecture.share_keep_weights:
            self.trait_weights = nn.Parameter(torch.zeros(traits, width))

    def as_agent(self) -> "NetworkAgent":
        return NetworkAgent(self)

    def read(self, observations: Tensor) -> Inputs:
        own = observations[:, : self.layout.size]
        codes = (own[:, self.layout.slices["dice"]] * self.die_codes).sum(1)
        rolls = self.roll_of_code[codes.long().clamp(0, len(self.roll_of_code) - 1)]
        prior_values = PRIOR_PER_BOX * self.value_unit * self._turns_left(own)
        return Inputs(own, rolls, self.repeat_logits.index_select(0, rolls), prior_values)

    def run(self, inputs: Inputs, bfloat16: bool = False) -> Outputs:
        """The forward pass, for training, playing and exporting alike."""
        weight = self.actor.weight
        if self.architecture.share_keep_weights:
            weight = weight + self.keep_traits @ self.trait_weights
        with torch.autocast(weight.device.type, torch.bfloat16, bfloat16, cache_enabled=False):
            features = self._features(inputs.observations)
            outputs = nn.functional.linear(features, weight, self.actor.bias)
        logits = inputs.prior_logits + outputs.gather(1, self.output_of[inputs.rolls])
        features = features.float()  # a value in bfloat16 would be out by up to a point
        return Outputs(features, logits, self._values(self.critic(features)[:, 0], inputs))

    def _features(self, observations: Tensor) -> Tensor:
        return self.trunk(observations)  # type: ignore[no-any-return]

    def _values(self, learned: Tensor, inputs: Inputs) -> Tensor:
        return inputs.prior_values + self.value_unit * learned

    def _turns_left(self, observations: Tensor) -> Tensor:
        layout = self.layout
        return observations[:, layout.slices["turns_left"].start] * layout.rulebook.n_boxes

    def predict(self, observations: Floats) -> tuple[Floats, Floats, Floats]:
        """The features, logits and values as it plays: in evaluation mode, and in NumPy."""
        if self.training:
            self.eval()
        with playing():
            outputs = self.run(self.read(torch.tensor(observations, device=self.die_codes.device)))
        features, logits, values = (output.cpu().numpy() for output in outputs)
        return features, logits, values

    # SB3's policies call these three.
    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.run(self.read(observations))
        return outputs.logits, outputs.values[:, None]

    def forward_actor(self, observations: Tensor) -> Tensor:
        return self.forward(observations)[0]

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self.forward(observations)[1]

    # A user's trunk is rebuilt from code, which may have been edited since training. So its weights
    # are stored with the features that it gave for some sample observations.

    def _trunk_width(self) -> int:
        if type(self.trunk) is Trunk:
            return int(self.trunk[-1].out_features)  # type: ignore[arg-type]
        if not isinstance(self.trunk, nn.Module):
            raise TypeError(f"it must return a torch.nn.Module, not {quoted(self.trunk)}")
        self.trunk.cpu()  # the whole network moves to its device later
        self.register_buffer("sample_features", self._sample_features())
        if any(map(nn.parameter.is_lazy, self.trunk.parameters())):
            raise ValueError("a lazy layer that forward does not call has no size. Give it one")
        self.register_state_dict_pre_hook(Network._note_sample_features)  # type: ignore[no-untyped-call]
        self.register_load_state_dict_post_hook(Network._check_sample_features)  # type: ignore[no-untyped-call]
        return self.sample_features.shape[1]

    def _sample_features(self) -> Tensor:
        architecture, was_training = self.architecture, self.trunk.training
        players = 1 if architecture.base_net_arch is None else 2
        sample = _sample_game(self.layout.rulebook.rules, players, architecture.target)
        given = self.read(torch.tensor(sample, device=self.die_codes.device)).observations
        with playing():
            features = self.trunk.eval()(seen := given.clone())
        self.trunk.train(was_training)
        shape = tuple(features.shape) if isinstance(features, Tensor) else type(features).__name__
        if not (isinstance(features, Tensor) and features.ndim == 2 and len(features) == len(seen)):
            raise ValueError(f"for {tuple(seen.shape)}, it must give ({len(seen)}, width): {shape}")
        if not seen.equal(given):
            raise ValueError("it changes its input in place. Write x = x - 1, and not x -= 1")
        return features.float().clone()

    def _note_sample_features(self, *_: Any) -> None:
        self.sample_features = self._sample_features()

    def _check_sample_features(self, *_: Any) -> None:
        stored = self.sample_features
        if (self._sample_features() - stored).norm() > _SAME_WITHIN * stored.norm():
            raise MisfitError(
                f"the trunk from {self.architecture.code}.make_trunk gives other features than "
                "the one that was trained. Its code has changed, or it is random in evaluation "
                "mode, or it has state outside its buffers."
            )


class TargetNetwork(Network):
    """It also reads the points still needed, and its critic gives the chance to get them.

    The critic's output is the points to come, and the chance is an S-shaped curve in their lead
    over those needed. So what it learns for one target carries over to the others.
    """

    def __init__(self, architecture: ActorCritic, rules: Rules, make_trunk: MakeTrunk) -> None:
        super().__init__(architecture, rules, make_trunk, layout_of(rules).size + 1)
        self.value_unit = 1.0

    def as_agent(self) -> "TargetAgent":
        return TargetAgent(self)

    def read(self, observations: Tensor) -> Inputs:
        layout, turns_left = self.layout, self._turns_left(observations)
        _check_sees_target(observations.shape[1], layout, self.architecture.target)
        needed = observations[:, -1] * layout.total_scale / layout.points_scale
        spread = _SPREAD_PER_TURN * turns_left.clamp(min=1).sqrt()
        priors = torch.stack([PRIOR_PER_BOX * turns_left - needed, spread], dim=1)
        return super().read(observations)._replace(observations=observations, prior_values=priors)

    def _values(self, learned: Tensor, inputs: Inputs) -> Tensor:
        lead, spread = inputs.prior_values.unbind(1)
        return torch.sigmoid((lead + learned) / spread)


class VersusNetwork(Network):
    """Plays to win, by correcting a frozen solitaire network. Its critic gives the chance to win.

    That chance is a faint signal. Learning only the correction, and only for the last turns, keeps
    its noise from undoing what the base knows. At a larger table it plays against the leader.
    """

    def __init__(self, architecture: ActorCritic, rules: Rules, make_trunk: MakeTrunk) -> None:
        base = build_network(architecture.base(), rules).requires_grad_(False)
        vars(self)["base"] = base  # `read` may need it while the trunk is made
        inputs = count_inputs(base.layout, base.actor.in_features)
        super().__init__(architecture, rules, make_trunk, inputs)
        self.base, self.value_unit = base, 1.0

    def as_agent(self) -> "CorrectedAgent":
        return CorrectedAgent(self)

    def read(self, observations: Tensor) -> Inputs:
        parts = read_table(self.base, observations.cpu().numpy(), self.architecture.last_turns)
        return Inputs(*(torch.as_tensor(part, device=observations.device) for part in parts))

    def _features(self, observations: Tensor) -> Tensor:
        """Half the units are scaled by the lead, the last input: what is right when ahead is
        mostly the opposite of what is right when behind, so each teaches the other."""
        plain, gated = super()._features(observations).tensor_split(2, dim=1)
        return torch.cat([plain, gated * observations[:, -1:]], dim=1)

    def _values(self, learned: Tensor, inputs: Inputs) -> Tensor:
        return torch.sigmoid(inputs.prior_values + learned)


def build_network(
    architecture: ActorCritic, rules: Rules, make_trunk: MakeTrunk | None = None
) -> Network:
    """A new network. By default its trunk is ours, or that of the class that it names."""
    if make_trunk is None and architecture.code is not None:
        with blaming(architecture.code):
            model = users_class(architecture.code).without_games(architecture, rules)
        make_trunk = model.make_trunk
    make_trunk = make_trunk or functools.partial(Trunk, widths=architecture.net_arch)
    if architecture.target is not None:
        return TargetNetwork(architecture, rules, make_trunk)
    kind = Network if architecture.base_net_arch is None else VersusNetwork
    return kind(architecture, rules, make_trunk)


def _tables(book: Rulebook, architecture: ActorCritic) -> dict[str, Array]:
    hands, rules = book.hands, book.rules
    boxes = np.tile(len(hands.keeps) + np.arange(book.n_boxes), (len(hands.rolls), 1))
    repeats = NEVER * (architecture.merge_duplicate_keeps & ~hands.is_first_keep)
    # A roll's code reads its dice as the digits of a number.
    places = rules.faces ** np.arange(rules.dice)
    roll_of_code = np.zeros(rules.faces**rules.dice, np.int64)
    roll_of_code[(hands.shown - 1) @ places] = np.arange(len(hands.rolls))
    return {
        "output_of": np.hstack([hands.keep, boxes]),
        "repeat_logits": np.pad(repeats, ((0, 0), (0, book.n_boxes))).astype(np.float32),
        "die_codes": np.outer(places, np.arange(rules.faces)).ravel().astype(np.float32),
        "roll_of_code": roll_of_code,
        "keep_traits": np.pad(_keep_traits(book), ((0, book.n_boxes), (0, 0))).astype(np.float32),
    }


def _keep_traits(book: Rulebook) -> Array:
    """[keep, trait]: how many it has of each face, its size, its most alike and its faces.

    With `share_keep_weights`, the actor's weights for a keep are its own plus those of its traits.
    A rare keep then starts from what similar ones have learned.
    """
    rules, levels = book.rules, np.arange(book.rules.dice)
    hands = (np.array(hand, np.int64) for hand in book.hands.keeps)
    counts = np.array([np.bincount(hand, minlength=rules.faces + 1)[1:] for hand in hands])
    at_least = (counts[:, :, None] > levels[:-1]).reshape(len(counts), -1)
    shapes = counts.sum(1), counts.max(1), (counts > 0).sum(1)
    return np.hstack([at_least, *(shape[:, None] == levels for shape in shapes)])


@functools.lru_cache(maxsize=8)
def _sample_game(rules: Rules, players: int, target: int | None) -> Floats:
    """The first player's observations in one fixed game."""
    games, seen = Games(1, rules, players, target=target), []
    games.seed(0)
    games.restart()
    while not games.finished()[0]:
        seat = int(games.holds_dice()[0].argmax())
        seen += [games.observe()[0]] * (seat == 0)
        games.move([0], strict=False, seat=seat)  # roll again, or else score the first open box
    return np.vstack(seen * 2 if len(seen) == 1 else seen)


class NetworkAgent:
    algorithm = "ppo"  # what trained it, which says what its logits mean

    def __init__(self, network: Network) -> None:
        self.network, self._layout = network, network.layout
        self.rules = network.layout.rulebook.rules

    def act(self, observations: Floats, masks: Bools) -> Array:
        logits = self.logits(as_batch(observations, self._layout))
        return best_legal(logits.reshape(np.shape(masks)), masks)

    def logits(self, batch: Floats) -> Floats:
        return self.network.predict(batch)[1]

    def opinion(self, observations: Floats, masks: Bools) -> dict[str, Array]:
        logits, offered = self.logits(observations), self._offered(observations, masks)
        network = getattr(self.network, "base", self.network)
        points_to_come = network.predict(observations)[2]
        if self.algorithm == "dqn":
            advantages = logits - logits.mean(axis=1, keepdims=True, where=offered)
            scale = ADVANTAGE_SCALE * self._layout.points_scale
            return {"move_values": points_to_come[:, None] + scale * advantages}
        probabilities = {"probabilities": softmax(logits, offered)}
        if network.architecture.code or network.architecture.target:  # its values are not points
            return probabilities
        return probabilities | {"value": points_to_come} if self.algorithm in ("ppo", "a2c") else {}

    def _offered(self, observations: Floats, masks: Bools) -> Bools:
        """The actions that it chose among in training."""
        book, offered = self._layout.rulebook, masks.copy()
        if self.network.architecture.merge_duplicate_keeps:
            rolls = rolls_of(observations, self._layout)
            offered[:, : book.n_keep_actions] &= book.hands.is_first_keep[rolls]
        return offered


def _check_sees_target(width: int, layout: Layout, target: int | None) -> None:
    if width != layout.size + 1:
        raise CannotPlayError(
            f"It learned to reach a score of {target}, so it plays only alone and for a target, "
            "as in evaluate and review."
        )


class TargetAgent(NetworkAgent):
    """It reads the points still needed, so it can play for other targets than its own."""

    @property
    def learned_target(self) -> int | None:
        return self.network.architecture.target


class CorrectedAgent(NetworkAgent):
    """A solitaire network, with a second network that corrects its last turns against rivals."""

    network: VersusNetwork
    sees_table = True

    def logits(self, batch: Floats) -> Floats:
        late = is_corrected(batch, self._layout, self.network.architecture.last_turns)
        logits = np.empty((len(batch), self._layout.rulebook.n_actions), np.float32)
        for rows, network in (~late, self.network.base), (late, self.network):
            if rows.any():
                logits[rows] = network.predict(batch[rows])[1]
        return logits
