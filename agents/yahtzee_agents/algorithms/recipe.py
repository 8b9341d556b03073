"""Recipes: the settings that every run has, and each learner's own. This needs no torch."""

import math
import pkgutil
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    model_validator,
)

from yahtzee_agents.players.architecture import (
    CurveCount,
    LastTurns,
    SearchTurns,
    Widths,
    check_bonus_chances,
)
from yahtzee_agents.support.schema import (
    AlgorithmName,
    AnyCase,
    Real,
    RulesField,
    Schema,
    Target,
    Whole,
    validate,
)
from yahtzee_agents.support.users_code import is_code
from yahtzee_env import Rules
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.targets import top_score
from yahtzee_env.support.documents import Document
from yahtzee_env.support.errors import quoted, suggestion

MAX_ROLLOUT = 2**21
MAX_CAPTURED = 1024  # each step or update adds some 200 kernels to a CUDA graph
MAX_BATCH_UNITS = 2**28  # hidden units times rows: 1 GiB for each copy that a pass keeps
MAX_BUFFER = 2**22  # 272 MiB of a checkpoint, which also has to hold the largest network four times
MAX_PLANS = 2**15  # in one update of `td`
# The keys that say where and how to work, and not what to learn. They may change in mid-run.
PLACEMENT_KEYS = {
    "device",
    "backend",
    "compile",
    "threads",
    "precision",
    "checkpoint_seconds",
    "keep_checkpoints",
}
Name = Annotated[str, AnyCase]
Fraction = Annotated[Real, Field(ge=0, le=1)]
Share = Annotated[Real, Field(gt=0, le=1)]
Positive = Annotated[Real, Field(gt=0)]
NotNegative = Annotated[Real, Field(ge=0)]
Decay = Annotated[Literal["linear", "constant"], AnyCase]
Steps = Annotated[Whole, Field(ge=1, le=10**12)]
Count = Annotated[Whole, Field(ge=1, le=2**17)]
BatchSize = Annotated[Whole, Field(ge=2, le=2**18)]
_THREAD_COUNT: TypeAdapter[int] = TypeAdapter(Annotated[Whole, Field(ge=1, le=256)])
DEFAULT = "ppo"
_SUBCLASS = "For other changes, subclass PPO and name the class as 'algorithm'."
# The keys of SB3 and its Zoo that a recipe lacks, and what to write in their place.
_ZOO_KEYS = {
    "n_timesteps": "Did you mean 'total_timesteps'?",
    "policy_kwargs": f"Give the widths of the layers as 'net_arch'. {_SUBCLASS}",
    "env_kwargs": "Choose the game with 'game' and 'rules'.",
    **dict.fromkeys(
        ("policy", "normalize", "normalize_advantage", "frame_stack", "use_sde", "sde_sample_freq"),
        f"Remove it: a recipe sets only the network's 'net_arch'. {_SUBCLASS}",
    ),
    **dict.fromkeys(
        ("env_wrapper", "vec_env_wrapper", "monitor_kwargs", "callback"),
        "Remove it. For wrappers and callbacks, use make_vec_env with SB3 itself.",
    ),
    **dict.fromkeys(("clip_range_vf", "target_kl"), "Remove it: this trainer's PPO is plain."),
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


def _threads(value: Any) -> int | str:
    """A union would report a fault once for each of its types."""
    if str(value).strip().lower() == "auto":
        return "auto"
    try:
        return _THREAD_COUNT.validate_python(value)
    except ValueError:
        raise ValueError(f"should be auto or from 1 to 256, not {quoted(value)}.") from None


Threads = Annotated[int | Literal["auto"], BeforeValidator(_threads)]


class Recipe(Schema):
    """docs/training.md explains each key. A learner's defaults are those of its shipped recipe."""

    learner: ClassVar[str]  # the `Learner`, as module:name
    has_torch_backend: ClassVar[bool] = False
    key_hints: ClassVar[dict[str, str]] = {}  # for SB3's keys that this learner lacks
    model_based: ClassVar[bool] = False  # whether it plans with the rules of the dice
    plays_versus: ClassVar[bool] = False
    plays_for_target: ClassVar[bool] = False
    divergence_hint: ClassVar[str] = "learning_rate or weight_decay"  # the keys to lower

    algorithm: AlgorithmName
    game: Annotated[Literal["solitaire", "versus"], AnyCase] = "solitaire"
    rules: RulesField = Rules()
    target: Target | None = None
    total_timesteps: Steps = 12_000_000
    seed: Annotated[Whole, Field(ge=0, lt=2**32)] = 0
    start_from: str | None = None

    net_arch: Widths = [192, 192, 192]  # noqa: RUF012 - pydantic copies defaults
    n_envs: Count = 1024
    n_steps: Count = 8

    optimizer: Annotated[Literal["muon", "adam"], AnyCase] = "muon"
    learning_rate: Unscheduled = 1e-2
    learning_rate_decay: Decay = "linear"
    warmup: Fraction = 0.02
    weight_decay: NotNegative = 0.01

    validations: Annotated[Whole, Field(ge=1, le=200)] = 20
    validation_games: Annotated[Whole, Field(ge=2, le=10**7)] = 2000
    chart_points: Annotated[Whole, Field(ge=0, le=200)] = 40
    checkpoint_seconds: NotNegative = 30.0
    keep_checkpoints: Annotated[Whole, Field(ge=0, le=50)] = 0
    device: Name = "cpu"
    backend: Annotated[Literal["auto", "numba", "torch"], AnyCase] = "auto"
    threads: Threads = 1

    @property
    def code(self) -> str | None:
        """The user's subclass of PPO, as module:name, if the recipe names one."""
        return self.algorithm if is_code(self.algorithm) else None

    def learner_class(self) -> Any:
        """The `Learner` that follows this recipe. It loads torch, which a recipe does not need."""
        return pkgutil.resolve_name(self.learner)

    @property
    def rollout_size(self) -> int:
        """The steps in one call of the learner's `learn`."""
        return self.n_envs * self.n_steps

    @property
    def rollouts(self) -> int:
        """As many whole rollouts as the budget holds, and at least one."""
        return max(self.total_timesteps // self.rollout_size, 1)

    @property
    def steps(self) -> int:
        return self.rollouts * self.rollout_size

    @property
    def largest_batch(self) -> int:
        """The most rows that the network is given at once."""
        return self.n_envs

    @property
    def updates(self) -> int:
        """The optimiser's steps for one rollout, on the torch backend."""
        return 1

    def share_left(self, decay: str, rollout: int) -> float:
        """What is left of a setting that decays, after so many rollouts."""
        return 1 - rollout / self.rollouts if decay == "linear" else 1.0

    def learning_rate_at(self, rollout: int) -> float:
        warmed = (rollout + 1) / max(self.warmup * self.rollouts, 1)
        return self.learning_rate * min(self.share_left(self.learning_rate_decay, rollout), warmed)

    def remarks(self) -> Iterator[str]:
        """A sentence for each setting that a run cannot follow. Saved recipes may have these."""
        if self.total_timesteps < self.rollout_size:
            yield f"total_timesteps is raised to {self.one_rollout()}."
        if self.validations > self.rollouts:
            yield f"validations is cut to {self.rollouts}, one after each rollout."

    def not_on_torch(self) -> str | None:
        """A sentence that names what keeps this recipe from the torch backend, if anything does."""
        if not self.has_torch_backend:
            return f"The torch backend does not cover algorithm: {self.algorithm}."
        if self.game == "versus":
            return "The torch backend does not cover game: versus."
        if self.target is not None:
            return "The torch backend does not cover a target."
        if self.n_steps + self.updates > MAX_CAPTURED:
            return (
                f"The torch backend covers {MAX_CAPTURED:,} steps and updates in a rollout, and "
                f"this has {self.n_steps:,} (n_steps) and {self.updates:,}."
            )
        return None

    def one_rollout(self) -> str:
        return f"one rollout: a rollout, n_envs × n_steps, has {self.rollout_size:,} steps"

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not 2 <= self.n_envs * self.n_steps <= MAX_ROLLOUT:
            raise ValueError(f"n_envs × n_steps must be from 2 to {MAX_ROLLOUT:,}.")
        if self.largest_batch * sum(self.net_arch) > MAX_BATCH_UNITS:
            raise ValueError(
                f"The units of net_arch × the {self.largest_batch:,} rows of a batch must be at "
                f"most {MAX_BATCH_UNITS:,}. Lower net_arch, or n_envs or any batch_size."
            )
        if self.game == "versus" and not self.plays_versus:
            raise ValueError(f"game: versus is not open to {self.algorithm}, which plays alone.")
        if self.game == "versus" and self.start_from is None:
            raise ValueError("game: versus needs start_from, the solitaire player to build on.")
        if self.target is not None:
            self._check_target(self.target)
        if self.backend == "torch" and (uncovered := self.not_on_torch()):
            raise ValueError(f"{uncovered} Set backend to numba or auto.")
        return self

    def _check_target(self, target: int) -> None:
        if not self.plays_for_target:
            raise ValueError(f"target is not open to {self.algorithm}, which plays for points.")
        if self.game == "versus":
            raise ValueError("A target is played for alone. Give target or game: versus, not both.")
        if target > (top := top_score(self.rules)):
            raise ValueError(f"No game of these rules scores more than {top:,}. Lower target.")

    def to_yaml(self) -> str:
        settings = self.model_dump(mode="json")
        return yaml.safe_dump(
            settings, sort_keys=False, default_flow_style=None, allow_unicode=True
        )


class PolicyGradientRecipe(Recipe):
    """The keys that PPO and A2C share."""

    learner: ClassVar = f"{__package__}.ppo_learner:PPOLearner"
    has_torch_backend: ClassVar = True
    plays_for_target: ClassVar = True
    divergence_hint: ClassVar[str] = "learning_rate, weight_decay, vf_coef or ent_coef"

    merge_duplicate_keeps: bool = True
    share_keep_weights: bool = False
    gamma: Fraction = 1.0
    gae_lambda: Fraction = 0.1
    vf_coef: NotNegative = 12.0
    ent_coef: NotNegative = 0.2
    ent_decay: Decay = "linear"
    max_grad_norm: Positive = 1.0
    compile: bool = False
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = "auto"
    threads: Threads = "auto"

    def ent_coef_at(self, rollout: int) -> float:
        return self.ent_coef * self.share_left(self.ent_decay, rollout)


class PPORecipe(PolicyGradientRecipe):
    plays_versus: ClassVar = True

    algorithm: AlgorithmName = "ppo"
    last_turns: LastTurns = 4
    batch_size: BatchSize = 2048
    n_epochs: Annotated[Whole, Field(ge=1, le=100)] = 1
    clip_range: Unscheduled = 0.2

    @property
    def largest_batch(self) -> int:
        return max(self.n_envs, min(self.batch_size, self.rollout_size))

    @property
    def updates(self) -> int:
        return self.n_epochs * math.ceil(self.rollout_size / self.batch_size)

    def remarks(self) -> Iterator[str]:
        if self.game == "solitaire" and self.last_turns != PPORecipe().last_turns:
            yield "last_turns has no effect without game: versus."
        if self.batch_size > self.rollout_size:
            yield f"batch_size is cut to {self.one_rollout()}."
        yield from super().remarks()


class A2CRecipe(PolicyGradientRecipe):
    """A2C is PPO with one step on the whole rollout. The policy has not moved since it played, so
    every probability ratio is 1, nothing is clipped, and the two gradients are the same."""

    n_epochs: ClassVar = 1
    clip_range: ClassVar = 0.2

    algorithm: AlgorithmName = "a2c"
    total_timesteps: Steps = 7_000_000
    net_arch: Widths = [128, 128, 128]  # noqa: RUF012 - pydantic copies defaults
    n_envs: Count = 256
    n_steps: Count = 8

    @property
    def batch_size(self) -> int:
        return self.rollout_size

    @property
    def largest_batch(self) -> int:
        return self.rollout_size


class DQNRecipe(Recipe):
    learner: ClassVar = f"{__package__}.dqn:DQNLearner"
    key_hints: ClassVar = {
        "train_freq": "Write 'n_steps': the steps of each game between two updates.",
        **dict.fromkeys(
            ("optimize_memory_usage", "replay_buffer_class", "replay_buffer_kwargs"),
            "Remove it: the replay buffer is fixed, but for 'buffer_size'.",
        ),
    }

    algorithm: AlgorithmName = "dqn"
    total_timesteps: Steps = 7_000_000
    net_arch: Widths = [128, 128, 128]  # noqa: RUF012 - pydantic copies defaults
    n_envs: Count = 512
    n_steps: Count = 4
    learning_rate: Unscheduled = 8e-3
    weight_decay: NotNegative = 0.05

    merge_duplicate_keeps: bool = True
    buffer_size: Annotated[Whole, Field(ge=2, le=MAX_BUFFER)] = 500_000
    learning_starts: Annotated[Whole, Field(ge=0, le=10**12)] = 0
    batch_size: BatchSize = 1024
    gradient_steps: Annotated[Whole, Field(ge=1, le=2**12)] = 2
    gamma: Fraction = 1.0
    double_q: bool = False
    target_update_interval: Steps = 2048
    tau: Share = 0.2
    exploration_initial_eps: Fraction = 0.15
    exploration_final_eps: Fraction = 0.0
    exploration_fraction: Share = 1.0
    max_grad_norm: Positive = 10.0

    @property
    def largest_batch(self) -> int:
        return max(self.n_envs, self.batch_size)

    @property
    def target_interval(self) -> int:
        """The steps between target updates. As in SB3, one follows a step of all the games."""
        return max(self.target_update_interval // self.n_envs, 1) * self.n_envs

    def exploration_rate_at(self, rollout: int) -> float:
        gone = min(rollout / self.rollouts / self.exploration_fraction, 1)
        return (1 - gone) * self.exploration_initial_eps + gone * self.exploration_final_eps

    def remarks(self) -> Iterator[str]:
        if self.target_update_interval != self.target_interval:
            verb = "raised" if self.target_update_interval < self.n_envs else "cut"
            yield (
                f"target_update_interval is {verb} to {self.target_interval:,}, a multiple of "
                f"n_envs: the {self.n_envs:,} games all step at once."
            )
        yield from super().remarks()

    @model_validator(mode="after")
    def _check_replay(self) -> Self:
        if self.buffer_size < 2 * self.n_envs:
            raise ValueError(
                f"buffer_size must hold two steps of each of n_envs games: {2 * self.n_envs:,}."
            )
        if self.learning_starts >= self.steps:
            raise ValueError(
                f"learning_starts must be below the run's {self.steps:,} steps, or it never learns."
            )
        return self


class TDRecipe(Recipe):
    """An update learns from one turn in each of `n_envs` games, and a rollout has `n_steps`
    updates.

    A turn counts as one step for each roll that it allows, the most that it could take in an env.
    """

    learner: ClassVar = f"{__package__}.td:TDLearner"
    model_based: ClassVar = True
    plays_versus: ClassVar = True

    algorithm: AlgorithmName = "td"
    total_timesteps: Steps = 3_000_000
    net_arch: Widths = [96, 96, 96]  # noqa: RUF012 - pydantic copies defaults
    n_envs: Count = 128
    n_steps: Count = 16
    learning_rate: Unscheduled = 2e-2
    weight_decay: NotNegative = 0.0
    random_endings: Fraction = 0.25
    bonus_chances: bool = False
    curves: CurveCount = 12
    leads: Annotated[Whole, Field(ge=1, le=64)] = 6
    search_turns: SearchTurns = 0

    @property
    def rollout_size(self) -> int:
        return self.n_envs * self.n_steps * self.rules.rolls

    @property
    def largest_batch(self) -> int:
        book = rulebook_of(self.rules)
        return self.n_envs * (book.n_boxes + len(book.upper) * self.rules.dice)

    def remarks(self) -> Iterator[str]:
        for key in ("curves", "leads", "search_turns"):
            if self.game == "solitaire" and getattr(self, key) != getattr(TDRecipe(), key):
                yield f"{key} has no effect without game: versus."
        if self.bonus_chances and self.start_from is not None:
            yield "bonus_chances has no effect with start_from, whose network keeps its inputs."
        yield from super().remarks()

    def one_rollout(self) -> str:
        return f"one rollout: a rollout, n_envs × n_steps turns, has {self.rollout_size:,} steps"

    @model_validator(mode="after")
    def _check_plans(self) -> Self:
        if self.n_envs * (self.leads if self.game == "versus" else 1) > MAX_PLANS:
            raise ValueError(f"n_envs, times leads in versus, must be at most {MAX_PLANS:,}.")
        if self.bonus_chances:
            check_bonus_chances(self.rules)
        return self


ALGORITHMS: dict[str, type[Recipe]] = {
    "ppo": PPORecipe,
    "a2c": A2CRecipe,
    "dqn": DQNRecipe,
    "td": TDRecipe,
}


def family_of(algorithm: object) -> str:
    """The name of the learner whose keys a recipe has. A user's class has PPO's."""
    name = str(algorithm).strip().lower()
    return "ppo" if is_code(name) else name


def _registered(name: str) -> str:
    if family_of(name) not in ALGORITHMS:
        raise ValueError(
            f"there is no learner {quoted(name)}. {suggestion(name, ALGORITHMS)} "
            "Your own subclass of PPO is given as module:Class."
        )
    return family_of(name)


class _Chosen(Schema):
    model_config = ConfigDict(extra="ignore")
    algorithm: Annotated[AlgorithmName, AfterValidator(_registered)] = DEFAULT


def foreign_keys(algorithm: str) -> dict[str, list[str]]:
    """The recipe keys that this learner lacks, each with the learners that have it."""
    owners: dict[str, list[str]] = {}
    for name, recipe in ALGORITHMS.items():
        for key in recipe.model_fields.keys() - ALGORITHMS[algorithm].model_fields.keys():
            owners.setdefault(key, []).append(name)
    return owners


def check_recipe(document: Document) -> Recipe:
    """The document, as a recipe of the learner that it names."""
    chosen = validate(_Chosen, document).algorithm
    hints = {
        key: f"Remove it: it applies to {' and '.join(names)}, and the algorithm is {chosen}."
        for key, names in foreign_keys(chosen).items()
    }
    return validate(ALGORITHMS[chosen], document, _ZOO_KEYS | hints | ALGORITHMS[chosen].key_hints)
