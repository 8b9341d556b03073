"""The exact solution of Yahtzee for one player or two, and grading by it."""

from yahtzee_env.solver.solver import Solver
from yahtzee_env.solver.table_solver import TableSolver
from yahtzee_env.solver.wrappers import RecordRegret, RecordRegretVector

__all__ = ["RecordRegret", "RecordRegretVector", "Solver", "TableSolver"]
