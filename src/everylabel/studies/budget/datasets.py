"""The benchmark's datasets in figures, as in Table 1 of Schmarje et al., with the published values below ours."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from everylabel.annotations.table import Annotations
from everylabel.common.files import read_versioned
from everylabel.studies.budget import sentences
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Cell, Panel, Section, Table

FORMAT_VERSION = 1  # of facts.json


class DatasetFacts(NamedTuple):
    classes: int
    pixels: str  # empty without image files
    images: int
    smallest_class: float  # in percent of the images, by their majority class
    largest_class: float
    votes_per_image: float
    agreement: float | None = None  # in percent of the votes, with their image's majority


def measure(votes: Annotations, pixels: str) -> DatasetFacts:
    sizes = 100 * np.bincount(votes.counts.argmax(axis=1), minlength=len(votes.classes)) / votes.image_count
    agreement = 100 * votes.counts.max(axis=1).sum() / len(votes)
    figures = (sizes.min(), sizes.max(), len(votes) / votes.image_count, agreement)
    return DatasetFacts(len(votes.classes), pixels, votes.image_count, *(round(float(own), 4) for own in figures))


PUBLISHED = {
    "plankton": DatasetFacts(10, "96×96", 12_280, 4.16, 30.37, 24),
    "turkey": DatasetFacts(2, "96×96", 8040, 9.66, 90.33, 3),
    "micebone": DatasetFacts(3, "224×224", 724, 10.81, 63.98, 3),
    "cifar10h": DatasetFacts(10, "32×32", 10_000, 9.88, 10.16, 51),
}
_HEADER = ["Dataset", "Classes", "Pixels", "Images", "Smallest class (%)", "Largest class (%)", "Votes per image"]
_FORMATS = ("d", "s", ",d", ".2f", ".2f", ".3g", ".1f")


def datasets_table(folder: Path, datasets: Sequence[About]) -> Table:
    """The table of these datasets, from the study's results in `folder`."""
    rows, records, datasets = [], [], sorted(datasets, key=lambda about: about.dataset)
    for about in datasets:
        measured = DatasetFacts(**read_versioned(folder / "budget" / about.dataset / "facts.json", FORMAT_VERSION))
        for origin, facts in (("measured", measured), ("published", PUBLISHED.get(about.source))):
            if facts:
                values = zip(facts, _FORMATS, strict=True)
                texts = ["–" if value in (None, "") else format(value, form) for value, form in values]
                rows.append([Cell(text) for text in (f"{about.title}, {origin}", *texts)])
                records.append({"dataset": about.dataset, "origin": origin, **facts._asdict()})
    notes = sentences.each("datasets_notes", datasets, any(about.source in PUBLISHED for about in datasets))
    section = Section("Measured on all images that have a vote.", [Panel([*_HEADER, "Agreement (%)"], rows)])
    return Table("Datasets of the annotation-budget benchmark", [section], pd.DataFrame(records), notes)
