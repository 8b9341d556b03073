"""A training recipe: every setting of a run, in one typed object."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import yaml
from pydantic import BeforeValidator, Field, model_validator

from yahtzee_agents.players.networks.weights import Widths
from yahtzee_agents.schema import AnyCase, Real, RulesField, Schema, Whole, validate
from yahtzee_env.game import presets
from yahtzee_env.game.rules import Rules, has_default_card, preset, resolve_rules
from yahtzee_env.game.settings import MAX_BOXES
from yahtzee_env.support.documents import Document, parse_yaml, read_yaml, user_path
from yahtzee_env.support.errors import InputError, quoted, suggestion

MAX_ROLLOUT = 2**21
MAX_BATCH_UNITS = 2**28  # hidden units times rows: 1 GiB for each copy that a pass keeps

Fraction = Annotated[Real, Field(ge=0, le=1)]
Positive = Annotated[Real, Field(gt=0)]
NotNegative = Annotated[Real, Field(ge=0)]
Decay = Annotated[Literal["linear", "constant"], AnyCase]

# The keys of SB3 and its Zoo that a recipe lacks, and what to write in their place.
_ZOO_KEYS = {
    "n_timesteps": "Did you mean 'total_timesteps'?",
    "policy_kwargs": "Give the widths of the layers as 'net_arch'; the rest is fixed.",
    "env_kwargs": "Choose the game with 'game' and 'rules'.",
    **dict.fromkeys(
        ("policy", "normalize", "normalize_advantage", "frame_stack", "use_sde", "sde_sample_freq"),
        "Remove it: the network and its inputs are fixed, but for 'net_arch'.",
    ),
    **dict.fromkeys(
        ("env_wrapper", "vec_env_wrapper", "monitor_kwargs", "callback"),
        "Remove it: a recipe runs no code. For that, use make_vec_env with SB3 itself.",
    ),
    **dict.fromkeys(("clip_range_vf", "target_kl"), "Remove it: this trainer is plain PPO."),
    **dict.fromkeys(("tensorboard_log", "verbose"), "Remove it: every run logs in its own folder."),
}


def _no_zoo_schedule(value: Any) -> Any:
    if isinstance(value, str) and value.startswith("lin_"):
        raise ValueError(
            f"should be a number, such as {quoted(value[4:])}. "
            "The only schedules are 'learning_rate_decay' and 'ent_decay'."
        )
    return value


Unscheduled = Annotated[Positive, BeforeValidator(_no_zoo_schedule)]


class Recipe(Schema):
    """The defaults are the `default` recipe's. docs/training.md explains each key."""

    foreign_keys: ClassVar[Mapping[str, str]] = _ZOO_KEYS

    game: Annotated[Literal["solitaire", "versus"], AnyCase] = "solitaire"
    rules: RulesField = Rules()
    total_timesteps: Annotated[Whole, Field(ge=1, le=10**12)] = 12_000_000
    seed: Annotated[Whole, Field(ge=0, lt=2**32)] = 0
    start_from: str | None = None
    last_turns: Annotated[Whole, Field(ge=1, le=MAX_BOXES)] = 4

    net_arch: Widths = [192, 192, 192]  # noqa: RUF012 - pydantic copies defaults
    merge_duplicate_keeps: bool = True

    n_envs: Annotated[Whole, Field(ge=1, le=2**17)] = 1024
    n_steps: Annotated[Whole, Field(ge=1, le=2**17)] = 8
    batch_size: Annotated[Whole, Field(ge=2, le=2**18)] = 2048
    n_epochs: Annotated[Whole, Field(ge=1, le=100)] = 1
    gamma: Fraction = 1.0
    gae_lambda: Fraction = 0.1
    clip_range: Unscheduled = 0.2
    vf_coef: NotNegative = 12.0
    ent_coef: NotNegative = 0.2
    ent_decay: Decay = "linear"

    optimizer: Annotated[Literal["muon", "adam"], AnyCase] = "muon"
    learning_rate: Unscheduled = 1e-2
    learning_rate_decay: Decay = "linear"
    warmup: Fraction = 0.02
    weight_decay: NotNegative = 0.01
    max_grad_norm: Positive = 1.0

    validations: Annotated[Whole, Field(ge=1, le=200)] = 20
    validation_games: Annotated[Whole, Field(ge=2, le=10**7)] = 2000
    checkpoint_seconds: NotNegative = 30.0
    device: Annotated[str, AnyCase] = "cpu"
    threads: Annotated[Whole, Field(ge=1, le=256)] = 1

    @property
    def rollout_size(self) -> int:
        return self.n_envs * self.n_steps

    @property
    def rollouts(self) -> int:
        """As many whole rollouts as the budget holds, and at least one."""
        return max(self.total_timesteps // self.rollout_size, 1)

    @property
    def steps(self) -> int:
        return self.rollouts * self.rollout_size

    def remarks(self) -> Iterator[str]:
        """A sentence for each setting that a run cannot follow. Saved recipes may have these."""
        rollout = f"a rollout, n_envs × n_steps, has {self.rollout_size:,} steps"
        if self.game == "solitaire" and self.last_turns != Recipe().last_turns:
            yield "last_turns has no effect without game: versus."
        if self.batch_size > self.rollout_size:
            yield f"batch_size is cut to one rollout: {rollout}."
        if self.total_timesteps < self.rollout_size:
            yield f"total_timesteps is raised to one rollout: {rollout}."
        if self.validations > self.rollouts:
            yield f"validations is cut to {self.rollouts}, one after each rollout."

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not 2 <= self.rollout_size <= MAX_ROLLOUT:
            raise ValueError(f"n_envs × n_steps must be from 2 to {MAX_ROLLOUT:,}.")
        rows = max(self.n_envs, min(self.batch_size, self.rollout_size))
        if rows * sum(self.net_arch) > MAX_BATCH_UNITS:
            raise ValueError(
                f"The units of net_arch × batch_size or n_envs must be at most {MAX_BATCH_UNITS:,}."
            )
        if self.game == "versus" and self.start_from is None:
            raise ValueError("game: versus needs start_from, the solitaire player to build on.")
        return self

    def to_yaml(self) -> str:
        settings = self.model_dump(mode="json")
        return yaml.safe_dump(
            settings, sort_keys=False, default_flow_style=None, allow_unicode=True
        )


def shipped_folder() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "configs"
    return in_wheel if in_wheel.is_dir() else package.parents[1] / "configs"


def find_config(name: str | Path, kind: str = "recipe", beside: Path | None = None) -> Path:
    """A file's path, or the name of a recipe or sweep that ships with the package."""
    folder = shipped_folder() / ("sweeps" if kind == "sweep" else "")
    shipped = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    path = user_path(name, "config")
    for candidate in ((beside or Path()) / path, path, shipped.get(str(name).strip().lower())):
        if candidate is not None and candidate.is_file():
            return candidate
    raise InputError(
        f"{quoted(str(name))} is neither a file nor a shipped {kind}. {suggestion(name, shipped)}"
    )


def parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    """The values of `--set key=value`, each read as YAML."""
    values: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not (key and equals and text):
            raise InputError(f"--set takes key=value, such as seed=1, not {quoted(setting)}.")
        if key in values:
            raise InputError(f"--set gives {quoted(key)} twice. Keep one.")
        # A path is not YAML: it may hold # or : and may look like a number.
        is_path = key == "start_from" or (key == "rules" and text[0] not in "{'\"")
        is_path = is_path and text != "null"
        values[key] = text if is_path else parse_yaml(text, f"--set {key[:40]}", False).content
    return values


def _plain(value: Any) -> Any:
    """A value from a program, as a file would give it."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):  # in full, so that Path("ppo") stays a folder
        return str(user_path(Path(value)).absolute())
    if isinstance(value, list | tuple):
        return [item.item() if isinstance(item, np.generic) else item for item in value]
    return value


def rules_beside(settings: Any, file: Path) -> Any:
    """The settings, with a rules file looked for beside the `file` that names it."""
    named = settings.get("rules") if isinstance(settings, dict) else None
    if isinstance(named, str) and named.strip().lower() not in presets.NAMES:
        beside = file.parent / user_path(named)
        if os.path.isfile(beside):  # noqa: PTH113 - Path raises if the name is too long
            return settings | {"rules": beside}
    return settings


def changed(settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Where the settings are for another preset's card, new rules are changes to that preset."""
    own = str(settings.get("rules")).strip().lower()
    if "rules" in changes and own in presets.NAMES and not has_default_card(preset(own)):
        with contextlib.suppress(InputError):  # `validate` says where the fault is
            return settings | changes | {"rules": resolve_rules(changes["rules"], own)}
    return settings | changes


def read_recipe(file: Path) -> Document:
    document = read_yaml(file)
    document.content = rules_beside(document.content, file)
    return document


def load_recipe(
    config: str | Path = "default",
    overrides: Mapping[str, Any] | None = None,
    origin: str = "--set",
) -> Recipe:
    """`origin` is what a message calls the place that `overrides` came from."""
    document = read_recipe(find_config(config))
    if overrides and isinstance(document.content, dict):
        plain = {key: _plain(value) for key, value in overrides.items()}
        document.content = changed(document.content, plain)
        document.origins |= {(key,): origin for key in overrides}
    return validate(Recipe, document)
