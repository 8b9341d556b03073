"""A sweep file, the runs that it stands for, and their folders."""

import contextlib
import functools
import hashlib
import json
import math
import re
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from yahtzee_agents.algorithms.recipe import (
    DEFAULT,
    PLACEMENT_KEYS,
    Recipe,
    check_recipe,
    family_of,
)
from yahtzee_agents.players.loading import is_built_in
from yahtzee_agents.support.run_folder import (
    CHECKPOINT_FILE,
    RECIPE_FILE,
    RUN_FORMAT_VERSION,
    START_FOLDER,
    is_run,
)
from yahtzee_agents.support.schema import Schema, Whole, check_format, validate
from yahtzee_agents.training.recipes import (
    base_for,
    changed,
    find_config,
    read_recipe,
    rules_beside,
    shipped_folder,
)
from yahtzee_env import InputError
from yahtzee_env.game.rules import title
from yahtzee_env.support.documents import Document, Keys, read_json, read_yaml, user_path
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.storage import write_atomically

MAX_RUNS = 1000
SUMMARY_FILE = "results.json"
_PLANNED_FILE = "planned.json"
# How version 1's `quick` differs from today's.
_FIRST_QUICK = {"total_timesteps": 2_000_000, "share_keep_weights": False}
# The sweep's own files, and the names that Windows keeps for devices.
_RESERVED = r"hparams|results\.json|curves\.(png|csv)|con|prn|aux|nul|com\d|lpt\d"

_Settings = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]
_Parts = list[tuple[Keys, dict[str, Any]]]  # settings, each with its place in the sweep file
_AsList = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class SweepFile(Schema):
    recipe: str = "quick"
    seeds: Annotated[list[Whole], Field(min_length=1)] = [0]  # noqa: RUF012
    set: _Settings = {}  # noqa: RUF012
    variants: dict[str, _Settings] = {}  # noqa: RUF012
    grid: dict[str, Annotated[list[Any], _AsList, Field(min_length=1)]] = {}  # noqa: RUF012


class Run(NamedTuple):
    setting: str  # the name that its seeds share
    recipe: Recipe
    folder: Path  # within the sweep's
    start: str | None  # the recipe's start_from, with a run folder made absolute

    @property
    def name(self) -> str:
        return f"{self.setting}, seed {self.recipe.seed}"


class _Planned(Schema):
    """`start_from` as written in the sweep file, which identifies the run even if folders move."""

    format_version: int = RUN_FORMAT_VERSION
    start_from: str


def _folder_name(setting: str) -> str:
    """A name for the setting's folder that is unique, and safe on every file system."""
    safe = re.sub(r"[^a-z0-9_=.]+", "-", setting.lower()).strip("-.")[:60]
    if safe == setting and not re.fullmatch(_RESERVED, safe):
        return safe
    return f"{safe}-{hashlib.sha256(ascii(setting).encode()).hexdigest()[:6]}".lstrip("-")


def _read_base(
    name: str, where: str, beside: Path, is_from_version_1: bool
) -> tuple[Path, Document]:
    try:
        path = find_config(name, beside=beside)
        base = read_recipe(path)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if is_from_version_1 and path == shipped_folder() / "quick.yaml":
        base.content |= _FIRST_QUICK
    check_recipe(base)
    return path, base


def _base_name(sweep: SweepFile, document: Document, parts: _Parts) -> tuple[str, str]:
    """The base recipe's name, and where it is set. The last part that names one wins."""
    for keys, settings in reversed(parts):
        if "recipe" in settings:
            name, where = settings["recipe"], document.where((*keys, "recipe"))
            if not isinstance(name, str):
                raise InputError(f"{where}: recipe must be a name or a path, not {quoted(name)}.")
            return name, where
    learners = [settings["algorithm"] for _, settings in parts if "algorithm" in settings]
    is_other = learners and family_of(learners[-1]) != DEFAULT
    if is_other and "recipe" not in sweep.model_fields_set:  # `quick` has keys that it may lack
        return str(shipped_folder() / "default.yaml"), document.source
    return sweep.recipe, document.where(("recipe",))


def _recipe(base: Document, sweep: Document, parts: _Parts) -> Recipe:
    """The base recipe with each part's settings applied. An error names the key's line."""
    base = base_for(base, {key: value for _, given in parts for key, value in given.items()})
    content, origins = dict(base.content), dict(base.origins)
    for keys, given in parts:
        settings = {key: value for key, value in given.items() if key not in ("recipe", "seeds")}
        content = changed(content, rules_beside(settings, Path(sweep.source)))
        origins = {at: line for at, line in origins.items() if at[0] not in settings}
        origins |= {(key,): sweep.where((*keys, key)) for key in settings}
        # The places inside a setting's value, such as one box of its rules.
        inner = (at for at in sweep.origins if at[: len(keys)] == keys and len(at) > len(keys) + 1)
        origins |= {at[len(keys) :]: sweep.origins[at] for at in inner}
    return check_recipe(Document(sweep.source, content, origins))


def _locate(start_from: str | None, file: Path) -> str | None:
    """A run folder is looked for beside the file that names it, and then in the current folder."""
    if start_from is None or is_built_in(start_from):
        return start_from
    for place in (file.parent, Path()):
        with contextlib.suppress(OSError):  # such as a name that is too long
            if is_run(folder := place / user_path(start_from)):
                return str(folder.absolute())
    return start_from  # only a new run needs it, and creating that run reports the error


