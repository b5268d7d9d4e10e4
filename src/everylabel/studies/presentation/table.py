"""A table as it is read, apart from any markup."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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


def mean_and_deviation(values: pd.Series, decimals: int) -> Cell:
    """With the sample standard deviation, where there are two values to have one."""
    return figure_cell(values.mean(), values.std(), decimals)


def figure_cell(mean: float, deviation: float, decimals: int) -> Cell:
    """Either may be NaN."""
    shown = [f"{value:.{decimals}f}" for value in (mean, deviation) if pd.notna(value)]
    return Cell(" ± ".join(shown) or "–", numbers={"": mean, " std": deviation})


def numbers_of(cells: Mapping[str, Cell]) -> dict[str, float]:
    """A part of a row of the CSV file, from cells by the name of their column."""
    return {name + end: round(value, 4) for name, cell in cells.items() for end, value in cell.numbers.items()}
