"""Starting and resuming runs: the folder, its records, and stopping cleanly."""

import contextlib
import json
import platform
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from yahtzee_agents.documents import read_json, user_path
from yahtzee_agents.ppo.model import check_device
from yahtzee_agents.ppo.recipe import Recipe, load_recipe
from yahtzee_agents.ppo.training import Progress, Trainer, first_network
from yahtzee_agents.runs import (
    CHECKPOINT_FILE,
    LOCK_FILE,
    RECIPE_FILE,
    RESULT_FILE,
    RUN_FILE,
    RUN_FORMAT_VERSION,
    WEIGHTS_FILE,
    locked,
    new_run_folder,
    resume_command,
)
from yahtzee_agents.schema import check_format
from yahtzee_env.errors import InputError
from yahtzee_env.storage import PARTIAL_SUFFIX, write_atomically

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


def create_run(recipe: Recipe, out: str | Path | None, name: str = "run") -> Path:
    """Make the folder of a run that has yet to take its first step."""
    if recipe.start_from is not None:
        first_network(recipe)  # a fault here should leave no folder behind
    folder = new_run_folder(name) if out is None else user_path(out)
    if folder.is_file():
        raise InputError(f"{folder} is a file. A run needs a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if any(path.name != LOCK_FILE and path.suffix != PARTIAL_SUFFIX for path in folder.iterdir()):
        raise InputError(
            f"{folder} is not empty, and a run never overwrites anything. Choose another folder, "
            f"or go on with a run that is there: {resume_command(folder)}"
        )
    with locked(folder):
        if (folder / RECIPE_FILE).exists():
            raise InputError(f"Another process has just begun a run in {folder}.")
        write_atomically(folder / RECIPE_FILE, recipe.to_yaml())
        versions = {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES}
        command = [Path(sys.argv[0]).name, *sys.argv[1:]]
        _write_json(
            folder / RUN_FILE, {"seed": recipe.seed, "command": command, "versions": versions}
        )
    return folder


def read_run(folder: Path) -> Recipe:
    if not (folder / RECIPE_FILE).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {RECIPE_FILE}.")
    if (folder / RUN_FILE).exists():
        check_format(read_json(folder / RUN_FILE), "run's record", RUN_FORMAT_VERSION)
    return load_recipe(folder / RECIPE_FILE)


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


@contextlib.contextmanager
def _torch_settings(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # tiny gradients would slow every product that they enter
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)


def resume(folder: str | Path, on_progress: Callable[[Progress], None] | None = None) -> Path:
    """Train the run in `folder` to its end. Ctrl-C saves it and raises KeyboardInterrupt."""
    folder = user_path(folder)
    recipe = read_run(folder)
    check_device(recipe.device)
    if (folder / WEIGHTS_FILE).exists() and not (folder / CHECKPOINT_FILE).exists():
        raise InputError(
            f"{folder} has weights but no {CHECKPOINT_FILE}, so it cannot be resumed. "
            "Start a new run from them with --set start_from=FOLDER."
        )
    with locked(folder), _torch_settings(recipe.threads):
        for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        trainer = Trainer(folder, recipe)
        with _stop_on_signals() as stop:
            trainer.run(on_progress or (lambda progress: None), stop)
        if trainer.rollouts < recipe.rollouts:
            raise KeyboardInterrupt
        result = {"steps": trainer.steps, "seconds": trainer.seconds}
        _write_json(folder / RESULT_FILE, result | {"validations": trainer.validations})
    return folder


def save_start(folder: Path) -> None:
    """Give the run a checkpoint without training it, so that it needs nothing outside itself."""
    at_once = threading.Event()
    at_once.set()
    with locked(folder):
        recipe = read_run(folder).model_copy(update={"device": "cpu"})
        Trainer(folder, recipe).run(lambda progress: None, at_once)


def train(
    config: str | Path = "default",
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Path:
    """Train a recipe, with `settings` in place of its own, and return the run folder."""
    recipe = load_recipe(config, dict(settings or {}))
    check_device(recipe.device)
    return resume(create_run(recipe, out, Path(config).stem))
