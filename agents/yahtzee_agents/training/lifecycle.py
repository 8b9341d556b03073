"""Starting and resuming runs: the folder, its records, and stopping cleanly."""

import contextlib
import json
import platform
import shutil
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from yahtzee_agents.algorithms.recipe import Recipe
from yahtzee_agents.players.networks.weights import save_weights
from yahtzee_agents.support.run_folder import (
    CHECKPOINT_FILE,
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
from yahtzee_agents.training.checkpoint import Checkpoint
from yahtzee_agents.training.devices import check_device, lacks_its_gpu, placed, torch_errors
from yahtzee_agents.training.loop import Trainer, first_network
from yahtzee_agents.training.progress import Progress, notebook_bar
from yahtzee_agents.training.recipe_files import load_recipe
from yahtzee_agents.training.run_charts import RunCharts
from yahtzee_env import InputError
from yahtzee_env.support.documents import read_json, user_path
from yahtzee_env.support.errors import check_callable, check_type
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
        RunCharts(root, recipe).draw_baselines()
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
