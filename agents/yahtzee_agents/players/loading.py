"""From an agent's spec to the agent. Nothing heavy is imported until an agent needs it."""

import functools
import importlib
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from yahtzee_agents.players.heuristics import BASELINES
from yahtzee_agents.players.protocol import Agent, Player
from yahtzee_agents.run_folder import trained_rules
from yahtzee_env.game import presets
from yahtzee_env.game.chance import MAX_SEED
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import InputError, check_type, quoted, suggestion, whole_number

BUILT_IN = (*BASELINES, "optimal", "ppo", "tactician", "ppo-versus")


class _Unstated(str):
    """A default that can be told from the same value given on purpose."""


UNSTATED = _Unstated(presets.DEFAULT)


def is_factory(spec: str) -> bool:
    return re.fullmatch(r"[\w.-]+:[\w.]+", spec) is not None


def as_specs(name: str, specs: object) -> list[str | Path]:
    """One spec or several, as a list."""
    several = isinstance(specs, Iterable) and not isinstance(specs, str | bytes)
    listed: list[Any] = list(specs) if several else [specs]  # type: ignore[call-overload]
    for spec in listed:
        check_type(f"Each of the {name}", spec, str | Path, "an agent's name or a path")
    return listed


def _trained_agent(spec: str | Path, rules: Rules) -> Agent:
    from yahtzee_agents.players.networks.acting import agent_of
    from yahtzee_agents.players.networks.shipped import load_trained

    weights, description = load_trained(spec, rules)
    made_for = description.rules if isinstance(spec, Path) else rules
    return agent_of(weights, description.architecture, made_for)


def _built_in_agent(name: str, rules: Rules, seed: int | None) -> Agent:
    if name in BASELINES:
        return BASELINES[name](rules, seed)
    if name == "optimal":
        from yahtzee_agents.players.optimal import OptimalAgent

        return OptimalAgent(rules)
    if name == "tactician":
        from yahtzee_agents.players.tactician.tactics import Tactician

        return Tactician(rules)
    return _trained_agent(name, rules)


def _users_agent(spec: str, rules: Rules) -> Agent:
    module, _, factory = spec.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        importlib.invalidate_caches()
        found = importlib.import_module(module.removesuffix(".py"))
        agent: Agent = functools.reduce(getattr, factory.split("."), found)(rules)  # type: ignore[operator]
    except Exception as error:
        raise InputError(
            f"The agent {quoted(spec)} could not be made: {type(error).__name__}: {error}"
        ) from error
    if not callable(getattr(agent, "act", None)):
        raise InputError(f"{quoted(spec)} returned {quoted(agent)}, which has no method act.")
    return agent


def load_agent(spec: str | Path, rules: RulesLike = UNSTATED, seed: int | None = None) -> Agent:
    """The agent that `spec` names: a built-in one, a run folder, or `module:factory`.

    `seed` fixes the moves of `random`. The other built-in agents leave nothing to chance. Unless
    `rules` are given, a run folder plays its own game.
    """
    check_type("spec", spec, str | Path, "an agent's name or a path")
    stated, rules = rules is not UNSTATED, resolve_rules(rules)
    seed = None if seed is None else whole_number("seed", seed, 0, 2 * MAX_SEED)
    if isinstance(spec, str) and spec.strip().lower() in BUILT_IN:
        return _built_in_agent(spec.strip().lower(), rules, seed)
    if str(spec).strip() and os.path.exists(user_path(spec)):  # noqa: PTH110 - Path raises if too long
        folder = user_path(spec)
        return _trained_agent(folder, rules if stated else trained_rules(folder) or rules)
    if is_factory(str(spec)):
        return _users_agent(str(spec), rules)
    raise InputError(
        f"There is no agent or run folder called {quoted(str(spec))}. {suggestion(spec, BUILT_IN)} "
        "Your own agent is given as module:factory."
    )


def load_players(specs: Sequence[str | Path], rules: RulesLike, seed: int = 0) -> list[Player]:
    """The agents under the names typed for them. Two `random` agents play differently."""
    return [
        Player(str(spec), load_agent(spec, rules, seed + list(specs[:i]).count(spec) * 2**64))
        for i, spec in enumerate(specs)
    ]
