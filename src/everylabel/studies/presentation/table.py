"""A table as it is read, apart from any markup."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Cell:
    text: str
    is_best: bool = False
    see: str = ""  # the file stem of another table, to which the cell links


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


def mean_and_deviation(values: pd.Series, decimals: int) -> str:
    """With the sample standard deviation, where there are two values to have one."""
    values = values.dropna()
    if values.empty:
        return "–"
    mean = f"{values.mean():.{decimals}f}"
    return f"{mean} ± {values.std():.{decimals}f}" if len(values) > 1 else mean
