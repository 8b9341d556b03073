"""The exam as the Inspect task `yahtzee_env/exam`. Inspect loads this through an entry point."""

import math

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import (
    Metric,
    SampleScore,
    Score,
    Scorer,
    Target,
    grouped,
    mean,
    metric,
    scorer,
)
from inspect_ai.solver import TaskState, generate

from yahtzee_agents.evaluation.exams import exam_id, exam_questions
from yahtzee_agents.evaluation.statistics import mean_of
from yahtzee_agents.exports.questions import as_row, grade_reply
from yahtzee_env import resolve_rules
from yahtzee_env.solver.points import BEST_WITHIN
from yahtzee_env.text.prompts import Prompter
from yahtzee_env.text.replies import ILLEGAL, UNREAD


@metric  # type: ignore[untyped-decorator]
def ci95() -> Metric:
    def ends(scores: list[SampleScore]) -> dict[str, float]:
        interval = mean_of([one.score.as_float() for one in scores] or [0]).ci95
        return dict(zip(("low", "high"), interval or (math.nan, math.nan), strict=True))

    return ends


_RATES = ("best_move_rate", "unreadable_reply_rate", "illegal_move_rate")
_REGRET = [mean(), ci95(), grouped(mean(), "decision", all=False)]


@scorer(metrics={"regret": _REGRET} | {rate: [mean()] for rate in _RATES})  # type: ignore[untyped-decorator]
def answer_key() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        regret, status = grade_reply(state.output.completion, state.metadata)
        rates = regret <= BEST_WITHIN, status in UNREAD, status == ILLEGAL
        return Score(
            value={"regret": regret} | dict(zip(_RATES, map(float, rates), strict=True)),
            explanation=f"The reply was {status}. The best move is: {target.text}",
        )

    return score


def exam(
    rules: str | list[str] = "classic", legal_moves: bool = False, template: str | None = None
) -> Task:
    """The exam of a game. The arguments are those of `YahtzeeText-v0`."""
    if isinstance(rules, list):  # Inspect splits `-T rules=base=tiny,faces=4` at the comma
        rules = ",".join(rules)
    game, prompter = resolve_rules(rules), Prompter(legal_moves, template)
    rows = [as_row(question, game, prompter) for question in exam_questions(game)]
    samples = [Sample(row.pop("prompt"), target=row["best_move"], metadata=row) for row in rows]
    return Task(samples, solver=generate(), scorer=answer_key(), version=exam_id(game))


# Inspect names a task after its package, which in an editable install it finds only by the
# distribution's name.
exam.__module__ = "yahtzee_env"
task(exam)
