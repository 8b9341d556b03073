"""A training run, from its recipe to its weights."""

import json
import math
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from yahtzee_agents.algorithms.learner import Learner
from yahtzee_agents.algorithms.recipe import PLACEMENT_KEYS, Recipe
from yahtzee_agents.players.networks.architecture import Weights
from yahtzee_agents.players.networks.weights import (
    Description,
    digest_of,
    load_network,
    save_weights,
)
from yahtzee_agents.players.protocol import Agent
from yahtzee_agents.reports.tensorboard import summaries
from yahtzee_agents.support.isolation import (
    building,
    flushing_denormals,
    own_generators,
    torch_threads,
)
from yahtzee_agents.support.run_folder import (
    CHECKPOINT_FILE,
    KEPT_FOLDER,
    RECIPE_FILE,
    START_FOLDER,
    WEIGHTS_FILE,
)
from yahtzee_agents.training.checkpoint import Checkpoint, Notes, save_checkpoint
from yahtzee_agents.training.progress import Progress
from yahtzee_agents.training.run_charts import RunCharts
from yahtzee_agents.training.threads import IdleCores
from yahtzee_env import InputError, resolve_rules
from yahtzee_env.game.rules import as_stored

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
        self.charts = RunCharts(folder, recipe, first.base_agent())
        self.events = self.charts.events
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
            # TensorBoard deals out seven colours, oldest row first. With the level lines ahead,
            # no two of the first seven runs share one.
            self.charts.draw_baselines()
        self._restore_charts(checkpoint.notes if checkpoint else None)
        self.charts.take_scalars()  # those of earlier steps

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
            try:
                on_progress(
                    Progress(self.steps, recipe.steps, dict(latest), self.charts.take_scalars())
                )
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
            self.events.write(0, [summaries.table("settings", ["Key", "Value"], settings)])
            return
        self.events.rewind(notes.event_sizes, self.steps + 1)
        if not notes.tags_name_rules:  # today's charts get the run's first part too
            for figures in map(dict, notes.validations):
                del figures["seconds"]
                self.charts.draw_figures(int(figures.pop("steps")), figures)

    def _log_training(self) -> None:
        self._wait()
        values = self._latest | {"time/fps": self.steps / max(self.seconds, 1e-9)}
        if games := self.learner.recent_games:
            values["rollout/ep_rew_mean"] = float(np.mean([game["r"] for game in games]))
            values["rollout/ep_len_mean"] = np.mean([game["l"] for game in games])
            games.clear()
        self.charts.log(values, self.steps)

    def _agent(self) -> Agent:
        """A copy on the CPU, made as `evaluate` will make it from the saved weights."""
        self._wait()
        return self._description.network(self.learner.network.weights(), self.folder, "").as_agent()

    def _validate(self) -> None:
        figures = self.charts.record(self._agent(), self.steps)
        spent = {"steps": self.steps, "seconds": self.seconds, "cpu_seconds": self.cpu_seconds}
        self.validations.append(spent | figures)

    def _evaluate_quickly(self) -> None:
        """TensorBoard's smoothing lags by a point or two, so the validations alone would be drawn
        far from their values. Small samples fill in between them."""
        affordable = self.recipe.steps // (self.recipe.chart_points * _STEPS_PER_QUICK_GAME)
        affordable //= _GPU_SPEEDUP if self.learner.queue > 1 else 1
        games = min(max(affordable, _FEWEST_QUICK_GAMES), self.recipe.validation_games)
        self.charts.evaluate_quickly(self._agent(), self.steps, games)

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
