"""Checking for optional dependencies."""

import importlib

from yahtzee_env import InputError


def require(extra: str, purpose: str, *modules: str) -> None:
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise InputError(
                f"{purpose} needs the {extra} extra ({error}). "
                f'In the project\'s folder, run: pip install ".[{extra}]"'
            ) from None
