"""What a model says of a survey's images, as every writer is given it, and what a writer gives back."""

import json
import math
import unicodedata
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from everylabel.common.cells import as_numbers
from everylabel.common.messages import InputError, and_more, counted, log
from everylabel.common.text import read_users_json
from everylabel.counts.records import MINUTES, Records, find_records, read_sightings
from everylabel.exchange.folder import Origin
from everylabel.exchange.labels import NO_SCORE, Files, Region
from everylabel.exchange.options import ExportOptions
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import ADDED_ROOT, OTHER
from everylabel.hierarchy.graph import Indices, path_to
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.model.answers import read_answers
from everylabel.model.folder import HIERARCHY, REFINED, read_card, unchanging
from everylabel.model.sheets import read_refined
from everylabel.report.people import LEAST_PROBABILITY, PERSON_SCORE, classes_of_people, person_scores
from everylabel.survey.deployments import read_deployments
from everylabel.survey.sources import Sources, listed_images, sheet_by_image
from everylabel.survey.table import burst_numbers

_BURST = ["group", "sequence"]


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


class Results:
    """The `rows` have a result for each image of the survey, whether or not it had a part in the fit."""

    def __init__(self, survey: Path, model: Path, keys: dict[str, str], options: ExportOptions):
        self.survey, self.model, self.options = survey, model, options
        with unchanging(model):
            self.minutes = read_card(model).get("minutes", MINUTES) if options.minutes is None else options.minutes
            self.tree = Hierarchy.read(model / HIERARCHY)
            self.refined = read_refined(model).drop_duplicates("image").set_index("image")
            answered = {*read_answers(model).image, *self.refined.index[self.refined.reviewed.str.lower() == "true"]}
            self.fitted = datetime.fromtimestamp((model / REFINED).stat().st_mtime, UTC)
        self.rows = self._rows(keys, answered)
        self.origin: Origin | None = None  # only if the results go back to the tool that the survey came from
        self.originals: dict[str, Path] = {}  # that tool's tables, by their names there

    def _rows(self, keys: dict[str, str], answered: set[str]) -> list[Result]:
        keys = {unicodedata.normalize("NFC", name): key for name, key in keys.items()}  # as sheets are read
        images = listed_images(self.survey).drop_duplicates("image")
        if not images.image.isin(self.refined.index).any():
            raise InputError(
                f"{self.survey} has none of the images in the model's {REFINED}, such as "
                f'"{next(iter(self.refined.index), "")}". Fit the model on this survey, as it is now.'
            )
        labels = sheet_by_image(self.survey, "labels", ["label", *_BURST], images).groupby(level=0)
        undisputed = labels.label.first().where(labels.label.nunique() == 1).reindex(images.image).fillna("")
        said = self.refined.reindex(images.image).fillna({"refined": "", "best_leaf": "", "sequence": ""})
        matcher = LabelMatcher(self.tree)
        given = matcher.match(said.given.fillna(undisputed)).clip(min=0)
        # An answer that left as a person's label would come back as one of the survey's, and the model that an audit
        # judges would then learn from that audit.
        own_labels = np.where(images.image.isin(answered), matcher.match(undisputed).clip(min=0), given)
        bursts = said[_BURST].where(said.sequence != "", labels[_BURST].max().reindex(said.index)).fillna("")
        judged = images.assign(burst=burst_numbers(bursts), score=_fitted_person_scores(self.tree, said, given))
        people = person_scores(self.tree, Sources(self.survey), judged)
        boxes = defaultdict[str, list[Region]](list)
        for image, *box, kind, score in sheet_by_image(self.survey, "boxes", [*Region._fields], images).itertuples():
            boxes[image] += Region.parse(box, kind, score or NO_SCORE)
        if self.options.best_leaf:
            said = said.assign(refined=said.best_leaf, confidence=said.best_leaf_probability)
        names = np.array(["", *self.tree.nodes[1:]], object)  # the root says nothing
        columns = (
            *(images.image, images.file, images.url, [keys.get(image, image) for image in images.image]),
            *(names[own_labels], names[self.tree.index(said.refined)], said.confidence),
            *(said.best_leaf, said.best_leaf_probability, people, [boxes[image] for image in images.image]),
        )
        return list(map(Result._make, zip(*columns, strict=True)))

    def records(self) -> Records:
        """The independent records, for the formats that need times."""
        sightings = read_sightings(self.model)
        if len(unseen := pd.Index([row.image for row in self.rows]).difference(sightings.image)):
            log.warning(
                'warning: "%s" had no part in the fit, and makes no record.%s If you have added or renamed images '
                "since, fit again, or the rates are too low.",
                *(unseen[0], and_more(len(unseen), "such image")),
            )
        return find_records(sightings, read_deployments(Sources(self.survey), sightings.group), self.minutes)

    @property
    def with_class(self) -> int:
        return sum(bool(row.node) for row in self.rows)

    def parsed_originals(self) -> Files:
        paths = self.originals.values()
        return {path: read_users_json(path) if path.suffix.lower() == ".json" else None for path in paths}

    def on_people(self, mark: str) -> str:
        """A line for the account, if any image has the `mark` of those that may show a person."""
        count = sum(row.may_show_person for row in self.rows)
        return f"Images that may show a person, and {mark}: {count:,}." if count else ""

    def strangers(self, keys: Container[str]) -> str:
        """A line for the account, if the survey has gained images that the tool's export does not have."""
        added = [row.image for row in self.rows if row.key not in keys]
        return f'Left out: {counted(len(added), "image")} that the export lacks, such as "{added[0]}".' if added else ""

    def lineage(self, node: str) -> list[str]:
        """The names from the top down to the node."""
        names = (self.tree.nodes[step] for step in path_to(self.tree, self.tree.index([node])[0]))
        return [name for name in names if name != ADDED_ROOT]

    def path_in_tool(self, node: str) -> list[str] | None:
        """The names by which the survey's tool knows a node, from the top down. None if it has never seen that."""
        return self.origin.paths.get(node.removesuffix(OTHER)) if self.origin else None


def _fitted_person_scores(tree: Hierarchy, said: pd.DataFrame, given: Indices) -> np.ndarray:
    """Each image's sign of a person, by its row of refined.csv and its `given` node. NaN if nothing has judged it."""
    is_people, nodes = classes_of_people(tree), tree.index(said.refined)
    includes_people = tree.leaves_under @ is_people[tree.leaf_nodes]
    # An earlier release wrote no score. Its label's confidence tells how much may be left for a person.
    is_open = includes_people[nodes] | (is_people.any() & (1 - said.confidence >= LEAST_PROBABILITY))
    by_label = np.where(is_people[nodes], said.confidence, LEAST_PROBABILITY * is_open)
    fitted = as_numbers(said[PERSON_SCORE]).to_numpy()
    # Where the fit has not seen an image, only a label can tell that nobody is in it.
    without_fit = np.where(includes_people[given], np.nan, 0)
    return np.select([said.best_leaf == "", np.isnan(fitted)], [without_fit, by_label], fitted)


@dataclass
class Written:
    texts: dict[str, str]  # by file name. The first is the one that holds the results.
    account: list[str]  # empty lines are dropped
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
