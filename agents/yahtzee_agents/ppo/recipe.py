"""A training recipe: every setting of a run, in one typed object."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, model_validator

from yahtzee_agents.documents import parse_yaml, read_yaml, user_path
from yahtzee_agents.schema import AnyCase, Real, RulesField, Schema, Whole, validate
from yahtzee_env.errors import InputError, quoted, suggestion
from yahtzee_env.rules import N_BOXES, Rules

MAX_ROLLOUT = 2**21
MAX_BATCH_UNITS = 2**28  # hidden units times rows: 1 GiB for each copy that a pass keeps

Widths = Annotated[
    list[Annotated[Whole, Field(ge=1, le=2048)]],
    Field(min_length=1, max_length=8),
    BeforeValidator(lambda widths: widths.split(",") if isinstance(widths, str) else widths),
]
Fraction = Annotated[Real, Field(ge=0, le=1)]
Positive = Annotated[Real, Field(gt=0)]
NotNegative = Annotated[Real, Field(ge=0)]
Decay = Annotated[Literal["linear", "constant"], AnyCase]


class Recipe(Schema):
    """The defaults are the `default` recipe's. docs/training.md explains each key."""

    game: Annotated[Literal["solitaire", "versus"], AnyCase] = "solitaire"
    rules: RulesField = Rules()
    total_timesteps: Annotated[Whole, Field(ge=1, le=10**12)] = 12_000_000
    seed: Annotated[Whole, Field(ge=0, lt=2**32)] = 0
    start_from: str | None = None
    last_turns: Annotated[Whole, Field(ge=1, le=N_BOXES)] = 4

    net_arch: Widths = [192, 192, 192]  # noqa: RUF012 - pydantic copies defaults
    merge_duplicate_keeps: bool = True

    n_envs: Annotated[Whole, Field(ge=1, le=2**17)] = 1024
    n_steps: Annotated[Whole, Field(ge=1, le=2**17)] = 8
    batch_size: Annotated[Whole, Field(ge=2, le=2**18)] = 2048
    n_epochs: Annotated[Whole, Field(ge=1, le=100)] = 1
    gamma: Fraction = 1.0
    gae_lambda: Fraction = 0.1
    clip_range: Positive = 0.2
    vf_coef: NotNegative = 12.0
    ent_coef: NotNegative = 0.2
    ent_decay: Decay = "linear"

    optimizer: Annotated[Literal["muon", "adam"], AnyCase] = "muon"
    learning_rate: Positive = 1e-2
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
    path = user_path(name)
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
        is_path = key == "start_from" and text != "null"
        values[key] = text if is_path else parse_yaml(text, f"--set {key[:40]}", False).content
    return values


def load_recipe(config: str | Path = "default", overrides: dict[str, Any] | None = None) -> Recipe:
    document = read_yaml(find_config(config))
    if overrides and isinstance(document.content, dict):
        document.content |= overrides
        document.origins |= {(key,): "--set" for key in overrides}
    return validate(Recipe, document)
