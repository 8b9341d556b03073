"""A sweep file, and the runs that it stands for."""

import contextlib
import hashlib
import math
import re
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from yahtzee_agents.learning.recipe import Recipe
from yahtzee_agents.players.loading import BUILT_IN
from yahtzee_agents.run_folder import is_run
from yahtzee_agents.schema import Schema, Whole, validate
from yahtzee_agents.training.recipe import (
    changed,
    check_recipe,
    find_config,
    read_recipe,
    rules_beside,
)
from yahtzee_env.game.rules import title
from yahtzee_env.support.documents import Document, Keys, read_yaml, user_path
from yahtzee_env.support.errors import InputError, quoted

MAX_RUNS = 1000
# The sweep's own files, and the names that Windows keeps for devices.
_RESERVED = r"hparams|results\.json|curves\.png|con|prn|aux|nul|com\d|lpt\d"
Settings = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]
AsList = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class SweepFile(Schema):
    recipe: str = "quick"
    seeds: Annotated[list[Whole], Field(min_length=1)] = [0]  # noqa: RUF012
    set: Settings = {}  # noqa: RUF012
    variants: dict[str, Settings] = {}  # noqa: RUF012
    grid: dict[str, Annotated[list[Any], AsList, Field(min_length=1)]] = {}  # noqa: RUF012


class Run(NamedTuple):
    setting: str  # the name that its seeds share
    recipe: Recipe
    folder: Path  # within the sweep's
    start: str | None  # the recipe's start_from, in a form that leads there from any folder

    @property
    def name(self) -> str:
        return f"{self.setting}, seed {self.recipe.seed}"


def _folder_name(setting: str) -> str:
    """Safe on every file system, and different for each setting."""
    safe = re.sub(r"[^a-z0-9_=.]+", "-", setting.lower()).strip("-.")[:60]
    if safe == setting and not re.fullmatch(_RESERVED, safe):
        return safe
    return f"{safe}-{hashlib.sha256(ascii(setting).encode()).hexdigest()[:6]}".lstrip("-")


def _is_in(place: Keys, part: Keys) -> bool:
    """Whether it lies within the value of one of the part's settings."""
    return place[: len(part)] == part and len(place) > len(part) + 1


def _recipe(base: Document, sweep: Document, parts: list[tuple[Keys, dict[str, Any]]]) -> Recipe:
    """The base with each part's settings over it. A fault names the line that set the key."""
    content, origins = dict(base.content), dict(base.origins)
    for keys, settings in parts:
        content = changed(content, rules_beside(settings, Path(sweep.source)))
        origins = {at: line for at, line in origins.items() if at[0] not in settings}
        origins |= {(key,): sweep.where((*keys, key)) for key in settings}
        origins |= {at[len(keys) :]: line for at, line in sweep.origins.items() if _is_in(at, keys)}
    return check_recipe(Document(sweep.source, content, origins))


def _locate(start_from: str | None, file: Path) -> str | None:
    """A run folder is looked for beside the file that names it, and then in the current folder."""
    if start_from is None or start_from.strip().lower() in BUILT_IN:
        return start_from
    for place in (file.parent, Path()):
        with contextlib.suppress(OSError):  # such as a name that is too long
            if is_run(folder := place / user_path(start_from)):
                return str(folder.absolute())
    return start_from  # only a run that has yet to be made needs it, and that one will say so


def plan_runs(path: Path) -> list[Run]:
    """Every variant × every combination of the grid × every seed."""
    document = read_yaml(path)
    sweep = validate(SweepFile, document)
    variants = sweep.variants or {"": {}}
    count = len(variants) * len(sweep.seeds) * math.prod(map(len, sweep.grid.values()))
    if count > MAX_RUNS:
        raise InputError(f"{path} makes more runs than the limit of {MAX_RUNS:,}.")
    parts = {("set",): sweep.set} | {("variants", name): v for name, v in variants.items()}
    for keys, settings in (parts | {("grid",): sweep.grid}).items():
        if "seed" in settings:
            raise InputError(f"{document.where((*keys, 'seed'))}: list seeds under seeds.")
        if keys != ("grid",) and (both := settings.keys() & sweep.grid.keys()):
            key = min(both)
            raise InputError(f"{document.where((*keys, key))}: {quoted(key)} is in the grid too.")

    try:
        base_path = find_config(sweep.recipe, beside=path.parent)
        base = read_recipe(base_path)
    except InputError as error:
        raise InputError(f"{document.where(('recipe',))}: {error}") from None
    check_recipe(base)
    runs: dict[Path, Run] = {}
    for (variant, own), values, seed in product(
        variants.items(), product(*sweep.grid.values()), sweep.seeds
    ):
        point = dict(zip(sweep.grid, values, strict=True))
        layers = [(("set",), sweep.set), (("variants", variant), own), (("grid",), point)]
        recipe = _recipe(base, document, [*layers, (("seeds",), {"seed": seed})])
        resolved = recipe.model_dump(mode="json") | {"rules": title(recipe.rules)}
        words = [variant, *(f"{key}={resolved[key]}" for key in point)]
        setting = ", ".join(filter(None, words)) or Path(sweep.recipe).stem.lower()
        named_in = path if any("start_from" in part for _, part in layers) else base_path
        start = _locate(recipe.start_from, named_in)
        run = Run(setting, recipe, Path(_folder_name(setting), f"seed-{seed}"), start)
        if runs.setdefault(run.folder, run) is not run:
            keys = ("seeds",) if sweep.seeds.count(seed) > 1 else ("grid",)
            raise InputError(f"{document.where(keys)}: the run {quoted(run.name)} comes twice.")
    if len({run.recipe.game for run in runs.values()}) > 1:
        raise InputError(f"{path} mixes solitaire and versus runs, which share no measure.")
    return list(runs.values())
