"""A training run, from its recipe to its weights."""

import json
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from yahtzee_agents.players.networks.acting import NetworkAgent
from yahtzee_agents.players.networks.shipped import load_trained
from yahtzee_agents.players.networks.weights import Architecture, load_weights, save_weights
from yahtzee_agents.ppo.network import Network
from yahtzee_agents.ppo.training_games import SelfPlayGames, TrainingGames
from yahtzee_agents.ppo.vec_env import GameVecEnv
from yahtzee_agents.ppo.versus_network import VersusNetwork, build_network
from yahtzee_agents.run_folder import CHECKPOINT_FILE, RECIPE_FILE, START_FOLDER, WEIGHTS_FILE
from yahtzee_agents.training.checkpoint import Checkpoint, Notes, save_checkpoint
from yahtzee_agents.training.isolation import own_generators
from yahtzee_agents.training.model import build_model
from yahtzee_agents.training.progress import Progress as Progress
from yahtzee_agents.training.recipe import Recipe
from yahtzee_agents.training.tensorboard import summaries
from yahtzee_agents.training.tensorboard.charts import RunCharts
from yahtzee_env.support.errors import InputError

_POINTS_ON_A_CURVE = 200
# TensorBoard's smoothing lags by a point or two, so the validations alone would be drawn far from
# their values. Small samples fill in between them.
_GLANCES = 40
_STEPS_FOR_A_GLANCED_GAME = 400
_FEWEST_GLANCED_GAMES = 32


def first_network(recipe: Recipe) -> tuple[Architecture, Network]:
    """The network that a run begins with: new, or built on `start_from`."""
    with own_generators(recipe.seed):
        return _build_first_network(recipe)


def _build_first_network(recipe: Recipe) -> tuple[Architecture, Network]:
    architecture = Architecture(
        net_arch=recipe.net_arch, merge_duplicate_keeps=recipe.merge_duplicate_keeps
    )
    if recipe.start_from is None:
        return architecture, build_network(architecture, recipe.rules)
    earlier, description = load_trained(recipe.start_from, recipe.rules)
    theirs = description.architecture
    if recipe.game == "versus":
        architecture = Architecture(
            net_arch=recipe.net_arch,
            merge_duplicate_keeps=recipe.merge_duplicate_keeps,
            base_net_arch=theirs.base_net_arch or theirs.net_arch,
            last_turns=recipe.last_turns,
        )
    network = build_network(architecture, recipe.rules)
    if isinstance(network, VersusNetwork) and theirs.base_net_arch is None:
        network.base.load_weights(earlier)
    elif (theirs.net_arch, theirs.base_net_arch) == (recipe.net_arch, architecture.base_net_arch):
        network.load_weights(earlier)
    else:
        game = "versus" if theirs.base_net_arch else "solitaire"
        raise InputError(
            f"start_from {recipe.start_from} needs game: {game} and net_arch: {theirs.net_arch}."
        )
    return architecture, network


def _is_due(done: int, total: int, times: int) -> bool:
    """True at `times` evenly spaced counts, the last of which is `total`."""
    return done * times // total > (done - 1) * times // total


