"""The game as a JAX environment, in the shape of pgx's. It needs the `jax` extra."""

from typing import Any, NamedTuple

try:
    import jax
    import jax.numpy as jnp
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"yahtzee_env.jax needs the jax extra ({error}). "
        'In the project\'s folder, run: pip install ".[jax]"'
    ) from None

from yahtzee_env.game.arrays import ArrayState
from yahtzee_env.game.rules import RulesLike
from yahtzee_env.observation.arrays import ArrayGame

__all__ = ["Env", "State"]


class State(NamedTuple):
    """One game, as a pytree.

    Attributes:
        current_player: The seat whose move it is.
        observation: What that player sees, as in the Gymnasium and PettingZoo environments.
        legal_action_mask: That player's legal actions. In a finished game it is all true, as in
            pgx, so that a masked softmax is not NaN.
        rewards: What the last move paid to each player.
        terminated: Whether the game has ended.
        truncated: Always false, since every game ends.
        game: The dice and the cards. `game.score` has each player's total.
    """

    current_player: jax.Array
    observation: jax.Array
    legal_action_mask: jax.Array
    rewards: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    game: ArrayState

    def replace(self, **changes: Any) -> "State":
        """A copy in which the named fields have these values, as pgx's wrappers need."""
        return self._replace(**changes)


class Env:
    """Any game, for `jax.jit`, `jax.vmap` and `jax.lax.scan`. Its functions take one game.

    Solitaire pays its points, or with a target 1 for a final score of at least that. The winners
    at a table split 1, where pgx pays 1 and -1. A player moves again after a keep, so read
    `current_player` to see whose move it is.

    Args:
        rules: A preset's name, a rules file, a dict of settings or `Rules`.
        players: From 1 to 8.
        target: A final score to reach, for one player.

    Attributes:
        num_players: The length of `rewards`.
        num_actions: The length of `legal_action_mask`.
        num_rolls: The length of `roll_chances`.
        observation_shape: The shape of `observation`.

    Raises:
        ValueError: If an argument is not one of the above.
    """

    def __init__(
        self, rules: RulesLike = "classic", players: int = 1, target: int | None = None
    ) -> None:
        self._game = game = ArrayGame(jnp, rules, players, target)
        self.rules, self.num_players = game.rules, game.players
        self.num_actions, self.num_rolls = game.n_actions, game.n_rolls
        self.observation_shape = (game.observation_size,)

    def init(self, key: jax.Array) -> State:
        """A new game. The random `key` draws the player who starts, and the first roll."""
        seat, throw = jnp.divmod(self._draw(key, self.num_players), self._game.throws)
        return self._state(self._game.start(throw, seat), jnp.zeros(self.num_players, jnp.float32))

    def state_of(self, observation: jax.Array) -> State:
        """Rebuild a game from its observation, so that an agent can search it.

        Args:
            observation: What the player to move sees, here or in a Gymnasium environment with
                these rules, players and target.

        Returns:
            A state that plays on as the game does, with that player in seat 0. In solitaire, its
            `game` lacks the points scored so far, as `ArrayGame.state_of` describes.

        Raises:
            ValueError: If the observation has the wrong length, or is in bfloat16.
        """
        game = self._game.state_of(observation)
        return self._state(game, jnp.zeros(game.score.shape, jnp.float32))

    def step(self, state: State, action: jax.Array | int, key: jax.Array) -> State:
        """Make a move, and roll the dice with the random `key`.

        An illegal action scores the first box allowed. A finished game stays as it is, and pays 0.
        """
        return self._state(*self._game.step(state.game, action, self._draw(key)))

    def step_and_reset(self, state: State, action: jax.Array | int, key: jax.Array) -> State:
        """`step`, but a game that ends gives way to a new one, which the same player starts.

        `rewards` and `terminated` are then the old game's, and the other fields are the new one's.
        """
        return self._state(*self._game.step(state.game, action, self._draw(key), restart=True))

    def move(self, state: State, action: jax.Array | int) -> State:
        """The first half of `step`: the afterstate, with the move's rewards and no dice yet."""
        return self._state(*self._game.move(state.game, action))

    def roll_chances(self, afterstate: State) -> jax.Array:
        """The exact chance of each of the `num_rolls` rolls after a `move`."""
        return self._game.roll_chances(afterstate.game)  # type: ignore[no-any-return]

    def roll(self, afterstate: State, outcome: jax.Array | int) -> State:
        """The second half of `step`: the dice fall as `outcome`, an index into `roll_chances`."""
        return self._state(self._game.with_roll(afterstate.game, outcome), afterstate.rewards)

    def _draw(self, key: jax.Array, seats: int = 1) -> jax.Array:
        return jax.random.randint(key, (), 0, seats * self._game.throws)

    def _state(self, game: ArrayState, rewards: jax.Array, ended: jax.Array | None = None) -> State:
        finished, (observation, mask) = self._game.finished(game), self._game.observe(game)
        ended, mask = finished if ended is None else ended, mask | finished[..., None]
        return State(game.seat, observation, mask, rewards, ended, jnp.zeros_like(ended), game)
