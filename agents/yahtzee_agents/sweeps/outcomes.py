"""Reading what finished runs and sweeps have left in their folders."""

import contextlib
from pathlib import Path
from typing import Annotated

from pydantic import Field

from yahtzee_agents.run_folder import RESULT_FILE, RUN_FORMAT_VERSION
from yahtzee_agents.schema import Schema, check_format, validate
from yahtzee_agents.sweeps.plan import folder_name
from yahtzee_env.support.documents import read_json
from yahtzee_env.support.errors import InputError

SUMMARY_FILE = "results.json"


class Result(Schema):
    format_version: int
    steps: int
    seconds: float
    validations: Annotated[list[dict[str, float]], Field(min_length=1)]


def read_result(folder: Path) -> Result:
    document = read_json(folder / RESULT_FILE)
    check_format(document, "run's result", RUN_FORMAT_VERSION)
    return validate(Result, document)


def setting_of(run: Path) -> str | None:
    """What its sweep calls the setting of the run in this folder, if it is in one."""
    above = run.absolute().parent
    with contextlib.suppress(OSError, InputError, KeyError, TypeError, AttributeError):
        names = [row["name"] for row in read_json(above.parent / SUMMARY_FILE).content["settings"]]
        return {folder_name(name): name for name in names}[above.name]  # type: ignore[no-any-return]
    return above.name if run.name.startswith("seed-") else None