def _seeds(sweep: SweepFile, document: Document, variant: str) -> tuple[Keys, list[int]]:
    """A variant's own seeds or else the sweep's, with their place in the file."""
    if "seeds" not in (own := sweep.variants.get(variant, {})):
        return ("seeds",), sweep.seeds
    keys = "variants", variant, "seeds"
    alone = Document(document.source, {"seeds": own["seeds"]}, {("seeds",): document.where(keys)})
    return keys, validate(SweepFile, alone).seeds


def _check_keys(sweep: SweepFile, document: Document) -> None:
    """Refuse a key that another part of the file would silently override."""
    parts = {("set",): sweep.set} | {("variants", k): v for k, v in sweep.variants.items()}
    for keys, settings in (parts | {("grid",): sweep.grid}).items():
        for key in ("seed",) if keys[0] == "variants" else ("seed", "seeds"):
            if key in settings:
                raise InputError(f"{document.where((*keys, key))}: list seeds under seeds.")
        if keys != ("grid",) and (both := settings.keys() & sweep.grid.keys()):
            key = min(both)
            raise InputError(f"{document.where((*keys, key))}: {quoted(key)} is in the grid too.")


def plan_runs(path: Path, is_from_version_1: bool = False) -> list[Run]:
    """Every variant × every combination of the grid × every seed.

    A sweep that version 1 began goes on with that version's `quick`, so that its runs compare.
    """
    document = read_yaml(path)
    sweep = validate(SweepFile, document)
    variants = sweep.variants or {"": {}}
    seeds = {variant: _seeds(sweep, document, variant) for variant in variants}
    grid_size = math.prod(map(len, sweep.grid.values()))
    if grid_size * sum(len(listed) for _, listed in seeds.values()) > MAX_RUNS:
        raise InputError(f"{path} makes more runs than the limit of {MAX_RUNS:,}.")
    _check_keys(sweep, document)

    read_base = functools.cache(_read_base)
    runs: dict[Path, Run] = {}
    for (variant, own), values in product(variants.items(), product(*sweep.grid.values())):
        point = dict(zip(sweep.grid, values, strict=True))
        parts: _Parts = [(("set",), sweep.set), (("variants", variant), own), (("grid",), point)]
        base_name, where = _base_name(sweep, document, parts)
        base_path, base = read_base(base_name, where, path.parent, is_from_version_1)
        start_named_in = path if any("start_from" in part for _, part in parts) else base_path
        place, listed = seeds[variant]
        for seed in listed:
            recipe = _recipe(base, document, [*parts, (place, {"seed": seed})])
            shown = recipe.model_dump(mode="json")
            shown |= {"rules": title(recipe.rules), "recipe": base_name}
            words = [variant, *(f"{key}={shown[key]}" for key in point)]
            setting = ", ".join(filter(None, words)) or Path(base_name).stem.lower()
            folder = Path(_folder_name(setting), f"seed-{seed}")
            run = Run(setting, recipe, folder, _locate(recipe.start_from, start_named_in))
            if runs.setdefault(folder, run) is not run:
                twice = document.where(place if listed.count(seed) > 1 else ("grid",))
                raise InputError(f"{twice}: the run {quoted(run.name)} comes twice.")
    if len({run.recipe.game for run in runs.values()}) > 1:
        raise InputError(f"{path} mixes solitaire and versus runs, which share no measure.")
    if len({run.recipe.target for run in runs.values()}) > 1:
        raise InputError(f"{path} has runs that differ in target, and so share no measure.")
    return list(runs.values())


def _is_same_run(run: Run, folder: Path) -> bool:
    from yahtzee_agents.training.run import read_run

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


def prepare(run: Run, folder: Path, is_remote: bool, trust_code: bool = False) -> None:
    """Create the run in `folder`, or check that the one there is the same run."""
    from yahtzee_agents.training.run import create_run, save_start

    if not (folder / RECIPE_FILE).exists():
        recipe = run.recipe.model_copy(update={"start_from": run.start})
        create_run(recipe, folder, here=not is_remote, trust_code=trust_code)
        if run.recipe.start_from is not None:
            planned = _Planned(start_from=run.recipe.start_from).model_dump()
            write_atomically(folder / _PLANNED_FILE, json.dumps(planned, indent=2) + "\n")
    elif not _is_same_run(run, folder):
        raise InputError(
            f"{folder} holds a run with other settings. Rename the setting, or change --out."
        )
    has_start = any((folder / name).exists() for name in (START_FOLDER, CHECKPOINT_FILE))
    if is_remote and run.recipe.start_from and not has_start:
        save_start(folder, trust_code)  # a worker cannot see the folder that start_from names


def setting_of(run: Path) -> str | None:
    """The name of the sweep's setting that this run belongs to, or None outside a sweep."""
    above = run.absolute().parent
    with contextlib.suppress(OSError, InputError, KeyError, TypeError, AttributeError):
        names = [row["name"] for row in read_json(above.parent / SUMMARY_FILE).content["settings"]]
        return {_folder_name(name): name for name in names}[above.name]  # type: ignore[no-any-return]
    return above.name if run.name.startswith("seed-") else None
