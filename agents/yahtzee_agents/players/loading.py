"""Loading agents of any kind as players. Slow imports wait until an agent needs them."""

import contextlib
import os
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from yahtzee_agents.players.heuristics import BASELINES
from yahtzee_agents.players.protocol import (
    Agent,
    FunctionAgent,
    Player,
    check_illegal_action,
    check_rules,
)
from yahtzee_agents.players.sb3 import (
    ModelAgent,
    Preprocess,
    as_preprocess,
    model_agent,
    model_in,
    model_learned,
)
from yahtzee_agents.support.run_folder import (
    BASELINES_FOLDER,
    has_only_charts,
    is_run,
    kept_checkpoints,
    trained_rules,
)
from yahtzee_agents.support.users_code import import_named, is_code, trusting
from yahtzee_env import InputError, Rules, RulesLike, resolve_rules
from yahtzee_env.game.rng import MAX_SEED
from yahtzee_env.game.rules import has_default_card, title
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import quoted, suggestion, whole_number

BUILT_IN = (*BASELINES, "optimal", "ppo", "tactician", "ppo-versus", "td", "td-versus", "minimax")


class _Predicts(Protocol):
    """A model or a policy of Stable-Baselines3's."""

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


AgentLike = str | Path | Agent | Callable[..., Any] | _Predicts
Agents = AgentLike | Iterable[AgentLike] | Mapping[str, AgentLike]
NamedAgents = list[tuple[str, AgentLike]]
_KINDS = "a name, a path, an object with the method act, a function or an SB3 model"


def load_agent(
    spec: str | Path | _Predicts,
    rules: RulesLike | None = None,
    seed: int | None = None,
    preprocess: Any = None,
    trust_code: bool = False,
) -> Agent:
    """Load an agent by its name or path, or make one from an SB3 model.

    Args:
        spec: A built-in agent: `random`, `greedy`, `casual`, `expert`, `optimal`, `ppo`, `td`,
            `tactician`, `minimax`, `ppo-versus` or `td-versus`. Or a run folder, or a
            Stable-Baselines3 model or its zip. Or `module:factory`, which imports the module and
            calls the factory with the `Rules`.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default, a run
            folder, a model or a zip plays the game that it learned, and any other agent `classic`.
            A model whose observation space has no mark needs it.
        seed: Fixes the moves of `random`. The other built-in agents are deterministic.
        preprocess: What changed the observations that an SB3 model or zip learned on: its
            `VecNormalize` or `NormalizeObservation`, a function from a batch of the game's
            observations to the model's, or `"none"`. It replaces a model's own normalisers. It is
            needed unless the model shows what it learned on.
        trust_code: Whether to import the subclass of `PPO` that a run folder or a zip names.

    Returns:
        An `Agent`, whose `act(observations, masks)` gives an action for each row.

    Raises:
        InputError: If `spec` names no agent, its files are damaged, its factory fails, or it cannot
            play the game. Also if a model needs `rules` or `preprocess`, if `preprocess` is invalid
            or is given for another kind of agent, or if the agent names code and `trust_code` is
            false.
    """
    if not (isinstance(spec, str | Path) or model_in(spec)):
        raise InputError(
            f"spec must be an agent's name, a path or an SB3 model, not {quoted(spec)}."
        )
    seed = None if seed is None else whole_number("seed", seed, 0, 2 * MAX_SEED)
    preprocess = as_preprocess(preprocess)
    game = shared_rules([spec]) if rules is None else resolve_rules(rules)
    agent = _load(spec, game, seed, trust_code, preprocess)
    if rules is None:
        _check_guessed_rules(spec, agent, game)
    return agent


def load_players(
    named: NamedAgents,
    rules: RulesLike | None,
    seed: int = 0,
    illegal_action: str | None = None,
    trust_code: bool = False,
) -> tuple[list[Player], Rules]:
    """The players, checked against the rules, and those rules, which default to `shared_rules`."""
    check_illegal_action(illegal_action)  # before any slow loading
    game = shared_rules(given for _, given in named) if rules is None else resolve_rules(rules)
    players, specs = [], Counter[str | Path]()
    for name, given in named:
        if isinstance(given, str | Path):
            # A repeated spec gets another seed, so that two `random` agents play differently.
            agent = _load(given, game, seed + specs[given] * 2**64, trust_code)
            specs[given] += 1
        else:
            agent = _as_agent(name, given, game)
        if rules is None:
            _check_guessed_rules(given, agent, game)
        players.append(Player(name, agent, illegal_action))
        players[-1].is_built_in = is_built_in(given) and name == given
    check_rules(players, game)
    return players, game


