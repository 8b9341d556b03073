"""A training run, from its recipe to its weights."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule, set_random_seed

from yahtzee_agents.ppo import board
from yahtzee_agents.ppo.checkpoint import Checkpoint, Notes, save_checkpoint
from yahtzee_agents.ppo.events import EventLog
from yahtzee_agents.ppo.model import build_model
from yahtzee_agents.ppo.network import Network
from yahtzee_agents.ppo.recipe import Recipe
from yahtzee_agents.ppo.shipped import load_trained
from yahtzee_agents.ppo.training_games import SelfPlayGames, TrainingGames
from yahtzee_agents.ppo.validation import reference_lines, validate_network
from yahtzee_agents.ppo.vec_env import GameVecEnv
from yahtzee_agents.ppo.versus_network import VersusNetwork, build_network
from yahtzee_agents.ppo.weights import Architecture, save_weights
from yahtzee_agents.runs import (
    CHECKPOINT_FILE,
    RECIPE_FILE,
)
from yahtzee_env.errors import InputError

_POINTS_ON_A_CURVE = 200


class Progress(NamedTuple):
    steps: int
    total_steps: int
    figures: dict[str, float]  # of the latest validation


def first_network(recipe: Recipe) -> tuple[Architecture, Network]:
    """The network that a run begins with: new, or built on `start_from`."""
    torch.manual_seed(recipe.seed)
    architecture = Architecture(
        net_arch=recipe.net_arch, merge_duplicate_keeps=recipe.merge_duplicate_keeps
    )
    if recipe.start_from is None:
        return architecture, build_network(architecture)
    earlier, description = load_trained(recipe.start_from, recipe.rules)
    theirs = description.architecture
    if recipe.game == "versus":
        architecture = Architecture(
            net_arch=recipe.net_arch,
            base_net_arch=theirs.base_net_arch or theirs.net_arch,
            last_turns=recipe.last_turns,
        )
    network = build_network(architecture)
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

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self.folder, self.recipe, self.events = folder, recipe, EventLog(folder)
        has_checkpoint = (folder / CHECKPOINT_FILE).exists()
        checkpoint = Checkpoint(folder / CHECKPOINT_FILE) if has_checkpoint else None
        if checkpoint:
            _check_unchanged(recipe, checkpoint.notes.recipe, folder)
            self.architecture, self.network = checkpoint.notes.architecture, checkpoint.network()
        else:
            self.architecture, self.network = first_network(recipe)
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
        self.events.rewind(checkpoint.notes.event_sizes if checkpoint else {})
        self.model.take_up(self.env.look(), self.steps, self.recent_games)
        if not checkpoint:
            self._log_start()

    @property
    def steps(self) -> int:
        return self.rollouts * self.recipe.rollout_size

    def run(self, on_progress: Callable[[Progress], None], stop: threading.Event) -> None:
        """Train to the end, or until `stop` is set. Either way, save."""
        recipe, total = self.recipe, self.recipe.rollouts
        self._save()
        saved_at = time.monotonic()
        while True:
            latest = self.validations[-1] if self.validations else {}
            on_progress(Progress(self.steps, total * recipe.rollout_size, latest))
            if self.rollouts == total or stop.is_set():
                break
            self._train_one_rollout()
            if _is_due(self.rollouts, total, _POINTS_ON_A_CURVE):
                self._log_training()
            if _is_due(self.rollouts, total, recipe.validations):
                self._validate()
            if time.monotonic() - saved_at >= recipe.checkpoint_seconds:
                self._save()
                saved_at = time.monotonic()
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
        set_random_seed(
            np.random.SeedSequence([recipe.seed, self.rollouts]).generate_state(1).item()
        )
        no_logs: Any = None  # SB3 allows this, though its annotation does not
        model.learn(recipe.rollout_size, self._callback, no_logs, reset_num_timesteps=False)
        loss = model.logger.name_to_value["train/loss"]
        if not (math.isfinite(loss) and all(p.isfinite().all() for p in self.network.parameters())):
            raise InputError(
                f"The loss ({loss:g}) or the weights are not finite after step {self.steps:,}. "
                f"{self.folder} keeps the last good checkpoint. Try a lower learning_rate."
            )
        self.rollouts += 1
        self.seconds += time.monotonic() - started

    def _log_start(self) -> None:
        settings = [list(item) for item in self.recipe.model_dump(mode="json").items()]
        self.events.write(0, [board.table("settings", ["Key", "Value"], settings)])
        for name, heights in reference_lines(self.recipe).items():
            for step in (0, self.recipe.rollouts * self.recipe.rollout_size):
                self.events.write(step, board.scalars(heights), line=name)

    def _log_training(self) -> None:
        values = dict(self.model.logger.name_to_value)
        del values["train/n_updates"]
        values |= {"train/ent_coef": self.model.ent_coef, "time/fps": self.steps / self.seconds}
        if games := self.recent_games:
            mean = values["rollout/ep_rew_mean"] = float(np.mean([game["r"] for game in games]))
            values["rollout/ep_len_mean"] = np.mean([game["l"] for game in games])
            chart = board.WIN_CHART if self.recipe.game == "versus" else board.SCORE_CHART
            self.events.write(self.steps, board.scalars({chart: mean}), line="training")
            games.clear()
        self.events.write(self.steps, board.scalars(values))

    def _validate(self) -> None:
        figures, points, details = validate_network(self.network, self.recipe)
        self.validations.append({"steps": self.steps, "seconds": self.seconds} | figures)
        tagged = {f"validation/{name}": value for name, value in figures.items()}
        self.events.write(self.steps, board.scalars(tagged) + details)
        self.events.write(self.steps, board.scalars(points), line="validation")

    def _save(self) -> None:
        notes = Notes(
            recipe=self.recipe.model_dump(mode="json"),
            architecture=self.architecture,
            rollouts=self.rollouts,
            seconds=self.seconds,
            validations=self.validations,
            event_sizes=self.events.sizes(),
            recent_games=[(game["r"], game["l"]) for game in self.recent_games],
        )
        save_checkpoint(self.folder / CHECKPOINT_FILE, self.model, self.env, notes)
        save_weights(self.folder, self.network.weights(), self.architecture, self.recipe.rules)


def _check_unchanged(recipe: Recipe, began_with: dict[str, Any], folder: Path) -> None:
    """Only the keys that say where and how often to work may be edited in mid-run."""
    now = recipe.model_dump(mode="json", exclude={"device", "threads", "checkpoint_seconds"})
    for key, value in began_with.items():
        if now.get(key, value) != value:
            raise InputError(
                f"{folder / RECIPE_FILE} has {key}: {now[key]}, but the run began with {value}. "
                "Put that back, or start a new run from these weights with --set start_from=FOLDER."
            )
