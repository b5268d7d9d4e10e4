"""next.csv: the images most worth an expert's time, in order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from everylabel.annotations.table import Annotations
from everylabel.common.log import log
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.posterior import Posterior
from everylabel.inference.questions import choose_questions, is_disputed, unconfirmed_claims

SEPARATOR = " | "
MOST_CANDIDATES = 5
_LEAST_PROBABILITY = 0.001  # of a candidate after the first two
_SURE = 0.9


def next_sheet(
    tree: Hierarchy,
    images: Sequence[str],
    annotations: Annotations,
    features: ArrayLike,
    posterior: Posterior,
    count: int,
    answered: NDArray[np.bool_] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """An image that an expert has annotated counts as `answered` too."""
    annotations = Annotations.of(tree, annotations)
    chosen = choose_questions(tree, annotations, features, posterior, count, answered=answered, seed=seed)
    if len(chosen) < count:
        log.info("There are only %d images to ask about. The others are answered, or near-duplicates.", len(chosen))
    own = annotations.of_images(chosen)
    disputed, labels = is_disputed(tree, own), pd.Series(own.label).groupby(own.image).unique()
    claims, rows = unconfirmed_claims(tree, posterior), []
    for position, image in enumerate(chosen):
        is_likely = (posterior.probabilities[image] >= _LEAST_PROBABILITY) | (np.arange(posterior.columns.shape[1]) < 2)
        candidates = tree.leaf_nodes[posterior.columns[image, is_likely][:MOST_CANDIDATES]]
        given = np.array([node for node in labels.get(position, ()) if node], np.int64)
        reason = _reason(tree, posterior, image, disputed[position], claims[image] >= 0)
        rows.append((images[image], _joined(tree, given), _joined(tree, candidates), reason))
    return pd.DataFrame(rows, columns=["image", "label", "candidates", "reason"])


def _joined(tree: Hierarchy, nodes: Indices) -> str:
    return SEPARATOR.join(tree.nodes[node] for node in nodes)


def _reason(tree: Hierarchy, posterior: Posterior, image: int, disputed: bool, is_claim: bool) -> str:
    given, best = posterior.given[image], posterior.probabilities[image, 0]
    likeliest = f"the likeliest class has {best:.0%}"
    if disputed:
        return f"Disputed: the labels contradict each other, and {likeliest}."
    if posterior.flagged[image]:
        return f"Probably wrong: the label has {1 - posterior.wrong[image]:.0%}, and {likeliest}."
    if is_claim:
        return f"Unconfirmed: {likeliest}, and no person has named it yet."
    if given == 0 and best >= _SURE:
        return f"No label: {likeliest}, but no person has confirmed that."
    if given == 0:
        return f"No label: {likeliest}."
    if (open_leaves := tree.leaves_under[[given]].nnz) > 1:
        return f"Coarse: the label leaves {open_leaves:,} classes open, and {likeliest}."
    return f"{'Unsure' if best < _SURE else 'Spot check'}: {likeliest}."