def as_player(
    agent: AgentLike,
    rules: Rules,
    seed: int = 0,
    illegal_action: str | None = None,
    trust_code: bool = False,
) -> Player:
    """One agent of any kind as a player of `rules`."""
    [(name, agent)] = name_agents("agents", [agent])
    if isinstance(agent, str | Path):
        return Player(name, _load(agent, rules, seed, trust_code), illegal_action)
    return Player(name, _as_agent(name, agent, rules), illegal_action)


def _load(
    spec: str | Path | _Predicts,
    rules: Rules,
    seed: int | None,
    trust_code: bool,
    preprocess: Preprocess | None = None,
) -> Agent:
    if not isinstance(spec, str | Path):
        return model_agent(_own_name(spec), model_in(spec), rules, preprocess)
    path, text = user_path(spec), str(spec)
    if not is_built_in(spec) and is_zip(path):
        from yahtzee_agents.players.sb3_zips import load_zip

        with trusting(trust_code):
            return load_zip(path, rules, preprocess)
    if preprocess is not None:
        raise InputError(f"preprocess is for an SB3 model or zip, and {quoted(text)} is none.")
    if is_built_in(spec):
        _warn_of_namesake(text.strip())
        return _built_in_agent(text.strip().lower(), rules, seed)
    # Here Path's methods would raise for a name that is too long.
    if os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"{path} is not a run folder, nor the whole zip of an SB3 model.")
    if text.strip() and os.path.exists(path):  # noqa: PTH110
        with trusting(trust_code):
            return _trained_agent(path, rules)
    if is_code(text):
        return _users_agent(text, rules)
    saved = f"{spec}.zip"  # SB3's `save` and `load` add the suffix
    hint = f"Did you mean {saved}?" if is_zip(user_path(saved)) else suggestion(spec, BUILT_IN)
    raise InputError(
        f"There is no agent or run folder called {quoted(text)}. {hint} "
        "Your own agent is given as module:factory."
    )


def is_built_in(spec: object) -> bool:
    return isinstance(spec, str) and spec.strip().lower() in BUILT_IN


def is_zip(path: Path) -> bool:
    """SB3's `save` adds no `.zip` to a name that has a dot, so the content counts too."""
    is_file = os.path.isfile(path)  # noqa: PTH113 - Path raises if too long
    return is_file and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path))


def _built_in_agent(name: str, rules: Rules, seed: int | None) -> Agent:
    if name in BASELINES:
        return BASELINES[name](rules, seed)
    if name == "optimal":
        from yahtzee_agents.players.optimal import OptimalAgent

        return OptimalAgent(rules)
    if name in ("tactician", "minimax"):
        from yahtzee_agents.players.tactician import Minimax, Tactician

        return Tactician(rules) if name == "tactician" else Minimax(rules)
    return _trained_agent(name, rules)


def _trained_agent(spec: str | Path, rules: Rules) -> Agent:
    from yahtzee_agents.players.weights import load_trained

    network, description = load_trained(spec, rules)
    return description.agent(network)


def _warn_of_namesake(name: str) -> None:
    """A built-in agent's name always means that agent, whatever the working folder holds."""
    for path in (Path(name), Path(f"{name}.zip")):
        with contextlib.suppress(OSError):
            if is_run(path) or is_zip(path):
                warnings.warn(
                    f"{name} means the built-in agent. For your own {path} in the working folder, "
                    f"write ./{path}",
                    stacklevel=4,
                )


def _users_agent(spec: str, rules: Rules) -> Agent:
    try:
        agent = import_named(spec)(rules)
    except Exception as error:
        raise InputError(
            f"The agent {quoted(spec)} could not be made: {type(error).__name__}: {error}"
        ) from error
    if not _can_play(agent):
        raise InputError(
            f"{quoted(spec)} returned {quoted(agent)}, which has no method act, "
            "and is neither a function nor an SB3 model."
        )
    return _as_agent(spec, agent, rules)


def _has_act(given: object) -> bool:
    return callable(getattr(given, "act", None))


def _acts(given: object) -> bool:
    return _has_act(given) or callable(given)


def _can_play(given: object) -> bool:
    """Whether it is an agent, a function or a model. A class is not, though it is callable."""
    return (_acts(given) or model_in(given) is not None) and not isinstance(given, type)


