"""The images that the report shows, and what it says under each."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from everylabel.common.messages import InputError
from everylabel.report.findings import Findings
from everylabel.report.pictures import jpeg

GALLERY = 18  # images that show at once
# Each picture adds about 15 kB to the page. These limits keep it small enough to be sent by mail.
MOST_WRONG, MOST_CLUSTERS, _PER_CLUSTER = 240, 12, 6
_SIDE = 260  # pixels

Row = dict[str, Any]


def picture(found: Findings, position: int, side: int = _SIDE) -> str:
    """A photograph as a data URL. Empty where there are only features, and if it may show a person."""
    if found.may_show_a_person[position]:
        return ""
    file = found.training.images.root / found.training.images.names[position]
    try:
        return f"data:image/jpeg;base64,{b64encode(jpeg(file, side, found.survey.boxes.get(file))).decode()}"
    except InputError:
        return ""


def wrong_labels(found: Findings) -> list[Row]:
    """The flagged labels, the likeliest to be wrong first, each with the likeliest leaf that contradicts it.

    That need not be `best_leaf`: a label can be probably wrong and still beat every single rival.
    """
    tree, posterior = found.tree, found.posterior
    flagged = np.flatnonzero(posterior.flagged)
    leaves = tree.leaf_nodes[posterior.columns[flagged]]
    agrees = tree.covers(np.repeat(posterior.given[flagged], leaves.shape[1]), leaves.ravel())
    rivals = np.where(agrees.reshape(leaves.shape), 0, posterior.probabilities[flagged])
    rows = found.refined.iloc[flagged].set_axis(flagged)
    rows = rows.assign(
        rival=[tree.nodes[own[place]] for own, place in zip(leaves, rivals.argmax(axis=1), strict=True)],
        rival_probability=rivals.max(axis=1),
    )
    rows = rows.sort_values(["wrong_probability", "rival_probability"], ascending=False)
    return _with_pictures(found, rows.head(MOST_WRONG))


def refined_labels(found: Findings) -> tuple[list[Row], int]:
    """A random few of the labels that were made more precise, and the number of all."""
    rows, given = found.refined.reset_index(drop=True), found.posterior.given
    nodes, leaf_counts = found.tree.index(rows.refined), np.diff(found.tree.leaves_under.indptr)
    rows = rows[found.tree.covers(given, nodes) & (leaf_counts[nodes] < leaf_counts[given])]
    shuffled = rows.sample(frac=1, random_state=0)
    return _with_pictures(found, _in_turns(shuffled, shuffled.best_leaf.to_numpy()).head(GALLERY)), len(rows)


def unlisted_clusters(found: Findings) -> list[Row]:
    """The largest clusters, each with a random few of its images, so that a mixed cluster looks mixed."""
    rows, clusters = found.refined.reset_index(drop=True), []
    for name, size in found.unlisted_clusters.head(MOST_CLUSTERS).items():
        members = rows[rows.unlisted_cluster == name].sample(frac=1, random_state=0)
        shown = _in_turns(members, found.posterior.bursts[members.index]).head(_PER_CLUSTER)
        nearest = members.best_leaf.mode().iloc[0]
        clusters.append({"name": name, "size": size, "nearest": nearest, "members": _with_pictures(found, shown)})
    return clusters


def _in_turns(rows: pd.DataFrame, kinds: np.ndarray) -> pd.DataFrame:
    """The rows in the given order, but no kind gets a second place before the others have had one."""
    return rows.iloc[np.argsort(rows.groupby(kinds).cumcount().to_numpy(), kind="stable")]


def _with_pictures(found: Findings, rows: pd.DataFrame) -> list[Row]:
    """An image that the survey names by its whole path goes by its file's name, which tells of no folder."""
    return [
        row.to_dict()
        | {
            "image": Path(row.image).name if Path(row.image).is_absolute() else row.image,
            "picture": picture(found, position),
            "is_withheld": found.may_show_a_person[position],
        }
        for position, row in rows.iterrows()
    ]
