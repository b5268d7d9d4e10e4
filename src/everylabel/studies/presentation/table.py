"""A table as it is read, apart from any markup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd


@dataclass(frozen=True)
class Cell:
    text: str
    is_best: bool = False
    see: str = ""  # the file stem of another table, to which the cell links
    numbers: Mapping[str, float] = field(default_factory=dict)  # for the CSV file, by what ends their column's name


@dataclass(frozen=True)
class Panel:
    """A header, and rows that each start with their name."""

    header: list[str]
    rows: list[list[Cell]]

    @classmethod
    def of_columns(cls, header: list[str], columns: Sequence[Sequence[Cell]]) -> "Panel":
        return cls(header, [list(row) for row in zip(*columns, strict=True)])


@dataclass(frozen=True)
class Section:
    """Panels that stand one below the other, under a caption that says what produced them."""

    caption: str
    panels: list[Panel]


@dataclass(frozen=True)
class Table:
    title: str
    sections: list[Section]
    sheet: pd.DataFrame  # the same figures as one rectangle, for the CSV file
    notes: list[str] = field(default_factory=list)
    is_prose: bool = False  # its cells are sentences, which wrap


def figure_cell(mean: float, spread: float, decimals: int) -> Cell:
    """A mean ± its deviation or half its interval. Either may be NaN."""
    shown = [f"{value:z.{decimals}f}" for value in (mean, spread) if pd.notna(value)]
    return Cell(" ± ".join(shown) or "–", numbers={"": mean, " std": spread})


def with_best_marked(cells: Sequence[Cell], *, more_is_better: bool = True) -> list[Cell]:
    """All cells that show the same mean as the best one are marked, so bold never hangs on a digit that is cut off."""
    means = pd.Series([cell.numbers.get("") for cell in cells], dtype=float).dropna()
    if means.empty:
        return list(cells)
    best = cells[int(means.idxmax() if more_is_better else means.idxmin())].text.split()[0]
    return [replace(cell, is_best=cell.text.split()[0] == best) for cell in cells]


def numbers_of(cells: Mapping[str, Cell]) -> dict[str, float]:
    """A part of a row of the CSV file, from cells by the name of their column."""
    return {name + end: round(value, 4) for name, cell in cells.items() for end, value in cell.numbers.items()}
