"""Images in which people saw several species. They count for each, and are certain, so no audit draws them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.counts.records import as_moments, chains
from everylabel.hierarchy.conventions import names_people
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import Posterior
from everylabel.survey import Survey
from everylabel.survey.capture import LONGEST_PAUSE
from everylabel.survey.table import burst_numbers

_RAISED = {"count": ("count", "low", "high"), "events": ("events", "events_low", "events_high")}


def joint_bursts(survey: Survey) -> tuple[Indices, Indices]:
    """The burst of each of the survey's images, and of each row of its `mixed`, by their times and sequences."""
    frames = pd.concat([survey.metadata, survey.mixed], ignore_index=True)
    by_time = chains(frames.assign(time=as_moments(frames.time)), ["group"], LONGEST_PAUSE.total_seconds() / 60)
    by_sequence = by_time.groupby(burst_numbers(frames)).transform("min")
    bursts = by_sequence.groupby(by_time).transform("min").groupby(frames.image).transform("min").to_numpy()
    return bursts[: len(survey.names)], bursts[len(survey.names) :]


def beside_people(survey: Survey) -> NDArray[np.bool_]:
    """Whether each of the survey's images shares its burst with a mixed one that shows a person or a vehicle."""
    of_survey, of_mixed = joint_bursts(survey)
    return np.isin(of_survey, of_mixed[[names_people(name, or_vehicles=True) for name in survey.mixed.species]])


def mixed_counts(tree: Hierarchy, survey: Survey, posterior: Posterior) -> pd.DataFrame:
    """A row per burst and class, with its `group` and the `count` of images and the `events` that it adds."""
    node_of = {name: node for node, name in enumerate(tree.nodes)}
    of_survey, of_mixed = joint_bursts(survey)

    def classes_of(species: str) -> list[str]:
        """The species and the groups above it. One that is on no list lies under the root alone."""
        return [species, *(tree.nodes[node] for node in tree.ancestors[[node_of.get(species, 0)]].indices)]

    rows = survey.mixed.assign(burst=of_mixed, **{"class": survey.mixed.species.map(classes_of)}).explode("class")
    added = rows.groupby(["group", "burst", "class"], sort=False).image.nunique().rename("count").reset_index()

    # A burst that has other frames in the survey is already an event, as far as those probably show the class.
    shared = np.flatnonzero(np.isin(of_survey, of_mixed))
    cells = posterior.node_masses(tree, shared).tocoo()
    keys = [of_survey[shared[cells.row]], np.array(tree.nodes, object)[cells.col]]
    counted = pd.Series(cells.data, dtype=float).groupby(keys).max().to_dict()
    shares = [min(1, counted.get(key, 0)) for key in zip(added.burst, added["class"], strict=True)]
    return added.assign(events=1 - np.array(shares))


def with_added(counts: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """counts.csv or counts_by_group.csv, with what `mixed_counts` adds. A row that it lacks comes in as unchecked."""
    keys = [key for key in ("group", "class") if key in counts]
    counts, added = counts.set_index(keys), added.groupby(keys, sort=False)[list(_RAISED)].sum()
    lacking = added.index.difference(counts.index, sort=False)
    new = pd.DataFrame(0.0, lacking, counts.columns.intersection(added.columns))
    counts = pd.concat([counts, new.assign(checked="false")])
    for name, columns in _RAISED.items():
        for column in counts.columns.intersection(columns):
            counts[column] = (counts[column] + added[name].reindex(counts.index, fill_value=0).to_numpy()).round(1)
    return counts.reset_index()
