"""A training run, from its recipe to its weights.

`train` makes the folder, and a `Trainer` then learns from one rollout at a time. In between, it
validates, charts and saves. `resume` starts the same trainer from a folder's checkpoint.
"""

import contextlib
import json
import math
import platform
import shutil
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from yahtzee_agents.algorithms.learner import Learner
from yahtzee_agents.algorithms.recipe import PLACEMENT_KEYS, Recipe
from yahtzee_agents.evaluation.duels import graded_turns
from yahtzee_agents.evaluation.validation import VALIDATION_SEED, Validation, measure
from yahtzee_agents.players.architecture import Weights
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.players.weights import Description, digest_of, load_network, save_weights
from yahtzee_agents.support.interrupts import stop_on_signals
from yahtzee_agents.support.isolation import (
    building,
    flushing_denormals,
    own_generators,
    torch_threads,
)
from yahtzee_agents.support.run_folder import (
    CHECKPOINT_FILE,
    KEPT_FOLDER,
    LOCK_FILE,
    RECIPE_FILE,
    RESULT_FILE,
    RUN_FILE,
    RUN_FORMAT_VERSION,
    SHARING_FILE,
    START_FOLDER,
    WEIGHTS_FILE,
    locked,
    new_run_folder,
    require_run,
    resume_command,
)
from yahtzee_agents.support.schema import check_format
from yahtzee_agents.support.users_code import digests_of, trusting
from yahtzee_agents.training import events
from yahtzee_agents.training.charts import Board
from yahtzee_agents.training.checkpoint import Checkpoint, Notes, save_checkpoint
from yahtzee_agents.training.devices import (
    IdleCores,
    check_device,
    lacks_its_gpu,
    placed,
    torch_errors,
)
from yahtzee_agents.training.progress import OnProgress, Progress, notebook_bar
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_env import InputError, resolve_rules
from yahtzee_env.game.rules import as_stored
from yahtzee_env.support.documents import read_json, user_path
from yahtzee_env.support.storage import PARTIAL_SUFFIX, write_atomically

SAVED = "Stopped and saved."  # what a KeyboardInterrupt says, if that is so
# What runs did that were stored before their recipes had these keys.
_BEFORE_THE_KEY = {"backend": "numba", "precision": "float32"}
_LIBRARIES = (
    "yahtzee-env",
    "gymnasium",
    "numba",
    "numpy",
    "sb3-contrib",
    "stable-baselines3",
    "torch",
)
_TRAINING_POINTS = 200  # on each chart of the learner's own metrics
_STEPS_PER_QUICK_GAME = 400
_GPU_SPEEDUP = 100  # of training, and not of grading, which stays on the CPU
_FEWEST_QUICK_GAMES = 32


def train(
    config: str | Path = "default",
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    on_progress: OnProgress | None = None,
    trust_code: bool = False,
) -> Path:
    """Train an agent in a new run folder.

    Args:
        config: A recipe file, or the name of an included recipe, such as `"quick"` or `"gpu"`.
        out: A new or empty folder. By default, a new one under `runs/`.
        settings: Recipe keys, in place of the recipe's own.
        on_progress: As in `resume`.
        trust_code: As in `load_agent`, for `start_from`. The recipe's own class is always trusted.

    Returns:
        The run's folder, which can be given wherever an agent is asked for.

    Raises:
        InputError: If the recipe is invalid, or `out` is not empty. Also all that `resume` raises.
    """
    recipe = load_recipe(config, settings, "settings")
    folder = create_run(recipe, out, Path(config).stem, trust_code=trust_code)
    try:
        _train_in(folder, recipe, on_progress, trust_code or recipe.algorithm)
    except BaseException as error:
        error.add_note(f"The run is in {folder}.")  # the caller may not know its name
        raise
    return folder


