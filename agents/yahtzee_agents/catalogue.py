"""The facts about a game: its card, its sizes and its optimum."""

import math
from typing import Any

from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import RulesLike, resolve_rules
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.planner import future_shape
from yahtzee_env.solver import Solver
from yahtzee_env.solver.stored import TooLargeError
from yahtzee_env.text.describing import describe_boxes


def describe_rules(rules: RulesLike = "classic") -> dict[str, Any]:
    """What `yahtzee rules RULES --json` prints. A game that can be solved is solved."""
    rules = resolve_rules(rules)
    layout, book = layout_of(rules), rulebook_of(rules)
    try:
        optimum, unsolved = Solver(rules).optimum, None
    except TooLargeError as error:
        optimum, unsolved = None, str(error)
    return {
        "rules": str(rules),
        "dice": rules.dice,
        "faces": rules.faces,
        "rolls": rules.rolls,
        "boxes": [
            {"name": name, "needs": needs, "pays": pays, "most": int(most)}
            for (name, needs, pays), most in zip(
                describe_boxes(rules), book.most_points, strict=True
            )
        ],
        "actions": book.n_actions,
        "observation_size": layout.size,
        "seat_size": layout.seat_size,
        "solver_entries": math.prod(future_shape(book)),
        "optimum": optimum,
        "unsolved": unsolved,
    }
