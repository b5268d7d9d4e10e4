"""What machines say about images. A suggestion is evidence, and never a label."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.hierarchy.graph import Hierarchy

NAMES_SOURCE = "class names"  # the source of the suggestions that come from comparing images with the names
_KEPT_LEAVES = 16  # per image; the rest of the probability is spread too thinly to matter


@dataclass(frozen=True)
class Suggestions:
    """One source's. A row of `scores` sums to at most 1, and is empty for an image that the source has not seen."""

    source: str
    classes: list[str]  # nodes of a hierarchy, of any rank
    scores: sparse.csr_array  # images × classes

    @classmethod
    def from_probabilities(
        cls, source: str, tree: Hierarchy, probabilities: NDArray[Any], rows: NDArray[Any], image_count: int
    ) -> Suggestions:
        """`probabilities` has a column per leaf, and a row for each of the images `rows`."""
        columns = np.argsort(-probabilities, axis=1, kind="stable")[:, :_KEPT_LEAVES]
        values = np.take_along_axis(probabilities, columns, axis=1).astype(np.float32)
        cells = np.repeat(rows, columns.shape[1]), columns.ravel()
        scores = sparse.csr_array((values.ravel(), cells), shape=(image_count, len(tree.leaves)))
        return cls(source, tree.leaves, scores)

    def of_images(self, rows: NDArray[Any]) -> Suggestions:
        return replace(self, scores=self.scores[np.arange(self.scores.shape[0])[rows]])

    def by_node(self, tree: Hierarchy) -> sparse.csr_array:
        """Images × nodes. Classes that `tree` lacks, as after pruning, are left out."""
        position = {node: index for index, node in enumerate(tree.nodes)}
        known = [column for column, name in enumerate(self.classes) if name in position]
        cells = known, [position[self.classes[column]] for column in known]
        moves = sparse.csr_array((np.ones(len(known), np.float32), cells), shape=(len(self.classes), len(tree)))
        return sparse.csr_array(self.scores @ moves, dtype=np.float32)
