"""Describing a game, for `yahtzee rules`."""

import math
from typing import Any

from yahtzee_env import RulesLike, resolve_rules
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.settings import KEYS
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.value_tables import value_table_shape
from yahtzee_env.solver import Solver
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.text.describing import describe_boxes, describe_game


def describe_rules(rules: RulesLike = "classic") -> dict[str, Any]:
    """Describe a game: its rules, its sizes and its optimum. This solves the game, if possible.

    Args:
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`.

    Returns:
        What `yahtzee rules RULES --json` prints: `rules`, each attribute of `Rules`, a
        `description` in sentences, `actions`, `observation_size`, `seat_size`, `solver_entries`,
        `optimum` and `unsolved`. Each of the `boxes` has its `name`, what it `needs` and `pays` in
        words, and the `most` that it pays. If the game is too large to solve, `optimum` is None and
        `unsolved` gives the reason.

    Raises:
        InputError: If `rules` does not describe a game.
    """
    rules = resolve_rules(rules)
    layout, book = layout_of(rules), rulebook_of(rules)
    try:
        optimum, unsolved = Solver(rules).optimum, None
    except TooLargeError as error:
        optimum, unsolved = None, str(error)
    return {
        "rules": str(rules),
        **{key: getattr(rules, key) for key in KEYS if key != "boxes"},
        "boxes": [
            {"name": name, "needs": needs, "pays": pays, "most": int(most)}
            for (name, needs, pays), most in zip(
                describe_boxes(rules), book.most_points, strict=True
            )
        ],
        "description": describe_game(rules),
        "actions": book.n_actions,
        "observation_size": layout.size,
        "seat_size": layout.seat_size,
        "solver_entries": math.prod(value_table_shape(book)),
        "optimum": optimum,
        "unsolved": unsolved,
    }
