"""A plain function as an agent."""

import inspect
from collections.abc import Callable
from typing import Any

from yahtzee_env.support.arrays import Array, Bools, Floats


def _takes_masks(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind("observations", "masks")
    except TypeError:
        return False
    except ValueError:  # a compiled function may not tell
        pass
    return True


class FunctionAgent:
    """`function` is called as `act` is, or with the observations alone if it takes no more."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self._takes_masks = function, _takes_masks(function)
        self.rules = getattr(function, "rules", None)
        self.sees_table = getattr(function, "sees_table", False)
        self.sees_target = getattr(function, "sees_target", True)
        self.model_based = getattr(function, "model_based", False)
        self.opinion = getattr(function, "opinion", None)
        self.ignores_masks = getattr(function, "ignores_masks", False)
        self.fixed_batch = getattr(getattr(function, "__self__", function), "fixed_batch", True)
        self.probabilities = getattr(function, "probabilities", None)

    def act(self, observations: Floats, masks: Bools, **starts: Bools) -> Array:
        arguments = (observations, masks) if starts or self._takes_masks else (observations,)
        return self.function(*arguments, **starts)  # type: ignore[no-any-return]