def resume(
    folder: str | Path,
    on_progress: OnProgress | None = None,
    trust_code: bool | str = False,
) -> Path:
    """Train a run to its end, from its last checkpoint.

    Args:
        folder: The run's folder.
        on_progress: Called with a `Progress` at the start and after each rollout. If it raises, the
            run is saved and stops: quietly for `StopIteration`, and otherwise with that exception.
        trust_code: As in `load_agent`. It may also be the one `module:Class` to trust.

    Returns:
        The folder.

    Raises:
        InputError: If the folder is not a run, is damaged or is in use, its recipe or its code
            was changed, its device cannot be used, or training diverges. The last good checkpoint
            stays. Also if it names code that is not trusted, or that code fails.
        KeyboardInterrupt: On Ctrl-C or SIGTERM, once the run is saved.
        MemoryError: If the run does not fit its device. A note names the settings to lower.
    """
    folder = user_path(folder, "folder")
    recipe, checkpoint = read_run(folder), folder / CHECKPOINT_FILE
    if (folder / WEIGHTS_FILE).exists() and not checkpoint.exists():
        raise InputError(
            f"{folder} has weights but no {CHECKPOINT_FILE}, so it cannot be resumed. "
            "Start a new run from them with --set start_from=FOLDER."
        )
    if lacks_its_gpu(recipe) and checkpoint.exists() and Checkpoint(checkpoint).notes.rollouts:
        warnings.warn(f"torch sees no GPU here, so {folder} goes on with the CPU.", stacklevel=2)
        recipe = recipe.model_copy(update={"device": "cpu"})
    check_device(recipe)
    if recipe.code:
        with trusting(trust_code):
            _check_same_code(folder, recipe.code)
    _train_in(folder, recipe, on_progress, trust_code)
    return folder


def create_run(
    recipe: Recipe,
    out: str | Path | None,
    name: str = "run",
    here: bool = True,
    trust_code: bool = False,
) -> Path:
    """Make the folder of a run that has yet to take its first step.

    One that is not to be trained `here` may name a device that this machine lacks.
    """
    if here:
        check_device(recipe)
    record = {
        "seed": recipe.seed,
        "command": [Path(sys.argv[0]).name, *sys.argv[1:]],
        "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
    }
    # A fault in `start_from` or in the user's class should leave no folder behind.
    with trusting(trust_code or recipe.algorithm), torch_errors(recipe):
        weights, description = _first_weights(recipe)
        if recipe.code:
            record["code"] = {"class": recipe.code, "sha256": digests_of(recipe.code)}
            description.new_network()
    folder = (
        _empty_folder(out) if out is not None else new_run_folder(name, recipe.rules, recipe.seed)
    )
    with locked(folder), contextlib.ExitStack() as undo:
        if (folder / RECIPE_FILE).exists():
            raise InputError(f"Another process has just begun a run in {folder}.")
        # A full disk must not leave half a run, which would resume without its record.
        undo.callback(shutil.rmtree, folder / START_FOLDER, ignore_errors=True)
        for file in (RUN_FILE, RECIPE_FILE):
            undo.callback((folder / file).unlink, missing_ok=True)
        write_atomically(folder / RECIPE_FILE, recipe.to_yaml())
        _write_json(folder / RUN_FILE, record)
        if weights:  # a copy, since the folder that `start_from` names may change or go
            (folder / START_FOLDER).mkdir()
            save_weights(folder / START_FOLDER, weights, description)
        undo.pop_all()
    for remark in recipe.remarks():
        warnings.warn(remark, stacklevel=2)
    return folder


def _train_in(
    folder: Path, recipe: Recipe, on_progress: OnProgress | None, trust_code: bool | str
) -> None:
    recipe = placed(recipe)
    with locked(folder), trusting(trust_code), torch_errors(recipe):
        for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        trainer = Trainer(folder, recipe, baselines=not (folder / SHARING_FILE).exists())
        with (
            stop_on_signals() as stop,
            notebook_bar(on_progress) as report,
            contextlib.suppress(StopIteration),
        ):
            trainer.run(report, stop)
        if trainer.rollouts == recipe.rollouts:
            result = {"steps": trainer.steps, "seconds": trainer.seconds}
            _write_json(folder / RESULT_FILE, result | {"validations": trainer.validations})
        elif stop.is_set():
            raise KeyboardInterrupt(SAVED)


