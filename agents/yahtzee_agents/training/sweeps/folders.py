"""A sweep's run folders: making them, finding them again and reading their results."""

import contextlib
import json
from pathlib import Path
from typing import Annotated

from pydantic import Field

from yahtzee_agents.algorithms.recipe import PLACEMENT_KEYS
from yahtzee_agents.support.run_folder import (
    CHECKPOINT_FILE,
    RECIPE_FILE,
    RESULT_FILE,
    RUN_FORMAT_VERSION,
    START_FOLDER,
)
from yahtzee_agents.support.schema import Schema, check_format, validate
from yahtzee_agents.training.sweeps.plan import Run, folder_name
from yahtzee_env import InputError
from yahtzee_env.support.documents import read_json, read_yaml
from yahtzee_env.support.storage import write_atomically

SUMMARY_FILE = "results.json"
_PLANNED_FILE = "planned.json"


class _Planned(Schema):
    """`start_from` as written in the sweep file, which identifies the run even if folders move."""

    format_version: int = RUN_FORMAT_VERSION
    start_from: str


def _is_same_run(run: Run, folder: Path) -> bool:
    from yahtzee_agents.training.lifecycle import read_run

    recipe = read_run(folder)
    starts = [recipe.start_from]
    if (folder / _PLANNED_FILE).exists():
        document = read_json(folder / _PLANNED_FILE)
        check_format(document, "run's plan", RUN_FORMAT_VERSION)
        starts.append(validate(_Planned, document).start_from)
    same_start = run.recipe.start_from in starts or run.start in starts
    stored, planned = (
        one.model_dump_json(exclude={"start_from", *PLACEMENT_KEYS}) for one in (recipe, run.recipe)
    )
    return same_start and stored == planned


def is_from_version_1(root: Path) -> bool:
    """Whether the sweep in `root` has a PPO run from before `quick` changed."""
    recipes = (read_yaml(path).as_dict() for path in root.glob(f"*/seed-*/{RECIPE_FILE}"))
    return any("ent_coef" in recipe and "precision" not in recipe for recipe in recipes)


def prepare(run: Run, folder: Path, is_remote: bool) -> None:
    from yahtzee_agents.training.lifecycle import create_run, save_start

    if not (folder / RECIPE_FILE).exists():
        create_run(
            run.recipe.model_copy(update={"start_from": run.start}), folder, here=not is_remote
        )
        if run.recipe.start_from is not None:
            planned = _Planned(start_from=run.recipe.start_from).model_dump()
            write_atomically(folder / _PLANNED_FILE, json.dumps(planned, indent=2) + "\n")
    elif not _is_same_run(run, folder):
        raise InputError(
            f"{folder} holds a run with other settings. Rename the setting, or change --out."
        )
    has_start = any((folder / name).exists() for name in (START_FOLDER, CHECKPOINT_FILE))
    if is_remote and run.recipe.start_from and not has_start:
        save_start(folder)  # a worker cannot see the folder that start_from names


class Result(Schema):
    format_version: int
    steps: int
    seconds: float
    validations: Annotated[list[dict[str, float]], Field(min_length=1)]


def read_result(folder: Path) -> Result:
    document = read_json(folder / RESULT_FILE)
    check_format(document, "run's result", RUN_FORMAT_VERSION)
    return validate(Result, document)


def setting_of(run: Path) -> str | None:
    """The name of the sweep's setting that this run belongs to, or None outside a sweep."""
    above = run.absolute().parent
    with contextlib.suppress(OSError, InputError, KeyError, TypeError, AttributeError):
        names = [row["name"] for row in read_json(above.parent / SUMMARY_FILE).content["settings"]]
        return {folder_name(name): name for name in names}[above.name]  # type: ignore[no-any-return]
    return above.name if run.name.startswith("seed-") else None
