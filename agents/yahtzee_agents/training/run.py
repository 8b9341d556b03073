"""A training run, from its recipe to its weights: the folder, the loop, and stopping cleanly."""

import contextlib
import json
import math
import platform
import shutil
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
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
from yahtzee_agents.players.protocol import Agent, Player
from yahtzee_agents.players.weights import Description, digest_of, load_network, save_weights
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
from yahtzee_agents.training.progress import Progress, notebook_bar
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_env import InputError, resolve_rules
from yahtzee_env.game.rules import as_stored
from yahtzee_env.support.documents import read_json, user_path
from yahtzee_env.support.errors import check_callable, check_type
from yahtzee_env.support.storage import PARTIAL_SUFFIX, write_atomically

_TRAINING_POINTS = 200  # on each chart of the learner's own metrics
_STEPS_PER_QUICK_GAME = 400
_GPU_SPEEDUP = 100  # of training, and not of grading, which stays on the CPU
_FEWEST_QUICK_GAMES = 32
_UNITS_FOR_THREADS = 2**18  # hidden units times rows. A smaller batch is quicker on one thread.
_ROLLOUTS_FOR_THREADS = 30  # in a shorter run, the trials would cost more than threads gain


def first_network(recipe: Recipe) -> tuple[Weights, Description]:
    """The network that a run begins with: new, or built on `start_from`."""
    with building(recipe.seed):
        architecture, weights = recipe.learner_class().begin(recipe)
    return weights, Description(
        algorithm=recipe.algorithm, rules=recipe.rules, architecture=architecture
    )


def _new_learner(recipe: Recipe, description: Description, weights: Weights) -> Learner[Any, Any]:
    with building():
        return recipe.learner_class()(recipe, description.architecture, weights)  # type: ignore[no-any-return]


def _learn(learner: Learner[Any, Any], rollout: int, threads: int) -> dict[str, float]:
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


def _gains_from_threads(recipe: Recipe) -> bool:
    is_large = recipe.largest_batch * sum(recipe.net_arch) >= _UNITS_FOR_THREADS
    is_plain = recipe.device == "cpu" and not getattr(recipe, "compile", False)
    return is_large and is_plain and recipe.rollouts >= _ROLLOUTS_FOR_THREADS


def _trial(recipe: Recipe, description: Description, weights: Weights, threads: int) -> bytes:
    """A digest of the weights after one rollout on this many threads, by a learner of its own."""
    learner = _new_learner(recipe, description, weights)
    learner.restore(0)
    _learn(learner, 0, threads)
    return digest_of(learner.network.weights())


def _is_due(done: int, total: int, times: int) -> bool:
    """True at `times` evenly spaced counts, the last of which is `total`."""
    return done * times // total > (done - 1) * times // total


def _board(folder: Path, recipe: Recipe) -> Board:
    return Board(folder, recipe.rules, "" if recipe.game == "versus" else None, recipe.target)


