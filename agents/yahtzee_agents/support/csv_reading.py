"""Reading columns of text and numbers from a CSV file, as programs and spreadsheets save one.

The separator is the one that splits some line into the required headers. `csv.Sniffer` fails on a
title line or a short row, and can take decimal commas for separators. Libraries that parse local
number formats, such as Babel, need the locale, which a CSV file does not give.
"""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from yahtzee_agents.support.csv_writing import as_cell
from yahtzee_env import InputError
from yahtzee_env.support.documents import read_text
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.strings import bare, plain

MAX_BYTES = 32 * 2**20
_SEPARATORS = ",;\t|"
_MISSING = ("", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null")
# A pattern for each decimal mark. The other mark may separate thousands.
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[-+]?(\d+|[1-9]\d?\d?([{other} _'\u2019]\d\d\d)+|(?=[{mark}]\d))"
        rf"([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


class Row(NamedTuple):
    where: str
    texts: dict[str, str]  # by column; empty cells are left out
    numbers: dict[str, float]


def _text(path: Path) -> str:
    with path.open("rb") as file:
        if file.read(4) in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    # Names that look the same must be the same, or one run would be read as two.
    return unicodedata.normalize("NFC", read_text(path, MAX_BYTES)).replace("\xa0", " ")


def _lines(path: Path, text: str, separator: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells) and not cells[0].startswith("# "):
                yield f"{path}, line {reader.line_num}", cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: not valid CSV ({error}).") from None


def _cells(
    path: Path, columns: Mapping[str, Sequence[str]], needed: Sequence[str]
) -> tuple[list[tuple[str, dict[str, str]]], str]:
    """The rows under the headers, and their separator. A title or notes may come first."""
    text = _text(path)
    known = {bare(name): column for column, others in columns.items() for name in (column, *others)}
    fewest_missing = list(needed)
    for separator in _SEPARATORS:
        lines = _lines(path, text, separator)
        for where, headers in lines:
            names = [known.get(bare(header), "") for header in headers]
            if missing := [column for column in needed if column not in names]:
                fewest_missing = min(fewest_missing, missing, key=len)
                continue
            if twice := [column for column in columns if names.count(column) > 1]:
                raise InputError(f"{where}: two columns give {twice[0]}. Keep one.")
            return [_named(at, cells, names) for at, cells in lines if cells != headers], separator
    raise InputError(
        f"{path} has no column called {' or '.join(fewest_missing)}. "
        f"One line must name its columns, from: {', '.join(columns)}."
    )


def _named(where: str, cells: list[str], names: list[str]) -> tuple[str, dict[str, str]]:
    if any(cells[len(names) :]):
        raise InputError(f"{where} has more cells than there are columns. Quote any with a comma.")
    return where, {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}


def _normalised(cell: str) -> str:
    return plain(cell).replace("−", "-").removeprefix("'")


def _decimal_marks(cells: Iterable[str], separator: str) -> str:
    """The possible decimal marks. The first number that fits only one of them decides."""
    for cell in map(_normalised, cells):
        marks = [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            return marks[0]
    return "." if separator == "," else ".,"


def _number(where: str, column: str, cell: str, marks: str) -> float:
    text = _normalised(cell)
    values = {
        float(re.sub(rf"[^-+\de{mark}]", "", text).replace(",", "."))
        for mark in marks
        if _NUMBER_PATTERNS[mark].fullmatch(text)
    }
    if len(values) > 1:
        raise InputError(
            f"{where}: {column} {quoted(cell)} may be {min(values):g} or {max(values):g}. "
            "Save the file with commas between cells, and points for decimals."
        )
    if not values or not math.isfinite(value := values.pop()):
        example = f"1250{marks[0]}5"
        raise InputError(f"{where}: {column} must be a number like {example}, not {quoted(cell)}.")
    return value


def _unescaped(cell: str) -> str:
    """`cell` without the apostrophe that `as_cell` puts before a name such as `=x` or `007`."""
    return cell[1:] if as_cell(cell[1:]) == cell else cell


def read_sheet(
    path: Path,
    texts: Mapping[str, Sequence[str]],
    numbers: Mapping[str, Sequence[str]],
    needed: Sequence[str],
) -> list[Row]:
    """The rows of a CSV file. Raises InputError if it is invalid or lacks a `needed` column.

    `texts` and `numbers` map each column to read to the other headers that it may have.
    """
    rows, separator = _cells(path, {**texts, **numbers}, needed)
    marks = _decimal_marks((row.get(name, "") for _, row in rows for name in numbers), separator)
    return [
        Row(
            where,
            {name: _unescaped(cell) for name, cell in row.items() if name in texts},
            {
                name: _number(where, name, cell, marks)
                for name, cell in row.items()
                if name in numbers and plain(cell) not in _MISSING
            },
        )
        for where, row in rows
    ]
