"""What every writer is given, and what it gives back."""

import csv
import io
import json
import math
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from everylabel.common.spreadsheet import read_sheet
from everylabel.common.text import read_text, read_users_json
from everylabel.counts.records import Records
from everylabel.exchange.account import counted
from everylabel.exchange.labels import Files, Region
from everylabel.exchange.origin import Origin
from everylabel.exchange.people import MAY_BE_A_PERSON
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import ADDED_ROOT, OTHER


class Result(NamedTuple):
    """What the model says of an image."""

    image: str  # as the survey calls it
    file: str  # its path from the survey's folder, where the file can be found; otherwise its name
    url: str
    key: str  # the id in the tool that the survey came from
    given: str  # the node that the survey gives it, whatever a reviewer has answered; empty if none
    node: str  # empty if the model is unsure even of the top class, or the image had no part in the fit
    confidence: float
    best_leaf: str  # empty if the image had no part in the fit
    best_leaf_probability: float
    person: float  # how likely a person is in it, by whatever makes that likeliest; NaN if nothing has judged it
    boxes: list[Region]  # from the survey's boxes.csv

    @property
    def may_show_person(self) -> bool:
        return math.isnan(self.person) or self.person > MAY_BE_A_PERSON


@dataclass(frozen=True)
class Results:
    rows: list[Result]  # one for each image of the survey
    tree: Hierarchy
    survey: Path
    origin: Origin | None
    originals: list[Path]  # the tables that the survey came from, if they have the format that is being written
    fitted: datetime
    records: Callable[[], Records]  # for the formats that need times
    image_tag: str | None = None  # Label Studio's, as the user gave it

    def sure(self) -> list[Result]:
        return [row for row in self.rows if row.node]

    def parsed_originals(self) -> Files:
        return {path: read_users_json(path) if path.suffix.lower() == ".json" else None for path in self.originals}

    def strangers(self, keys: Container[str]) -> list[str]:
        """A line for the account, if the survey has gained images that the tool's export does not have."""
        added = [row.image for row in self.rows if row.key not in keys]
        return [
            f'Left out: {counted(len(added), "image")} that the export lacks, such as "{name}".' for name in added[:1]
        ]

    def lineage(self, node: str) -> list[str]:
        """From the top down to the node, by the first of several parents."""
        path = self.tree.index([node]).tolist()
        while path[-1]:
            path.append(int(self.tree.parents.indices[self.tree.parents.indptr[path[-1]]]))
        return [name for step in reversed(path) if (name := self.tree.nodes[step]) != ADDED_ROOT]

    def path_in_tool(self, node: str) -> list[str] | None:
        """The names by which the survey's tool knows a node, from the top down. None if it has never seen that."""
        return self.origin.paths.get(node.removesuffix(OTHER)) if self.origin and self.originals else None


@dataclass
class Written:
    texts: dict[str, str]  # by file name. The first is the one that holds the results.
    account: list[str]
    links: dict[str, Path] = field(default_factory=dict)  # other files that the format needs beside them
    replaces: list[str] = field(
        default_factory=list
    )  # what another export may have left, and must not stay beside them
    is_per_image: bool = True  # whether it holds each image's refined label


def left_out_of(records: Records) -> list[str]:
    """Lines for the account."""
    reasons = {"without a time of day": records.untimed, "from outside their camera's deployment": records.outside}
    return [f"Left out: {counted(count, 'image')} {reason}." for reason, count in reasons.items() if count]


def exact_table(path: Path, columns: list[str], separator: str) -> pd.DataFrame:
    """A table under its own headers. If it is as its tool wrote it, even the spaces around its cells are kept."""
    sheet = read_sheet(path, columns)
    header = [sheet.attrs["typed"][column] for column in sheet]
    if path.suffix.lower() != ".xlsx":
        first, *rows = filter(None, csv.reader(io.StringIO(read_text(path), newline=""), delimiter=separator))
        if first == header and len(rows) == len(sheet) and all(len(row) == len(header) for row in rows):
            return pd.DataFrame(rows, columns=header, dtype=object)
    return pd.DataFrame(sheet.to_numpy(), columns=header, dtype=object)


def table_text(table: pd.DataFrame, separator: str) -> str:
    """Programs read these files, so unlike in our own sheets, a cell that looks like a formula stays as it is."""
    return table.to_csv(sep=separator, index=False, lineterminator="\n")


def json_text(value: Any) -> str:
    """In ASCII, since not every tool reads JSON as UTF-8."""
    return json.dumps(value, indent=1) + "\n"
