"""The rule for every file that a command is asked to write, and writing CSV files."""

import contextlib
import csv
import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from yahtzee_agents.support import interrupts
from yahtzee_agents.support.run_folder import TakenError, run_files
from yahtzee_env import InputError
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import check_type
from yahtzee_env.support.storage import (
    PARTIAL_SUFFIX,
    is_writable,
    note_read,
    real_path,
    watch_reads,
    write_atomically,
)
from yahtzee_env.support.strings import plain, printable

AddRows = Callable[[Iterable[Sequence[object]]], None]
IsOurs = Callable[[bytes], object]  # whether a file that starts so is one that we can make again

_START_BYTES = 2**24
_READ_AS_MORE_THAN_TEXT = re.compile(r"[=+\-@].*|\.?\d[\d .,:/%e+\-]*|true|false")


def as_cell(name: str) -> str:
    """Add an apostrophe to a name that a spreadsheet would read as a formula, number or date."""
    text = printable(name)
    return f"'{text}" if _READ_AS_MORE_THAN_TEXT.fullmatch(plain(text)) else text


def box_columns(names: Iterable[str]) -> list[str]:
    """The prefix is needed because a box may be called `score`, or start like a formula."""
    return [f"box_{printable(name)}" for name in names]


def _encoding(text: str) -> str:
    """Excel needs a byte-order mark to read UTF-8, but some other readers fail on one."""
    return "utf-8" if text.isascii() else "utf-8-sig"


def _csv_writer(file: TextIO) -> AddRows:
    # Unquoted text would be split by a spreadsheet whose separator is the semicolon.
    return csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    """The content of a CSV file that fits in memory."""
    lines = io.StringIO()
    _csv_writer(lines)(rows)
    return lines.getvalue().encode(_encoding(lines.getvalue()))


def is_ours(path: Path, test: IsOurs | None) -> bool:
    if not (test and path.is_file()):
        return False
    with path.open("rb") as file:
        return bool(test(file.read(_START_BYTES)))


class Outputs:
    """The outputs of one command. Make it first: each file that is read afterwards is an input.

    An input is never replaced. Any other file is replaced only with `overwrite`, or if it is a
    page, picture or summary of ours. Each output is claimed before the work, and checked again when
    it is written, since another process may have taken its name.
    """

    def __init__(self, overwrite: bool) -> None:
        check_type("overwrite", overwrite, bool | np.bool_, "True or False")
        self._overwrite, self._files_read = overwrite, watch_reads()
        self._claimed: dict[Path, IsOurs | None] = {}

    def protect(self, inputs: Iterable[object]) -> None:
        """Count the paths among these as inputs. A text file counts once it has been read."""
        for given in inputs:
            if isinstance(given, str | Path):
                note_read(user_path(given))

    def claim(self, path: Path, ours: IsOurs | None = None, folder: bool = False) -> Path:
        """Raise InputError unless this file, or `folder`, may be written. Load the inputs first."""
        target = real_path(path)
        if any(target.is_relative_to(one) or one.is_relative_to(target) for one in self._claimed):
            raise InputError(f"{path} is needed for two outputs. Give each its own name.")
        fits = not target.exists() or (target.is_dir() if folder else target.is_file())
        if not (fits and is_writable(target.parent)):
            raise InputError(f"{path} cannot be written. Name a file in a writable folder.")
        self._claimed[target] = ours
        self._check(path)
        return path

    def file(self, name: str, given: str | Path | None, ours: IsOurs | None = None) -> Path | None:
        """Claim the file that the argument `name` gives, if it gives one."""
        return None if given is None else self.claim(user_path(given, name), ours)

    def _check(self, path: Path) -> None:
        target = real_path(path)
        if not target.exists():
            return
        read = list(filter(os.path.exists, self._files_read()))
        folders = {one if one.is_dir() else one.parent for one in read}
        for one in (*read, *(file for folder in folders for file in run_files(folder))):
            if one.exists() and (target.samefile(one) or target in real_path(one).parents):
                raise InputError(f"{path} is an input of this command. Choose another name.")
        if not (self._overwrite or is_ours(target, self._claimed.get(target))):
            raise TakenError(
                f"{path} exists already. Choose another name, or replace it with --overwrite "
                "(overwrite=True in Python)."
            )

    def write(self, path: Path, *content: bytes | memoryview | str) -> None:
        self._check(path)
        write_atomically(path, *content)

    @contextlib.contextmanager
    def csv_file(
        self, given: str | Path | None, heads: Sequence[str], names: Iterable[str]
    ) -> Iterator[AddRows | None]:
        """A function that adds rows to any file `given`, which appears when the block ends.

        `names` is all the text in the rows that may not be ASCII.
        """
        if given is None:
            yield None
            return
        encoding = _encoding("".join([*heads, *names]))
        with (
            self.drafting(user_path(given, "csv")) as draft,
            draft.open("w", encoding=encoding, newline="") as file,
        ):
            add_rows = _csv_writer(file)
            add_rows([heads])
            yield add_rows

    @contextlib.contextmanager
    def drafting(self, path: Path, folder: bool = False) -> Iterator[Path]:
        """Claim `path`, and give a temporary path that takes its place if the block succeeds."""
        self.claim(path, folder=folder)
        target = real_path(path)
        scratch = tempfile.TemporaryDirectory(
            PARTIAL_SUFFIX, ".", target.parent, ignore_cleanup_errors=True
        )
        interrupts.cleanups.append(scratch.cleanup)
        with interrupts.kill_as_ctrl_c(), scratch:
            draft = Path(scratch.name, "draft" + path.suffix)
            try:
                yield draft
                for file in filter(Path.is_file, (draft, *draft.rglob("*"))):
                    with file.open("r+b") as written:
                        os.fsync(written.fileno())
                self._publish(draft, path, target)
            except OSError as error:
                if error.errno is None or scratch.name not in str(error.filename or draft):
                    raise
                # Name the file that the user knows, not the temporary one.
                raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
            finally:
                interrupts.cleanups.remove(scratch.cleanup)

    def _publish(self, draft: Path, path: Path, target: Path) -> None:
        try:
            target.hardlink_to(draft)  # unlike a rename, this fails if the name has just been taken
        except OSError:  # the name is taken, or this is a folder, or the file system has no links
            self._check(path)
            if target.exists():
                shutil.copymode(target, draft)
            if target.is_dir():  # a rename cannot replace a folder
                target.rename(draft.with_name("replaced"))
            draft.replace(target)