class Trainer:
    """Trains the run in `folder` from its checkpoint, or from the start if it has none."""

    def __init__(self, folder: Path, recipe: Recipe, baselines: bool = True) -> None:
        self.folder, self.recipe = folder, recipe
        has_checkpoint = (folder / CHECKPOINT_FILE).exists()
        checkpoint = Checkpoint(folder / CHECKPOINT_FILE) if has_checkpoint else None
        if checkpoint:
            _check_unchanged(recipe, checkpoint.notes.recipe, folder)
            first, self._description = checkpoint.network(recipe.rules)
        elif (folder / START_FOLDER / WEIGHTS_FILE).exists():
            first, self._description = load_network(folder / START_FOLDER)
        else:
            weights, self._description = first_network(recipe)
            first = self._description.network(weights, folder, "")
        _check_unchanged(recipe, {"algorithm": self._description.algorithm}, folder)
        self.board, base = _board(folder, recipe), first.base_agent()
        self.events, self._rival = self.board.events, base and Player("base", base)
        self._scalars: dict[str, float] = {}
        self.learner = _new_learner(recipe, self._description, first.weights())
        self._idle_cores = None
        if recipe.threads == "auto" and _gains_from_threads(recipe):
            self._idle_cores = IdleCores(
                partial(_trial, recipe, self._description, first.weights())
            )
        self.rollouts, self.seconds, self.cpu_seconds = 0, 0.0, 0.0
        self.validations: list[dict[str, float]] = []
        self._latest: dict[str, float] = {}
        # Rollouts still queued on the device, and the times when the first began.
        self._queued, self._clocks = 0, (0.0, 0.0)
        if checkpoint:
            checkpoint.restore(self.learner)
            notes = checkpoint.notes
            self.rollouts, self.seconds = notes.rollouts, notes.seconds
            self.cpu_seconds = notes.seconds if notes.cpu_seconds is None else notes.cpu_seconds
            self.validations = notes.validations
            self.learner.recent_games.extend({"r": r, "l": n} for r, n in notes.recent_games)
        self.learner.restore(self.steps)
        if baselines:
            self.board.draw_baselines(recipe.steps)
        self._restore_charts(checkpoint.notes if checkpoint else None)

    @property
    def steps(self) -> int:
        return self.rollouts * self.recipe.rollout_size

    def run(self, on_progress: Callable[[Progress], None], stop: threading.Event) -> None:
        """Train to the end, or until `stop` is set or `on_progress` raises. Either way, save."""
        recipe, total = self.recipe, self.recipe.rollouts
        self._save()
        saved, saved_at = self.rollouts, time.monotonic()
        while True:
            latest = self.validations[-1] if self.validations else {}
            scalars, self._scalars = self._scalars, {}
            try:
                on_progress(Progress(self.steps, recipe.steps, dict(latest), scalars))
            except Exception:
                self._save()
                raise
            if self.rollouts == total or stop.is_set():
                break
            self._train_one_rollout()
            if _is_due(self.rollouts, total, _TRAINING_POINTS):
                self._log_training()
            if _is_due(self.rollouts, total, recipe.validations):
                self._validate()
            elif _is_due(self.rollouts, total, recipe.chart_points):
                self._evaluate_quickly()
            if _is_due(self.rollouts, total, recipe.keep_checkpoints):
                self._keep_weights()
            if time.monotonic() - saved_at >= recipe.checkpoint_seconds:
                self._save()
                saved, saved_at = self.rollouts, time.monotonic()
        if saved != self.rollouts:
            self._save()

    def _train_one_rollout(self) -> None:
        recipe, learner = self.recipe, self.learner
        if not self._queued:
            self._clocks = time.perf_counter(), time.process_time()
        try:
            threads = self._idle_cores.threads() if self._idle_cores else recipe.threads
            self._latest = _learn(learner, self.rollouts, 1 if threads == "auto" else threads)
        except (RuntimeError, OverflowError) as error:
            if "overflow" not in str(error).lower():  # torch refuses a factor beyond float32
                raise
            raise self._diverged() from error
        self.rollouts += 1
        self._queued += 1
        if self._queued == learner.queue:
            self._wait()

    def _wait(self) -> None:
        """Let the device finish the queued rollouts. Only finite weights get past this."""
        if not self._queued:
            return
        self._latest |= self.learner.wait()
        weights, loss = self.learner.network.parameters(), self._latest["train/loss"]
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

    def _restore_charts(self, notes: Notes | None) -> None:
        if notes is None:
            self.events.rewind({})
            settings = [list(item) for item in self.recipe.model_dump(mode="json").items()]
            self.events.write(0, [events.table("settings", ["Key", "Value"], settings)])
            return
        self.events.rewind(notes.event_sizes, self.steps + 1)
        if not notes.tags_name_rules:  # today's charts get the run's first part too
            for figures in map(dict, notes.validations):
                del figures["seconds"]
                self.board.draw_validation(int(figures.pop("steps")), Validation(figures, {}, None))

    def _log_training(self) -> None:
        self._wait()
        values = self._latest | {"time/fps": self.steps / max(self.seconds, 1e-9)}
        if games := self.learner.recent_games:
            values["rollout/ep_rew_mean"] = float(np.mean([game["r"] for game in games]))
            values["rollout/ep_len_mean"] = np.mean([game["l"] for game in games])
            games.clear()
        self.board.draw_scalars(self.steps, values)
        self._scalars |= {tag: float(value) for tag, value in values.items()}

    def _agent(self) -> Agent:
        """A copy on the CPU, made as `evaluate` will make it from the saved weights."""
        self._wait()
        return self._description.network(self.learner.network.weights(), self.folder, "").as_agent()

    def _measure(self, games: int, seed: int, in_full: bool) -> dict[str, float]:
        recipe, player = self.recipe, Player("validation", self._agent())
        turns = graded_turns(None, recipe.rules, 2) if self._rival else 0
        settings = recipe.validation_games, recipe.target, turns
        validation = measure(player, self._rival, recipe.rules, games, seed, *settings)
        shown = player if in_full else None
        self._scalars |= self.board.draw_validation(self.steps, validation, shown)
        return validation.figures

    def _validate(self) -> None:
        figures = self._measure(self.recipe.validation_games, VALIDATION_SEED, in_full=True)
        spent = {"steps": self.steps, "seconds": self.seconds, "cpu_seconds": self.cpu_seconds}
        self.validations.append(spent | figures)

    def _evaluate_quickly(self) -> None:
        """TensorBoard's smoothing lags by a point or two, so the validations alone would be drawn
        far from their values. Small samples fill in between them."""
        affordable = self.recipe.steps // (self.recipe.chart_points * _STEPS_PER_QUICK_GAME)
        affordable //= _GPU_SPEEDUP if self.learner.queue > 1 else 1
        games = min(max(affordable, _FEWEST_QUICK_GAMES), self.recipe.validation_games)
        # Each sample has new dice, so that smoothing evens out their luck.
        self._measure(games, VALIDATION_SEED + 1 + self.steps, in_full=False)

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
            event_sizes=self.events.sizes(),
            recent_games=[(game["r"], game["l"]) for game in self.learner.recent_games],
            tags_name_rules=True,
        )
        save_checkpoint(self.folder / CHECKPOINT_FILE, self.learner, notes)
        save_weights(self.folder, self.learner.network.weights(), self._description)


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


