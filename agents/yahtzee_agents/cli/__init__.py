"""The `yahtzee` command. Each command parses, calls the library and prints.

Commands import the library when they run, so that `--help` is quick.
"""

from yahtzee_agents.cli import exporting, grading, playing, training
from yahtzee_agents.cli.common import app, main

__all__ = ["app", "main"]

for _command in (  # in the order of `--help`
    training.train,
    grading.evaluate,
    playing.review,
    playing.advise,
    playing.play,
    training.sweep,
    grading.duel,
    grading.exploitability,
    playing.rules,
    exporting.dataset,
    exporting.export,
    training.benchmark,
    grading.exam,
):
    app.command(cls=playing.Command if _command is playing.play else None)(_command)
