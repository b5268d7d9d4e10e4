"""Images in which people saw several species. They count for each, and are certain, so no audit draws them."""

import numpy as np
import pandas as pd

from everylabel.counts.effort import as_moments
from everylabel.counts.records import chains
from everylabel.hierarchy import Hierarchy
from everylabel.inference import Posterior
from everylabel.survey import Survey
from everylabel.survey.capture import LONGEST_PAUSE

_RAISED = {"count": ("count", "low", "high"), "events": ("events", "events_low", "events_high")}


def mixed_counts(tree: Hierarchy, survey: Survey, posterior: Posterior) -> pd.DataFrame:
    """A row per burst and class, with its `group` and the `count` of images and the `events` that it adds."""
    node_of, mixed = {name: node for node, name in enumerate(tree.nodes)}, survey.mixed
    frames = pd.concat([survey.metadata, mixed.drop_duplicates("image")], ignore_index=True)
    bursts = chains(frames.assign(time=as_moments(frames.time)), ["group"], LONGEST_PAUSE.total_seconds() / 60)
    of_survey, of_mixed = bursts[: len(survey.names)], bursts[len(survey.names) :]

    def classes_of(species: str) -> list[str]:
        """The species and the groups above it. One that is on no list lies under the root alone."""
        return [species, *(tree.nodes[node] for node in tree.ancestors[[node_of.get(species, 0)]].indices)]

    rows = mixed.assign(burst=mixed.image.map(of_mixed.set_axis(frames.image[of_mixed.index])))
    rows = rows.assign(**{"class": rows.species.map(classes_of)}).explode("class")
    added = rows.groupby(["group", "burst", "class"], sort=False).image.nunique().rename("count").reset_index()

    # A burst that has other frames in the survey is already an event, as far as those probably show the class.
    shared = np.flatnonzero(of_survey.isin(of_mixed))
    cells = posterior.node_masses(tree, shared).tocoo()
    keys = [of_survey.to_numpy()[shared[cells.row]], np.array(tree.nodes, object)[cells.col]]
    counted = pd.Series(cells.data, dtype=float).groupby(keys).max().to_dict()
    shares = [min(1, counted.get(key, 0)) for key in zip(added.burst, added["class"], strict=True)]
    return added.assign(events=1 - np.array(shares))


def with_added(counts: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """counts.csv or counts_by_group.csv, with what `mixed_counts` adds. A class or group that it lacks gets a row."""
    keys = [key for key in ("group", "class") if key in counts]
    counts, added = counts.set_index(keys), added.groupby(keys, sort=False)[list(_RAISED)].sum()
    is_checked, new = counts.checked.eq("true").all(), added.index.difference(counts.index, sort=False)
    zeros = pd.DataFrame(0.0, new, counts.columns if is_checked else counts.columns.intersection(list(_RAISED)))
    counts = pd.concat([counts, zeros.assign(checked=str(is_checked).lower())])
    for name, columns in _RAISED.items():
        for column in counts.columns.intersection(columns):
            counts[column] = (counts[column] + added[name].reindex(counts.index, fill_value=0).to_numpy()).round(1)
    return counts.reset_index()
