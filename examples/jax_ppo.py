"""Masked PPO wholly in JAX, on `mini`. It takes about a minute on a CPU.

pip install ".[jax]" optax
python examples/jax_ppo.py
tensorboard --logdir runs
"""

import argparse
import functools
import time
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from yahtzee_agents import Charts
from yahtzee_env.jax import Env, State

GAMES, STEPS, MINIBATCHES, POINTS = 512, 8, 8, 10
GAE_LAMBDA, CLIP, REWARD_SCALE = 0.3, 0.2, 1 / 25
Layers = list[tuple[Array, Array]]
env = Env("mini")


def new_network(key: Array) -> Layers:
    sizes = list(pairwise([*env.observation_shape, 128, 128, env.num_actions + 1]))
    return [
        (jax.nn.initializers.orthogonal(gain)(key, size), jnp.zeros(size[1]))
        for key, size, gain in zip(jax.random.split(key, 3), sizes, (1.4, 1.4, 0.01), strict=True)
    ]


def forward(layers: Layers, x: Array, masks: Array) -> tuple[Array, Array]:
    """The log probabilities of the actions, and the value."""
    for weight, bias in layers[:-1]:
        x = jax.nn.silu(x @ weight + bias)
    x = x @ layers[-1][0] + layers[-1][1]
    return jax.nn.log_softmax(jnp.where(masks, x[..., :-1], -1e8)), x[..., -1]


def play(layers: Layers, state: State, key: Array) -> tuple[State, tuple[Array, ...]]:
    """One game's rollout, with its advantages and returns."""

    def step(state: State, key: Array) -> tuple[State, Any]:
        choice, dice = jax.random.split(key)
        seen = state.observation, state.legal_action_mask
        log_probs, value = forward(layers, *seen)
        action = jax.random.categorical(choice, log_probs)
        state = env.step_and_reset(state, action, dice)
        outcome = value, state.rewards[0] * REWARD_SCALE, state.terminated
        return state, ((*seen, action, log_probs[action]), outcome)

    def look_back(later: Array, outcome: tuple[Array, ...]) -> tuple[Array, Array]:
        value, reward, ended = outcome
        target = reward + ~ended * later
        return value + GAE_LAMBDA * (target - value), target

    state, (moves, outcomes) = jax.lax.scan(step, state, jax.random.split(key, STEPS))
    last_value = forward(layers, state.observation, state.legal_action_mask)[1]
    returns = jax.lax.scan(look_back, last_value, outcomes, reverse=True)[1]
    return state, (*moves, returns - outcomes[0], returns)


def loss(layers: Layers, batch: tuple[Array, ...], ent_coef: Array) -> Array:
    observations, masks, actions, old_log_probs, advantages, returns = batch
    log_probs, values = forward(layers, observations, masks)
    ratio = jnp.exp(log_probs[jnp.arange(len(actions)), actions] - old_log_probs)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gain = jnp.minimum(ratio * advantages, ratio.clip(1 - CLIP, 1 + CLIP) * advantages)
    entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
    return (4 * (values - returns) ** 2 - gain - ent_coef * entropy).mean()


@jax.jit
def best_moves(layers: Layers, observations: Array, masks: Array) -> Array:
    return forward(layers, observations, masks)[0].argmax(-1)


def main(total_steps: int = 4_000_000) -> None:
    rollouts = total_steps // (GAMES * STEPS * POINTS)  # between two points of the charts
    rate = optax.linear_schedule(8e-3, 0, POINTS * rollouts * MINIBATCHES)
    optimizer = optax.chain(optax.clip_by_global_norm(1), optax.adam(rate, b2=0.99))

    @jax.jit
    def learn(layers: Layers, moments: Any, state: State, key: Array, ent_coef: Array) -> Any:
        def update(learner: Any, batch: tuple[Array, ...]) -> tuple[Any, None]:
            changes, moments = optimizer.update(
                jax.grad(loss)(learner[0], batch, ent_coef), learner[1]
            )
            return (optax.apply_updates(learner[0], changes), moments), None

        state, rollout = jax.vmap(play, (None, 0, 0))(layers, state, jax.random.split(key, GAMES))
        batches = tuple(x.reshape(MINIBATCHES, -1, *x.shape[2:]) for x in rollout)
        return *jax.lax.scan(update, (layers, moments), batches)[0], state

    weights_key, games_key, key = jax.random.split(jax.random.key(0), 3)
    layers, state = new_network(weights_key), jax.vmap(env.init)(jax.random.split(games_key, GAMES))
    moments, total = optimizer.init(layers), POINTS * rollouts
    folder = f"runs/jax-ppo-{time.strftime('%Y%m%d-%H%M%S')}"
    charts = Charts(folder, env.rules, total_steps=total * GAMES * STEPS)
    for done in range(1, total + 1):
        dice, ent_coef = jax.random.fold_in(key, done), 0.2 * (1 - done / total)
        layers, moments, state = learn(layers, moments, state, dice, ent_coef)
        if done % rollouts == 0:
            figures = charts.record(functools.partial(best_moves, layers), done * GAMES * STEPS)
            print(f"{done * GAMES * STEPS:,} steps: regret {figures['regret']:.2f}")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    main()
