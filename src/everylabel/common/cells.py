"""Reads the cells of a sheet that `read_sheet` has given, and reports the faulty ones by their file and line."""

import math
import unicodedata
from collections.abc import Iterable
from typing import Any, TypeVar

import pandas as pd

from everylabel.common.messages import InputError, and_more, log
from everylabel.common.spreadsheet import BLANKS, column_key, name_key

_MOST_REPORTED = 10

Rows = TypeVar("Rows", pd.Series, pd.DataFrame)


def find_column(header: Iterable[str], keys: Iterable[str]) -> str:
    """The column that has the first of these keys, as `column_key` gives them. Empty if there is none."""
    columns = {column_key(column): column for column in header}
    return next((columns[key] for key in keys if key in columns), "")


def first_column(sheet: pd.DataFrame, keys: Iterable[str]) -> pd.Series:
    """The cells of the column that `find_column` finds, without blanks. All are empty if there is none."""
    column = find_column(sheet.columns, keys)
    return without_blanks(sheet[column]) if column else pd.Series("", sheet.index, object)


def without_blanks(cells: Rows) -> Rows:
    """Empties the cells that only say that there is no value, such as NA."""
    return cells.mask(cells.isin([cell for cell in set(cells.to_numpy().flat) if cell.lower() in BLANKS]), "")


def as_number(cell: Any) -> float:
    """The cell's number, or NaN. A decimal comma is read as a point, and "81%" as 0.81."""
    text = unicodedata.normalize("NFKC", str(cell)).replace(",", ".").replace("−", "-")
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return math.nan


def as_numbers(cells: Rows) -> Rows:
    return cells.map(as_number).astype(float)


def place(rows: Rows) -> str:
    """Where the first of these rows stands, as in "labels.csv, line 7"."""
    return f"{rows.index.name}, line {rows.index[0]}"


def refuse(rows: Rows, fault: str, what: str = "such row") -> None:
    """Stops if there are any `rows`. The message is `fault`, formatted with the first, and counts the others."""
    if len(rows):
        raise InputError(f"{place(rows)}: {fault.format(rows.iloc[0])}{and_more(len(rows), what)}")


def warn(rows: Rows, fault: str, what: str = "such row") -> None:
    """Logs as a warning what `refuse` would stop with."""
    if len(rows):
        log.warning("warning: %s: %s%s", place(rows), fault.format(rows.iloc[0]), and_more(len(rows), what))


def one_spelling(names: pd.Series) -> pd.Series:
    """Names in a column that differ only in case or spaces become their most frequent spelling."""
    spellings: dict[str, list[str]] = {}
    for name in names.value_counts().sort_index().sort_values(ascending=False, kind="stable").index:
        spellings.setdefault(name_key(name).replace(" ", "").removesuffix("."), []).append(name)
    for usual, *others in [own for own in spellings.values() if len(own) > 1][:_MOST_REPORTED]:
        log.warning(
            'warning: %s: the %ss "%s" and "%s" differ only in case, spaces or format. All count as "%s".',
            *(place(names[names == others[0]]), names.name, '", "'.join(others), usual, usual),
        )
    return names.map({name: own[0] for own in spellings.values() for name in own})
