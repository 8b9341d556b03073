"""Finding and reading recipes, and changes to them."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from yahtzee_agents.algorithms.recipe import (
    ALGORITHMS,
    DEFAULT,
    Recipe,
    check_recipe,
    family_of,
    foreign_keys,
)
from yahtzee_env import InputError, resolve_rules
from yahtzee_env.game import presets
from yahtzee_env.game.rules import has_default_card, preset
from yahtzee_env.support.documents import Document, parse_yaml, read_yaml, user_path
from yahtzee_env.support.errors import quoted, suggestion


def shipped_folder() -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "configs"
    return in_wheel if in_wheel.is_dir() else package.parents[1] / "configs"


def find_config(name: str | Path, kind: str = "recipe", beside: Path | None = None) -> Path:
    """A file's path, or the name of a recipe or sweep that ships with the package."""
    folder = shipped_folder() / ("sweeps" if kind == "sweep" else "")
    shipped = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    path = user_path(name, "config")
    for candidate in ((beside or Path()) / path, path, shipped.get(str(name).strip().lower())):
        if candidate is not None and candidate.is_file():
            return candidate
    raise InputError(
        f"{quoted(str(name))} is neither a file nor a shipped {kind}. {suggestion(name, shipped)}"
    )


def parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    """The values of `--set key=value`, each read as YAML."""
    values: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not (key and equals and text):
            raise InputError(f"--set takes key=value, such as seed=1, not {quoted(setting)}.")
        if key in values:
            raise InputError(f"--set gives {quoted(key)} twice. Keep one.")
        # A path is not YAML: it may hold # or : and may look like a number.
        is_path = key == "start_from" or (key == "rules" and text[0] not in "{'\"")
        is_path = is_path and text != "null"
        values[key] = text if is_path else parse_yaml(text, f"--set {key[:40]}", False).content
    return values


def _plain(value: Any) -> Any:
    """A value from a program, as a file would give it."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, type):
        return f"{value.__module__}:{value.__qualname__}"
    if isinstance(value, os.PathLike):  # in full, so that Path("ppo") stays a folder
        return str(user_path(Path(value)).absolute())
    if isinstance(value, list | tuple):
        return [item.item() if isinstance(item, np.generic) else item for item in value]
    return value


def rules_beside(settings: Any, file: Path) -> Any:
    """The settings, with a rules file looked for beside the `file` that names it."""
    named = settings.get("rules") if isinstance(settings, dict) else None
    if isinstance(named, str) and named.strip().lower() not in presets.NAMES:
        beside = file.parent / user_path(named)
        if os.path.isfile(beside):  # noqa: PTH113 - Path raises if the name is too long
            return settings | {"rules": beside}
    return settings


def changed(settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Where the settings are for another preset's card, new rules are changes to that preset."""
    own = str(settings.get("rules")).strip().lower()
    if "rules" in changes and own in presets.NAMES and not has_default_card(preset(own)):
        with contextlib.suppress(InputError):  # `validate` says where the fault is
            return settings | changes | {"rules": resolve_rules(changes["rules"], own)}
    return settings | changes


def read_recipe(file: Path) -> Document:
    document = read_yaml(file)
    document.content = rules_beside(document.content, file)
    return document


def base_for(recipe: Document, changes: Mapping[str, Any]) -> Document:
    """What `changes` apply to. Another learner takes from a shipped recipe only what it can use."""
    name, file = family_of(changes.get("algorithm")), Path(recipe.source).resolve()
    if name not in ALGORITHMS or file.parent != shipped_folder().resolve():
        return recipe
    if file.stem == "default" and name != DEFAULT:  # each learner has its own defaults
        return Document(recipe.source, {})
    unusable = set(foreign_keys(name))
    if not ALGORITHMS[name].has_torch_backend:
        unusable.add("backend")
    usable = {key: value for key, value in recipe.as_dict().items() if key not in unusable}
    return Document(recipe.source, usable, recipe.origins)


def load_recipe(
    config: str | Path = "default",
    overrides: Mapping[str, Any] | None = None,
    origin: str = "--set",
) -> Recipe:
    """`origin` is what a message calls the place that `overrides` came from."""
    document = base_for(read_recipe(find_config(config)), overrides or {})
    if overrides and isinstance(document.content, dict):
        plain = {key: _plain(value) for key, value in overrides.items()}
        document.content = changed(document.content, plain)
        document.origins |= {(key,): origin for key in overrides}
    return check_recipe(document)