class Trainer:
    """Takes up the run in `folder` at its checkpoint, or at the start if it has none."""

    def __init__(self, folder: Path, recipe: Recipe, baselines: bool = True) -> None:
        self.folder, self.recipe = folder, recipe
        has_checkpoint = (folder / CHECKPOINT_FILE).exists()
        checkpoint = Checkpoint(folder / CHECKPOINT_FILE) if has_checkpoint else None
        if checkpoint:
            _check_unchanged(recipe, checkpoint.notes.recipe, folder)
            self.architecture, self.network = (
                checkpoint.notes.architecture,
                checkpoint.network(recipe.rules),
            )
        elif (folder / START_FOLDER / WEIGHTS_FILE).exists():
            weights, description = load_weights(folder / START_FOLDER)
            self.architecture = description.architecture
            self.network = build_network(self.architecture, recipe.rules)
            self.network.load_weights(weights)
        else:
            self.architecture, self.network = first_network(recipe)
        self.charts = RunCharts(folder, recipe, self._rival())
        self.events = self.charts.events
        self.env = GameVecEnv(self._games(), "raise", full_infos=False)
        self.model = build_model(recipe, self.architecture, self.network, self.env)
        self.model.set_logger(Logger(None, []))
        # Each `learn` would make a callback of its own, in a cycle that holds a whole rollout.
        self._callback = ConvertCallback(None)
        self.env.seed(recipe.seed)
        self.env.reset()
        self.rollouts, self.seconds = 0, 0.0
        self.validations: list[dict[str, float]] = []
        self.recent_games: deque[dict[str, Any]] = deque()
        if checkpoint:
            checkpoint.restore(self.model, self.env)
            notes = checkpoint.notes
            self.rollouts, self.seconds = notes.rollouts, notes.seconds
            self.validations = notes.validations
            self.recent_games.extend({"r": r, "l": length} for r, length in notes.recent_games)
        self.model.take_up(self.env.look(), self.steps, self.recent_games)
        if baselines:
            # TensorBoard deals out seven colours, oldest row first. With the level lines ahead,
            # no two of the first seven runs share one.
            self.charts.draw_baselines()
        self._take_up_charts(checkpoint.notes if checkpoint else None)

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
                on_progress(Progress(self.steps, recipe.steps, dict(latest)))
            except Exception:
                self._save()
                raise
            if self.rollouts == total or stop.is_set():
                break
            self._train_one_rollout()
            if _is_due(self.rollouts, total, _POINTS_ON_A_CURVE):
                self._log_training()
            if _is_due(self.rollouts, total, recipe.validations):
                self._validate()
            elif _is_due(self.rollouts, total, _GLANCES):
                self._glance()
            if time.monotonic() - saved_at >= recipe.checkpoint_seconds:
                self._save()
                saved, saved_at = self.rollouts, time.monotonic()
        if saved != self.rollouts:
            self._save()

    def _games(self) -> TrainingGames:
        recipe = self.recipe
        if isinstance(self.network, VersusNetwork):
            return SelfPlayGames(recipe.n_envs, recipe.rules, self.network, recipe.seed)
        return TrainingGames(recipe.n_envs, recipe.rules)

    def _train_one_rollout(self) -> None:
        recipe, model, started = self.recipe, self.model, time.monotonic()
        left = {"linear": 1 - self.rollouts / recipe.rollouts, "constant": 1.0}
        warmed = (self.rollouts + 1) / max(recipe.warmup * recipe.rollouts, 1)
        rate = recipe.learning_rate * min(left[recipe.learning_rate_decay], warmed)
        model.lr_schedule = ConstantSchedule(rate)
        model.ent_coef = recipe.ent_coef * left[recipe.ent_decay]
        seed = np.random.SeedSequence([recipe.seed, self.rollouts]).generate_state(1).item()
        no_logs: Any = None  # SB3 allows this, though its annotation does not
        try:
            with own_generators(seed, model.device), np.errstate(all="ignore"):
                model.learn(recipe.rollout_size, self._callback, no_logs, reset_num_timesteps=False)
        except (RuntimeError, OverflowError) as error:
            if "overflow" not in str(error).lower():  # torch refuses a factor beyond float32
                raise
            raise self._diverged() from error
        loss = model.logger.name_to_value["train/loss"]
        if not (math.isfinite(loss) and all(p.isfinite().all() for p in self.network.parameters())):
            raise self._diverged()
        self.rollouts += 1
        self.seconds += time.monotonic() - started

    def _diverged(self) -> InputError:
        return InputError(
            f"The loss or the weights are not finite after step {self.steps:,}. "
            f"{self.folder} keeps the last good checkpoint. "
            "Try a lower learning_rate, weight_decay, vf_coef or ent_coef."
        )

    def _take_up_charts(self, notes: Notes | None) -> None:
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
        values = dict(self.model.logger.name_to_value)
        del values["train/n_updates"]
        values |= {"train/ent_coef": self.model.ent_coef, "time/fps": self.steps / self.seconds}
        if games := self.recent_games:
            values["rollout/ep_rew_mean"] = float(np.mean([game["r"] for game in games]))
            values["rollout/ep_len_mean"] = np.mean([game["l"] for game in games])
            games.clear()
        self.charts.log(values, self.steps)

    def _rival(self) -> NetworkAgent | None:
        if isinstance(self.network, VersusNetwork):
            return self.network.base.as_agent()
        return None

    def _validate(self) -> None:
        figures = self.charts.record(self.network.as_agent(), self.steps)
        self.validations.append({"steps": self.steps, "seconds": self.seconds} | figures)

    def _glance(self) -> None:
        affordable = self.recipe.steps // (_GLANCES * _STEPS_FOR_A_GLANCED_GAME)
        games = min(max(affordable, _FEWEST_GLANCED_GAMES), self.recipe.validation_games)
        self.charts.glance(self.network.as_agent(), self.steps, games)

    def _save(self) -> None:
        notes = Notes(
            recipe=self.recipe.model_dump(mode="json"),
            architecture=self.architecture,
            rollouts=self.rollouts,
            seconds=self.seconds,
            validations=self.validations,
            event_sizes=self.events.sizes(),
            recent_games=[(game["r"], game["l"]) for game in self.recent_games],
            tags_name_rules=True,
        )
        save_checkpoint(self.folder / CHECKPOINT_FILE, self.model, self.env, notes)
        save_weights(self.folder, self.network.weights(), self.architecture, self.recipe.rules)


def _check_unchanged(recipe: Recipe, began_with: dict[str, Any], folder: Path) -> None:
    """Only the keys that say where and how often to work may be edited in mid-run."""
    now = recipe.model_dump(mode="json", exclude={"device", "threads", "checkpoint_seconds"})
    for key, value in began_with.items():
        if json.dumps(now.get(key, value)) != json.dumps(value):  # which minds the boxes' order
            raise InputError(
                f"{folder / RECIPE_FILE} has {key}: {now[key]}, but the run began with {value}. "
                "Put that back, or start a new run from these weights with --set start_from=FOLDER."
            )
