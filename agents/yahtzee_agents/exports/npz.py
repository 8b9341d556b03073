"""Games as one NumPy archive, with a row for each move."""

import shutil
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from yahtzee_agents.evaluation.recording import Recording


def write_npz(draft: Path, recordings: Iterable[Recording], about: dict[str, str]) -> None:
    """An array's header needs its length, so each column goes to a temporary file first."""
    headers: dict[str, dict[str, Any]] = {}
    moves = 0
    for columns, moved in recordings:
        moves += int(moved.sum())
        for name, column in columns.items():
            rows = np.ascontiguousarray(column[moved])
            headers[name] = npy.header_data_from_array_1_0(rows)
            headers[name]["shape"] = (moves, *rows.shape[1:])
            with draft.with_name(name).open("ab") as file:
                file.write(rows.data)
    with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, header in headers.items():
            with (
                archive.open(f"{name}.npy", "w", force_zip64=True) as member,
                draft.with_name(name).open("rb") as waiting,
            ):
                npy.write_array_header_1_0(member, header)
                shutil.copyfileobj(waiting, member)
            draft.with_name(name).unlink()
        for name, text in about.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, np.array(text))
