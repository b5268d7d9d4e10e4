"""sightings.csv: the animals that each frame may show. The records are made from it, for any number of minutes."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.cells import as_numbers
from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import name_key, read_sheet
from everylabel.counts import SIGHTINGS
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import BLANK, UNUSABLE_CLASS, names_people
from everylabel.hierarchy.labels import is_blank
from everylabel.inference import Posterior
from everylabel.survey import Survey

COLUMNS = ["image", "group", "time", "species", "probability", "confirmed", "individuals"]
RIVAL = 0.1  # a species with this share of the likeliest one's probability is still a candidate for the frame
_MOST_CANDIDATES = 5


def is_animal(tree: Hierarchy) -> NDArray[np.bool_]:
    """Per node, whether it lies outside the classes of empty frames, people, vehicles and unusable images."""
    is_other = np.array(list(map(_names_no_animal, tree.nodes)))
    is_other |= is_blank(tree, np.arange(len(tree)))
    is_other[0] = False
    return np.asarray(tree.ancestors @ is_other.astype(float) == 0)


def _names_no_animal(name: str) -> bool:
    return name_key(name) in BLANK or name == UNUSABLE_CLASS or names_people(name, or_vehicles=True)


def sighting_sheet(tree: Hierarchy, survey: Survey, posterior: Posterior) -> pd.DataFrame:
    """A row per frame and candidate. A frame that probably shows no animal has one row, without a species.

    A frame is confirmed if a person has named the class that the fit finds likeliest. It then has no other candidate.
    """
    nodes, given = tree.leaf_nodes[posterior.columns], survey.annotations
    is_confirmed = np.zeros(len(nodes), bool)
    is_confirmed[given.image[given.label == nodes[given.image, 0]]] = True
    of_animals = posterior.probabilities * is_animal(tree)[nodes]
    of_others = (posterior.probabilities - of_animals).sum(axis=1)
    shows_animal = np.where(is_confirmed, of_animals[:, 0] > 0, of_others < 0.5)

    is_candidate = (of_animals > RIVAL * of_animals.max(axis=1, keepdims=True)) & shows_animal[:, None]
    is_candidate &= is_candidate.cumsum(axis=1) <= np.where(is_confirmed, 1, _MOST_CANDIDATES)[:, None]
    rows, places = np.nonzero(is_candidate)
    candidates = pd.DataFrame(
        {
            "species": np.array(tree.nodes, object)[nodes[rows, places]],
            "probability": of_animals[rows, places].astype(float).round(4),
        },
        rows,
    )
    frames = survey.metadata.reset_index(drop=True).assign(confirmed=np.where(is_confirmed, "true", "false"))
    mixed = survey.mixed[~survey.mixed.species.map(_names_no_animal).astype(bool)]
    sheet = pd.concat([frames.join(candidates), mixed.assign(probability=1.0, confirmed="true")])
    return sheet[COLUMNS].fillna({"species": ""}).astype({"individuals": "Int64"}).reset_index(drop=True)


def read_sightings(model: Path) -> pd.DataFrame:
    if not (model / SIGHTINGS).exists():
        raise InputError(
            f"{model} has no {SIGHTINGS}, since no image had a time of day or an earlier release fitted it. If the "
            "photographs carry no times, give labels.csv a column time. Then fit again."
        )
    sheet = read_sheet(model / SIGHTINGS, COLUMNS)[COLUMNS].reset_index(drop=True)
    return sheet.assign(
        probability=as_numbers(sheet.probability),
        confirmed=sheet.confirmed.str.lower(),
        individuals=pd.to_numeric(sheet.individuals, errors="coerce").round().astype("Int64"),
    )