def _write_json(path: Path, content: dict[str, Any]) -> None:
    document = {"format_version": RUN_FORMAT_VERSION} | content
    write_atomically(path, json.dumps(document, indent=2) + "\n")


def create_run(
    recipe: Recipe,
    out: str | Path | None,
    name: str = "run",
    here: bool = True,
    trust_code: bool = False,
) -> Path:
    """Make the folder of a run that has yet to take its first step. One that is not to be
    trained `here` may name a device that this machine lacks."""
    if here:
        check_device(recipe)
    # A fault in `start_from` or in the user's trunk should leave no folder behind.
    with trusting(trust_code or recipe.algorithm), torch_errors(recipe):
        start = first_network(recipe) if recipe.start_from or recipe.code else None
        code = (
            {"code": {"class": recipe.code, "sha256": digests_of(recipe.code)}}
            if recipe.code
            else {}
        )
    folder = (
        new_run_folder(name, recipe.rules, recipe.seed) if out is None else user_path(out, "out")
    )
    if folder.is_file():
        raise InputError(f"{folder} is a file. A run needs a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if any(path.name != LOCK_FILE and path.suffix != PARTIAL_SUFFIX for path in folder.iterdir()):
        raise InputError(
            f"{folder} is not empty, and a run never overwrites anything. Choose another folder, "
            f"or go on with a run that is there: {resume_command(folder)}"
        )
    with locked(folder), contextlib.ExitStack() as undo:
        if (folder / RECIPE_FILE).exists():
            raise InputError(f"Another process has just begun a run in {folder}.")
        # A full disk must not leave half a run, which would resume without its record.
        undo.callback(shutil.rmtree, folder / START_FOLDER, ignore_errors=True)
        for file in (RUN_FILE, RECIPE_FILE):
            undo.callback((folder / file).unlink, missing_ok=True)
        write_atomically(folder / RECIPE_FILE, recipe.to_yaml())
        versions = {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES}
        command = [Path(sys.argv[0]).name, *sys.argv[1:]]
        record = {"seed": recipe.seed, "command": command, "versions": versions}
        _write_json(folder / RUN_FILE, record | code)
        if (
            start and recipe.start_from
        ):  # from here on, the folder that `start_from` names may move, change or go
            (folder / START_FOLDER).mkdir()
            save_weights(folder / START_FOLDER, *start)
        undo.pop_all()
    for remark in recipe.remarks():
        warnings.warn(remark, stacklevel=2)
    return folder


def read_run(folder: Path) -> Recipe:
    require_run(folder, with_recipe=True)
    if (folder / RUN_FILE).exists():
        check_format(read_json(folder / RUN_FILE), "run's record", RUN_FORMAT_VERSION)
    recipe = load_recipe(folder / RECIPE_FILE)
    keys = type(recipe).model_fields.keys() - recipe.model_fields_set
    return recipe.model_copy(
        update={key: _BEFORE_THE_KEY[key] for key in keys & _BEFORE_THE_KEY.keys()}
    )


def _check_same_code(folder: Path, name: str) -> None:
    now = digests_of(name)
    record = read_json(folder / RUN_FILE).content.get("code")
    then = record.get("sha256", {}) if isinstance(record, dict) else {}
    # A module that is imported inside a method is known only once that method has run.
    if changed := [module for module in then or now if then.get(module) != now.get(module)]:
        raise InputError(
            f"The code of {name} has changed since {folder} began, in {', '.join(changed)}. "
            "Put it back, or start a new run from these weights with --set start_from=FOLDER."
        )


def _recipe_for_this_machine(folder: Path) -> Recipe:
    """A run that has trained on a GPU goes on with the CPU where there is none."""
    recipe, checkpoint = read_run(folder), folder / CHECKPOINT_FILE
    if lacks_its_gpu(recipe) and checkpoint.exists() and Checkpoint(checkpoint).notes.rollouts:
        warnings.warn(f"torch sees no GPU here, so {folder} goes on with the CPU.", stacklevel=3)
        recipe = recipe.model_copy(update={"device": "cpu"})
    check_device(recipe)
    return placed(recipe)


@contextlib.contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """An event that Ctrl-C or a polite kill sets. A second Ctrl-C interrupts as usual."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def resume(
    folder: str | Path,
    on_progress: Callable[[Progress], None] | None = None,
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
    check_callable("on_progress", on_progress)
    folder = user_path(folder, "folder")
    recipe = _recipe_for_this_machine(folder)
    if (folder / WEIGHTS_FILE).exists() and not (folder / CHECKPOINT_FILE).exists():
        raise InputError(
            f"{folder} has weights but no {CHECKPOINT_FILE}, so it cannot be resumed. "
            "Start a new run from them with --set start_from=FOLDER."
        )
    with (
        locked(folder),
        trusting(trust_code),
        torch_errors(recipe),
    ):
        if recipe.code:
            _check_same_code(folder, recipe.code)
        for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        trainer = Trainer(folder, recipe, baselines=not (folder / SHARING_FILE).exists())
        with (
            _stop_on_signals() as stop,
            notebook_bar(folder, on_progress) as tell,
            contextlib.suppress(StopIteration),
        ):
            trainer.run(tell, stop)
        if trainer.rollouts < recipe.rollouts:
            if stop.is_set():
                raise KeyboardInterrupt(SAVED)
            return folder
        result = {"steps": trainer.steps, "seconds": trainer.seconds}
        _write_json(folder / RESULT_FILE, result | {"validations": trainer.validations})
    return folder


def share_baselines(root: Path, folders: Iterable[Path]) -> None:
    """Draw one set of baselines in `root` for the runs in `folders`, wherever they are trained."""
    for folder in folders:
        recipe = read_run(folder)
        _board(root, recipe).draw_baselines(recipe.steps)
        write_atomically(folder / SHARING_FILE, "The sweep draws this run's baselines.\n")


def save_start(folder: Path) -> None:
    """Give the run a checkpoint without training it, so that it needs nothing outside itself."""
    at_once = threading.Event()
    at_once.set()
    with locked(folder):
        recipe = read_run(folder).model_copy(update={"device": "cpu", "backend": "numba"})
        with trusting(recipe.algorithm), torch_errors(recipe):
            Trainer(folder, recipe, baselines=False).run(lambda progress: None, at_once)


def train(
    config: str | Path = "default",
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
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
    check_callable("on_progress", on_progress)
    check_type("settings", settings, Mapping | None, "a dict of recipe keys")
    recipe = load_recipe(config, settings, "settings")
    folder = create_run(recipe, out, Path(config).stem, trust_code=trust_code)
    try:
        return resume(folder, on_progress, trust_code or recipe.algorithm)
    except BaseException as error:
        error.add_note(f"The run is in {folder}.")  # the caller may not know its name
        raise
