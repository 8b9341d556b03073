"""A sweep from start to end."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from yahtzee_agents.documents import user_path
from yahtzee_agents.ppo.recipe import find_config
from yahtzee_agents.runs import RECIPE_FILE, RESULT_FILE, locked
from yahtzee_agents.sweeps.plan import MAX_RUNS, Run, plan_runs
from yahtzee_agents.sweeps.runners import connect, run_locally, run_on_cluster
from yahtzee_env.errors import InputError, whole_number


def _prepare(run: Run, folder: Path, travels: bool) -> None:
    from yahtzee_agents.ppo.run import create_run, read_run, save_start

    if not (folder / RECIPE_FILE).exists():
        create_run(run.recipe, folder)
    elif read_run(folder) != run.recipe:
        raise InputError(
            f"{folder} holds a run with other settings. Rename the setting, or change --out."
        )
    if travels and run.recipe.start_from and not (folder / RESULT_FILE).exists():
        save_start(folder)  # a worker cannot see the folder that start_from names


def sweep(
    file: str | Path,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    tell: Callable[[str], None] = lambda line: None,
) -> dict[str, Any]:
    """Train each run that is not yet finished, and return what `results.json` holds."""
    path = find_config(file, "sweep")
    runs = plan_runs(path)
    if jobs is None:
        jobs = max((os.cpu_count() or 1) // max(run.recipe.threads for run in runs), 1)
    whole_number("jobs", jobs, 1, MAX_RUNS)
    root = Path("sweeps", path.stem) if out is None else user_path(out)
    with contextlib.ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(connect(scheduler))
        root.mkdir(parents=True, exist_ok=True)
        stack.enter_context(locked(root))
        for run in runs:
            _prepare(run, root / run.folder, travels=client is not None)
        left = {root / r.folder: r for r in runs if not (root / r.folder / RESULT_FILE).exists()}
        tell(f"{len(left)} of {len(runs)} runs to train, in {root}")
        outcomes = run_on_cluster(list(left), client) if client else run_locally(list(left), jobs)
        failed = {}
        for count, (folder, failure) in enumerate(outcomes, start=1):
            if failure:
                failed[left[folder].name] = failure
            ending = f"FAILED: {failure}" if failure else "done"
            tell(f"[{count}/{len(left)}] {left[folder].name}: {ending}")

        from yahtzee_agents.sweeps.results import summarise

        return summarise(root, runs, failed)