class Trainer:
    """Trains the run in `folder` from its checkpoint, or from the start if it has none."""

    def __init__(self, folder: Path, recipe: Recipe, baselines: bool = True) -> None:
        self.folder, self.recipe = folder, recipe
        self.rollouts, self.seconds, self.cpu_seconds = 0, 0.0, 0.0
        self.validations: list[dict[str, float]] = []
        self._metrics: dict[str, float] = {}  # the learner's, from its last rollout
        self._scalars: dict[str, float] = {}  # those charted since the last call of `on_progress`
        # Rollouts still queued on the device, and the times when the first began.
        self._queued, self._clocks = 0, (0.0, 0.0)

        has_checkpoint = (folder / CHECKPOINT_FILE).exists()
        checkpoint = Checkpoint(folder / CHECKPOINT_FILE) if has_checkpoint else None
        weights, self._description = self._stored_weights(checkpoint) or _first_weights(recipe)
        self.learner = self._new_learner(weights)
        self._idle_cores = IdleCores(recipe, partial(self._trial, weights))
        if checkpoint:
            checkpoint.restore(self.learner)
            notes = checkpoint.notes
            self.rollouts, self.seconds = notes.rollouts, notes.seconds
            self.cpu_seconds = notes.seconds if notes.cpu_seconds is None else notes.cpu_seconds
            self.validations = notes.validations
        self.learner.restore(self.steps)

        self.board = _board(folder, recipe)
        if baselines:
            self.board.draw_baselines(recipe.steps)
        self._start_charts(checkpoint.notes if checkpoint else None)

    @property
    def steps(self) -> int:
        return self.rollouts * self.recipe.rollout_size

    def run(self, on_progress: OnProgress, stop: threading.Event) -> None:
        """Train to the end, or until `stop` is set or `on_progress` raises. Either way, save."""
        recipe = self.recipe
        self._save()
        self._report(on_progress)
        while self.rollouts < recipe.rollouts and not stop.is_set():
            self._learn()
            if self._is_due(_TRAINING_POINTS):
                self._chart_training()
            if self._is_due(recipe.validations):
                self._validate()
            elif self._is_due(recipe.chart_points):
                self._sample()
            if self._is_due(recipe.keep_checkpoints):
                self._keep_weights()
            if time.monotonic() - self._saved_at >= recipe.checkpoint_seconds:
                self._save()
            self._report(on_progress)
        if self._saved_rollouts != self.rollouts:
            self._save()

    def _is_due(self, times: int) -> bool:
        """True after `times` evenly spaced rollouts, the last of which ends the run."""
        done, total = self.rollouts, self.recipe.rollouts
        return done * times // total > (done - 1) * times // total

    def _report(self, on_progress: OnProgress) -> None:
        latest = dict(self.validations[-1]) if self.validations else {}
        scalars, self._scalars = self._scalars, {}
        try:
            on_progress(Progress(self.steps, self.recipe.steps, latest, scalars, self.folder))
        except Exception:
            self._save()
            raise

    # Learning.

    def _new_learner(self, weights: Weights) -> Learner[Any, Any]:
        recipe, architecture = self.recipe, self._description.architecture
        with building(recipe.seed):
            return recipe.learner_class()(recipe, architecture, weights)  # type: ignore[no-any-return]

    def _learn(self) -> None:
        if not self._queued:
            self._clocks = time.perf_counter(), time.process_time()
        try:
            self._metrics = _one_rollout(self.learner, self.rollouts, self._idle_cores.threads())
        except (RuntimeError, OverflowError) as error:
            if "overflow" not in str(error).lower():  # torch refuses a factor beyond float32
                raise
            raise self._diverged() from error
        self.rollouts += 1
        self._queued += 1
        if self._queued == self.learner.queue:
            self._wait()

    def _trial(self, weights: Weights, threads: int) -> bytes:
        """A digest of the weights after one rollout on so many threads, by a learner of its own."""
        learner = self._new_learner(weights)
        learner.restore(0)
        _one_rollout(learner, 0, threads)
        return digest_of(learner.network.weights())

    def _wait(self) -> None:
        """Let the device finish the queued rollouts. Only finite weights get past this."""
        if not self._queued:
            return
        self._metrics |= self.learner.wait()
        weights, loss = self.learner.network.parameters(), self._metrics["train/loss"]
        with torch_threads(1):
            if not (math.isfinite(loss) and all(weight.isfinite().all() for weight in weights)):
                raise self._diverged()
        self._queued = 0
        self.seconds += time.perf_counter() - self._clocks[0]
        self.cpu_seconds += time.process_time() - self._clocks[1]

    def _diverged(self) -> InputError:
        checked = (self.rollouts - self._queued) * self.recipe.rollout_size
        return InputError(
            f"The loss or the weights are not finite after step {checked:,}. "
            f"{self.folder} keeps the last good checkpoint. "
            f"Try a lower {self.recipe.divergence_hint}."
        )

    # Validating and charting. The solver grades a copy of the network, and the learner never
    # sees the result.

    def _validate(self) -> None:
        player = self._player()
        validation = self._measure(player, self.recipe.validation_games, VALIDATION_SEED)
        spent = {"steps": self.steps, "seconds": self.seconds, "cpu_seconds": self.cpu_seconds}
        self.validations.append(spent | validation.figures)
        self._scalars |= self.board.draw_validation(self.steps, validation, player)

    def _sample(self) -> None:
        """TensorBoard's smoothing lags by a point or two, so the validations alone would be drawn
        far from their values. Small samples on new dice fill in between them."""
        affordable = self.recipe.steps // (self.recipe.chart_points * _STEPS_PER_QUICK_GAME)
        affordable //= _GPU_SPEEDUP if self.learner.queue > 1 else 1
        games = min(max(affordable, _FEWEST_QUICK_GAMES), self.recipe.validation_games)
        sample = self._measure(self._player(), games, VALIDATION_SEED + 1 + self.steps)
        self._scalars |= self.board.draw_validation(self.steps, sample)

    def _player(self) -> Player:
        """A copy on the CPU, made as `evaluate` will make it from the saved weights."""
        self._wait()
        network = self._description.network(self.learner.network.weights(), self.folder, "")
        return Player("validation", network.as_agent())

    def _measure(self, player: Player, games: int, seed: int) -> Validation:
        recipe, base = self.recipe, self.learner.network.base_agent()
        rival, turns = None, 0
        if base is not None:
            rival, turns = Player("base", base), graded_turns(None, recipe.rules, 2)
        return measure(
            player, rival, recipe.rules, games, seed, recipe.validation_games, recipe.target, turns
        )

    def _chart_training(self) -> None:
        self._wait()
        values = self._metrics | {"time/fps": self.steps / max(self.seconds, 1e-9)}
        if games := self.learner.recent_games:
            values["rollout/ep_rew_mean"] = float(np.mean([game["r"] for game in games]))
            values["rollout/ep_len_mean"] = float(np.mean([game["l"] for game in games]))
            games.clear()
        self.board.draw_scalars(self.steps, values)
        self._scalars |= values

    def _start_charts(self, notes: Notes | None) -> None:
        if notes is None:
            self.board.events.rewind({})
            settings = [list(item) for item in self.recipe.model_dump(mode="json").items()]
            self.board.events.write(0, [events.table("settings", ["Key", "Value"], settings)])
            return
        self.board.events.rewind(notes.event_sizes, self.steps + 1)
        if not notes.tags_name_rules:  # today's charts get the run's first part too
            for metrics in map(dict, notes.validations):
                del metrics["seconds"]
                self.board.draw_validation(int(metrics.pop("steps")), Validation(metrics, {}, None))

    # Saving and loading.

    def _keep_weights(self) -> None:
        """In a folder named for the step, with zeros in front so that the names sort."""
        self._wait()
        folder = self.folder / KEPT_FOLDER / str(self.steps).zfill(len(str(self.recipe.steps)))
        folder.mkdir(parents=True, exist_ok=True)
        save_weights(folder, self.learner.network.weights(), self._description)

    def _save(self) -> None:
        self._wait()
        notes = Notes(
            recipe=self.recipe.model_dump(mode="json"),
            architecture=self._description.architecture.model_dump(mode="json"),
            rollouts=self.rollouts,
            seconds=self.seconds,
            cpu_seconds=self.cpu_seconds,
            validations=self.validations,
            event_sizes=self.board.events.sizes(),
            recent_games=[(game["r"], game["l"]) for game in self.learner.recent_games],
            tags_name_rules=True,
        )
        save_checkpoint(self.folder / CHECKPOINT_FILE, self.learner, notes)
        save_weights(self.folder, self.learner.network.weights(), self._description)
        self._saved_rollouts, self._saved_at = self.rollouts, time.monotonic()

    def _stored_weights(self, checkpoint: Checkpoint | None) -> tuple[Weights, Description] | None:
        """Those of the checkpoint, or else those that the run took from `start_from`."""
        recipe, start = self.recipe, self.folder / START_FOLDER
        if checkpoint:
            _check_unchanged(recipe, checkpoint.notes.recipe, self.folder)
            network, description = checkpoint.network(recipe.rules)
        elif (start / WEIGHTS_FILE).exists():
            network, description = load_network(start)
        else:
            return None
        _check_unchanged(recipe, {"algorithm": description.algorithm}, self.folder)
        return network.weights(), description