def _as_agent(name: str, given: Any, rules: Rules) -> Agent:
    """An agent of ours that keeps state has `_copy_for`, so that each seat gets its own."""
    if hasattr(given, "_copy_for"):
        given = given._copy_for(rules)
    if _has_act(given):
        return given  # type: ignore[no-any-return]
    model = model_in(given)
    return FunctionAgent(given) if model is None else model_agent(name, model, rules)


def name_agents(what: str, agents: Agents) -> NamedAgents:
    """Pair each agent with a name: its key in a dict, its spec as typed, or its own name."""
    if isinstance(agents, Mapping):
        listed: list[Any] = list(agents.values())
    elif isinstance(agents, Iterable) and not isinstance(agents, str) and not _acts(agents):
        listed = list(agents)
    else:
        listed = [agents]
    for given in listed:
        if isinstance(given, type):
            raise InputError(f"{quoted(given.__name__)} is a class. Give an object of it.")
        if not (isinstance(given, str | Path) or _can_play(given)):
            raise InputError(f"Each of the {what} must be {_KINDS}, not {quoted(given)}.")
    if isinstance(agents, Mapping):
        return list(zip(map(str, agents), listed, strict=True))
    names, stems = [], [_own_name(given) for given in listed]
    for i, (stem, given) in enumerate(zip(stems, listed, strict=True)):
        number = 1 if isinstance(given, str | Path) else stems[: i + 1].count(stem)
        names.append(stem if number == 1 else f"{stem} {number}")
    return list(zip(names, listed, strict=True))


def _own_name(given: object) -> str:
    if isinstance(given, str | Path):
        return str(given)
    named = model_in(given) or given
    return str(getattr(named, "__name__", type(named).__name__))


def list_agents(agents: Agents | None) -> NamedAgents:
    """Name the agents to compare. A run's folder of kept checkpoints stands for all of them.

    The folders of charts that `runs/*` also matches are left out, unless nothing else is given.
    """
    listed: NamedAgents = []
    charts: list[Path] = []
    named = name_agents("agents", () if agents is None else agents)
    for name, agent in named:
        if not isinstance(agent, str | Path) or is_built_in(agent):
            listed.append((name, agent))
        elif kept := kept_checkpoints(folder := user_path(agent)):
            listed += [(str(Path(name, path.name)), path) for path in kept]
        elif has_only_charts(folder):
            charts.append(folder)
        else:
            listed.append((name, agent))
    for folder in charts:
        if listed and BASELINES_FOLDER not in folder.parts:
            warnings.warn(f"{folder} has charts but no weights, so it is left out.", stacklevel=3)
    return listed or named


def _made_for(given: AgentLike) -> Rules | None:
    """The rules that an agent was made for, if it says. A model must say."""
    if is_built_in(given):
        return None
    if isinstance(given, str | Path):
        if not is_zip(user_path(given)):
            return trained_rules(user_path(given))
        from yahtzee_agents.players.sb3_zips import zip_rules

        rules = zip_rules(user_path(given))
    elif not _has_act(given) and (model := model_in(given)) is not None:
        rules = model_learned(_own_name(given), model).rules
    else:
        rules = getattr(given, "rules", None)
        return rules if isinstance(rules, Rules) else None
    if rules is None:
        raise _rules_needed(_own_name(given))
    return rules


def shared_rules(agents: Iterable[AgentLike]) -> Rules:
    """The rules that the agents were all made for, or `classic`."""
    first, *others = sorted(set(filter(None, map(_made_for, agents))), key=str) or [Rules()]
    return Rules() if others and has_default_card(first) else first


def shared_target(players: Iterable[Player]) -> int | None:
    """The target that any of the players learned to reach."""
    learned = (getattr(one.agent, "learned_target", None) for one in players)
    targets: list[int] = sorted(set(filter(None, learned)))
    if len(targets) > 1:
        listed = " and ".join(map(str, targets))
        raise InputError(f"The agents learned to reach {listed}. Choose a target: --target N.")
    return targets[0] if targets else None


def _check_guessed_rules(given: AgentLike, agent: Agent, rules: Rules) -> None:
    """A factory is called with the rules, so they are chosen before its model can name its own."""
    if isinstance(agent, ModelAgent) and is_code(str(given)) and agent.learned.rules != rules:
        raise _rules_needed(str(given), agent.learned.rules)


def _rules_needed(name: str, own: Rules | None = None) -> InputError:
    cause = f"learned {title(own)}" if own else "does not say which game it learned"
    return InputError(f"{quoted(name)} {cause}, so give its rules: --rules, or rules= in Python.")
