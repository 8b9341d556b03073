"""The exact solution of solitaire Yahtzee, and grading by it."""

from yahtzee_env.solver.solver import Solver
from yahtzee_env.solver.wrappers import RecordRegret, RecordRegretVector

__all__ = ["RecordRegret", "RecordRegretVector", "Solver"]
