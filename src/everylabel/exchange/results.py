"""What every writer is given, and what it gives back."""

import json
import math
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from everylabel.common.messages import counted
from everylabel.common.text import read_users_json
from everylabel.counts.records import Records
from everylabel.exchange.folder import Origin
from everylabel.exchange.labels import Files, Region
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import ADDED_ROOT, OTHER
from everylabel.hierarchy.graph import path_to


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
    person: float  # the strongest sign that a person is in it, or 0; NaN if nothing has judged it
    boxes: list[Region]  # from the survey's boxes.csv

    @classmethod
    def unjudged(cls, image: str) -> "Result":
        """The result for an image that the survey has only in mixed.csv."""
        return cls(image, image, "", image, "", "", math.nan, "", math.nan, math.nan, [])

    @property
    def may_show_person(self) -> bool:
        return math.isnan(self.person) or self.person > 0


@dataclass(frozen=True)
class Results:
    rows: list[Result]  # one for each image of the survey
    tree: Hierarchy
    survey: Path
    origin: Origin | None
    # The tables that the survey came from, by their names there, if they have the format that is being written.
    originals: dict[str, Path]
    fitted: datetime
    records: Callable[[], Records]  # for the formats that need times
    image_tag: str | None = None  # Label Studio's, as the user gave it

    @property
    def with_class(self) -> int:
        return sum(bool(row.node) for row in self.rows)

    def parsed_originals(self) -> Files:
        paths = self.originals.values()
        return {path: read_users_json(path) if path.suffix.lower() == ".json" else None for path in paths}

    def on_people(self, mark: str) -> list[str]:
        """A line for the account, if any image has the `mark` of those that may show a person."""
        count = sum(row.may_show_person for row in self.rows)
        return [f"Images that may show a person, and {mark}: {count:,}."] * bool(count)

    def strangers(self, keys: Container[str]) -> list[str]:
        """A line for the account, if the survey has gained images that the tool's export does not have."""
        added = [row.image for row in self.rows if row.key not in keys]
        return [
            f'Left out: {counted(len(added), "image")} that the export lacks, such as "{name}".' for name in added[:1]
        ]

    def lineage(self, node: str) -> list[str]:
        """The names from the top down to the node."""
        names = (self.tree.nodes[step] for step in path_to(self.tree, self.tree.index([node])[0]))
        return [name for name in names if name != ADDED_ROOT]

    def path_in_tool(self, node: str) -> list[str] | None:
        """The names by which the survey's tool knows a node, from the top down. None if it has never seen that."""
        return self.origin.paths.get(node.removesuffix(OTHER)) if self.origin and self.originals else None


@dataclass
class Written:
    texts: dict[str, str]  # by file name. The first is the one that holds the results.
    account: list[str]
    links: dict[str, Path] = field(default_factory=dict)  # other files that the format needs beside them
    replaces: list[str] = field(default_factory=list)  # what an earlier export may have left, and must go
    is_per_image: bool = True  # whether it holds each image's refined label


def left_out_of(records: Records) -> list[str]:
    """Lines for the account, on the images that make no record."""
    reasons = {"without a time of day": records.untimed, "from outside their camera's deployment": records.outside}
    return [f"Left out: {counted(count, 'image')} {reason}." for reason, count in reasons.items() if count]


def table_text(table: pd.DataFrame, separator: str) -> str:
    """Programs read these files, so unlike in our own sheets, a cell that looks like a formula stays as it is."""
    return table.to_csv(sep=separator, index=False, lineterminator="\n")


def json_text(value: Any) -> str:
    """The JSON is in ASCII, since not every tool reads JSON as UTF-8."""
    return json.dumps(value, indent=1) + "\n"
