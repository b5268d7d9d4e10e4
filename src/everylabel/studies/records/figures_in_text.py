"""Compares two renderings of a table by their figures alone: the first number in each cell, which is its mean."""

import csv
import io
import re
from itertools import zip_longest

_NUMBER = re.compile(r"[-−]?\d+(\.\d+)?(e[-+]?\d+)?")
# For each markup, what holds a row of a table, and what parts its cells.
_ROWS = {
    "md": (r"(?m)^\| (.*) \|$", r" \| "),
    "tex": (r"(?m)^(.*) \\\\$", r" & "),
    "html": (r"<tr>(.*?)</tr>", r"</t[dh]>"),
}


def differing_figure(name: str, stored: str, rebuilt: str) -> list[str]:
    """The first figure of the file `name` that is not the rebuilt table's, if any."""
    markup = name.rpartition(".")[2]
    if markup == "csv":
        pairs = _cells_of_shared_columns(stored, rebuilt)
    else:
        pairs = list(
            zip_longest(_cells_with_numbers(stored, markup), _cells_with_numbers(rebuilt, markup), fillvalue="")
        )
    for found, wanted in pairs:
        if not _agree(found, wanted):
            return [f'{name}: it has "{found}", where the runs give "{wanted}".']
    return []


def _cells_with_numbers(text: str, markup: str) -> list[str]:
    """The cells that hold a number, except the first of each row, which names it."""
    row, separator = _ROWS[markup]
    cells = (cell for own in re.findall(row, text.replace("$-$", "−")) for cell in re.split(separator, own)[1:])
    return [cell for cell in cells if _NUMBER.search(cell)]


def _cells_of_shared_columns(stored: str, rebuilt: str) -> list[tuple[str, str]]:
    """Pairs of cells, except those of intervals and of the counts of runs behind them."""
    found, wanted = (list(csv.DictReader(io.StringIO(text))) for text in (stored, rebuilt))
    if len(found) != len(wanted):
        return [(f"{len(found)} rows", f"{len(wanted)} rows")]
    return [
        (one[column], other[column])
        for one, other in zip(found, wanted, strict=True)
        for column in one
        if column in other and not column.endswith("ci95") and column != "runs"
    ]


def _agree(found: str, wanted: str) -> bool:
    """Whether two cells agree to the digits that `found` shows. Cells that both lack a number agree."""
    one, other = _NUMBER.search(found), _NUMBER.search(wanted)
    if not (one and other):
        return not (one or other)
    decimals = len(one[1] or ".") - 1
    gap = abs(float(one[0].replace("−", "-")) - float(other[0].replace("−", "-")))
    return gap <= 0.501 * 10**-decimals
