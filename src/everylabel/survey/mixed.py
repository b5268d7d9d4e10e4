"""Reads a survey's mixed.csv: images in which people saw several species. They count for each, and train nothing."""

import pandas as pd

from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.survey.sources import Sheet, Sources
from everylabel.survey.times import typed_times


def read_mixed(sources: Sources, tree: Hierarchy) -> pd.DataFrame:
    """A row per image and species, with `group`, `time` and `individuals`. A species that is on no list keeps its name,
    since it may never have come alone."""
    rows, path = sources.sheet("mixed", ["image", "label"]) or (pd.DataFrame(), None)
    rows = rows.reindex(columns=["image", "label", "group", "time", "count"], fill_value="").astype(object)
    rows = rows[rows.label != ""]
    if path and len(rows):
        nodes = LabelMatcher(tree).match(rows.label)
        names = [tree.nodes[node] if node > 0 else typed for node, typed in zip(nodes, rows.label, strict=True)]
        rows = rows.assign(label=names, time=typed_times(Sheet(rows, path)))
    rows = rows.assign(individuals=pd.to_numeric(rows["count"], errors="coerce").round())
    return rows.drop(columns="count").rename(columns={"label": "species"})
