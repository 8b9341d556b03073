"""Writing CSV files of any length atomically, so that spreadsheets read names as text."""

import codecs
import contextlib
import csv
import io
import mmap
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from yahtzee_env.support.storage import real_path, write_atomically
from yahtzee_env.support.strings import plain, printable

AddRows = Callable[[Iterable[Sequence[object]]], None]
Write = Callable[..., None]  # takes a path and the pieces of its content
_READ_AS_MORE_THAN_TEXT = re.compile(r"[=+\-@].*|\.?\d[\d .,:/%e+\-]*|true|false")


def as_cell(name: str) -> str:
    """Add an apostrophe to a name that a spreadsheet would read as a formula, number or date."""
    text = printable(name)
    return f"'{text}" if _READ_AS_MORE_THAN_TEXT.fullmatch(plain(text)) else text


def box_columns(names: Iterable[str]) -> list[str]:
    """The prefix is needed because a box may be called `score`, or start like a formula."""
    return [f"box_{printable(name)}" for name in names]


def csv_lines(rows: Iterable[Sequence[object]]) -> bytes:
    lines = io.StringIO()
    # Unquoted text would be split by a spreadsheet whose separator is the semicolon.
    csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return lines.getvalue().encode()


@contextlib.contextmanager
def csv_file(
    path: Path | None, heads: Sequence[str], write: Write = write_atomically
) -> Iterator[AddRows | None]:
    """A function that adds rows, or None without a path. The file appears when the block ends."""
    if path is None:
        yield None
        return
    is_ascii, folder = True, real_path(path).parent
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as spool:

        def add(rows: Iterable[Sequence[object]]) -> None:
            nonlocal is_ascii
            lines = csv_lines(rows)
            is_ascii &= lines.isascii()
            spool.write(lines)

        add([heads])
        yield add
        spool.flush()
        with (
            mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ) as held,
            memoryview(held) as all_,
        ):
            # Excel needs a byte-order mark to read UTF-8, but some other readers fail on one.
            write(path, b"" if is_ascii else codecs.BOM_UTF8, all_)