def _one_rollout(learner: Learner[Any, Any], rollout: int, threads: int) -> dict[str, float]:
    """Learn from one rollout. Its rate and its random numbers follow from its number."""
    recipe, device = learner.recipe, next(learner.network.parameters()).device
    seed = np.random.SeedSequence([recipe.seed, rollout]).generate_state(1).item()
    with (
        own_generators(seed, device),
        torch_threads(threads),
        flushing_denormals(),
        np.errstate(all="ignore"),
    ):
        learner.set_learning_rate(rate := recipe.learning_rate_at(rollout))
        return {"train/learning_rate": rate} | learner.learn(rollout)


def _first_weights(recipe: Recipe) -> tuple[Weights, Description]:
    """The weights that `start_from` gives, if any, and the description of the run's network."""
    with building(recipe.seed):
        architecture, weights = recipe.learner_class().begin(recipe)
    return weights, Description(
        algorithm=recipe.algorithm, rules=recipe.rules, architecture=architecture
    )


def _board(folder: Path, recipe: Recipe) -> Board:
    return Board(folder, recipe.rules, "" if recipe.game == "versus" else None, recipe.target)


def _empty_folder(out: str | Path) -> Path:
    folder = user_path(out, "out")
    if folder.is_file():
        raise InputError(f"{folder} is a file. A run needs a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if any(path.name != LOCK_FILE and path.suffix != PARTIAL_SUFFIX for path in folder.iterdir()):
        raise InputError(
            f"{folder} is not empty, and a run never overwrites anything. Choose another folder, "
            f"or go on with a run that is there: {resume_command(folder)}"
        )
    return folder


def _write_json(path: Path, content: dict[str, Any]) -> None:
    document = {"format_version": RUN_FORMAT_VERSION} | content
    write_atomically(path, json.dumps(document, indent=2) + "\n")


def read_run(folder: Path) -> Recipe:
    require_run(folder, with_recipe=True)
    if (folder / RUN_FILE).exists():
        check_format(read_json(folder / RUN_FILE), "run's record", RUN_FORMAT_VERSION)
    recipe = load_recipe(folder / RECIPE_FILE)
    missing = type(recipe).model_fields.keys() - recipe.model_fields_set
    as_it_ran = {key: value for key, value in _BEFORE_THE_KEY.items() if key in missing}
    return recipe.model_copy(update=as_it_ran)


def _check_unchanged(recipe: Recipe, began_with: dict[str, Any], folder: Path) -> None:
    now = recipe.model_dump(mode="json", exclude=PLACEMENT_KEYS)
    for key, value in began_with.items():
        if key == "rules":  # a house game may have become a preset
            value = as_stored(resolve_rules(value))
        if json.dumps(now.get(key, value)) != json.dumps(value):  # which minds the boxes' order
            raise InputError(
                f"{folder / RECIPE_FILE} has {key}: {now[key]}, but the run began with {value}. "
                "Put that back, or start a new run from these weights with --set start_from=FOLDER."
            )


def _check_same_code(folder: Path, name: str) -> None:
    now = digests_of(name)
    record = read_json(folder / RUN_FILE).content.get("code")
    then = record.get("sha256", {}) if isinstance(record, dict) else {}
    if changed := [module for module in then | now if then.get(module) != now.get(module)]:
        raise InputError(
            f"The code of {name} has changed since {folder} began, in {', '.join(changed)}. "
            "Put it back, or start a new run from these weights with --set start_from=FOLDER."
        )


def share_baselines(root: Path, folders: Iterable[Path]) -> None:
    """Draw one set of baselines in `root` for the runs in `folders`, wherever they are trained."""
    for folder in folders:
        recipe = read_run(folder)
        _board(root, recipe).draw_baselines(recipe.steps)
        write_atomically(folder / SHARING_FILE, "The sweep draws this run's baselines.\n")


def save_start(folder: Path, trust_code: bool = False) -> None:
    """Give the run a checkpoint without training it, so that it needs nothing outside itself."""
    at_once = threading.Event()
    at_once.set()
    with locked(folder):
        recipe = read_run(folder).model_copy(update={"device": "cpu", "backend": "numba"})
        with trusting(trust_code or recipe.algorithm), torch_errors(recipe):
            Trainer(folder, recipe, baselines=False).run(lambda progress: None, at_once)
