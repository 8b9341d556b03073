"""`sweep`: planning the runs, training them and summarising the results."""

import contextlib
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, StringConstraints

from yahtzee_agents.support.interrupts import handling
from yahtzee_agents.support.outputs import Outputs
from yahtzee_agents.support.run_folder import RESULT_FILE, locked
from yahtzee_agents.support.schema import Schema, validate
from yahtzee_agents.training.recipe_files import find_config
from yahtzee_agents.training.sweeps.cluster import connect, run_on_cluster
from yahtzee_agents.training.sweeps.folders import is_from_version_1, prepare
from yahtzee_agents.training.sweeps.local import Tell, run_locally
from yahtzee_agents.training.sweeps.plan import MAX_RUNS, plan_runs
from yahtzee_env.support.documents import Document, user_path
from yahtzee_env.support.errors import whole_number
from yahtzee_env.support.machine import usable_cores

_Address = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    BeforeValidator(lambda given: getattr(given, "scheduler_address", given)),
]


class _Arguments(Schema):
    file: Path
    out: Path | None
    scheduler: _Address | None
    tell: Tell


def sweep(
    file: str | Path,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    tell: Callable[[str], None] = lambda line: None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train each variant in a sweep file, at each point of its grid and on each seed.

    Finished runs are skipped and stopped ones are resumed, so calling this again completes a sweep.
    A run that fails does not stop the others.

    Args:
        file: A YAML sweep file, or the name of an included one: `"ablation"` or `"benchmark"`.
        out: The folder for the runs and the results. By default, `sweeps/` and the file's name.
        jobs: The number of local runs at a time. By default, as many as fit the cores.
        scheduler: The address of a Dask scheduler, or a Dask cluster, to train on.
        tell: Called with each line of progress.
        overwrite: Whether the results may replace files that no sweep wrote. Runs are always kept.

    Returns:
        What `results.json` holds: `folder`, `measure`, `settings` and `failed`. Each setting has
        its final `score` and the figure that its `measure` names, with 95% intervals across seeds.
        Each failed run has its `name` and `cause`. A notebook shows the dict as tables.

    Raises:
        InputError: If an argument or the file is invalid, or the scheduler does not answer. Also if
            `out` is in use, holds a run with the same name and other settings, or holds a file of
            the user's that the results would replace.
        KeyboardInterrupt: On Ctrl-C or SIGTERM, once the runs are saved.
    """
    outputs = Outputs(overwrite)
    arguments = {"file": file, "out": out, "scheduler": scheduler, "tell": tell}
    given = validate(_Arguments, Document("sweep", arguments))
    path = find_config(given.file, "sweep")
    root = Path("sweeps", path.stem) if given.out is None else user_path(given.out)
    runs = plan_runs(path, is_from_version_1(root))
    if jobs is None:
        threads = (1 if run.recipe.threads == "auto" else run.recipe.threads for run in runs)
        jobs = max(usable_cores() // max(threads), 1)
    else:
        jobs = whole_number("jobs", jobs, 1, MAX_RUNS)
        if given.scheduler:
            tell("--jobs is not used on a cluster, where each thread of a worker takes one run.")
    with contextlib.ExitStack() as stack:
        # Slurm and `kill` stop a sweep as Ctrl-C does.
        stack.enter_context(handling(signal.SIGTERM, signal.default_int_handler))
        client = given.scheduler and stack.enter_context(connect(given.scheduler))
        from yahtzee_agents.training.sweeps.results import claim_summary, summarise

        claim_summary(root, outputs)
        stack.enter_context(locked(root))
        for run in runs:
            prepare(run, root / run.folder, is_remote=client is not None)
        from yahtzee_agents.training.lifecycle import share_baselines

        share_baselines(root, [root / run.folder for run in runs])
        # The longest go first, so that no core waits at the end for a long run begun late.
        queue = sorted(runs, key=lambda run: -run.recipe.steps)
        left = {root / r.folder: r for r in queue if not (root / r.folder / RESULT_FILE).exists()}
        tell(f"{len(left)} of {len(runs)} runs to train, in {root}")
        ended: dict[str, str | None] = {}

        def on_end(folder: Path, failure: str | None) -> None:
            ended[left[folder].name] = failure
            outcome = f"FAILED: {failure}" if failure else "done"
            tell(f"[{len(ended)}/{len(left)}] {left[folder].name}: {outcome}")

        if client is None:
            run_locally(list(left), jobs, on_end, tell)
        else:
            run_on_cluster(list(left), client, on_end, tell)

        return summarise(root, runs, {name: why for name, why in ended.items() if why}, outputs)
