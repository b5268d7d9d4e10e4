"""The file of one noise setting and seed: a node per image, or a crowd's votes as rows of image, node and annotator."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from everylabel.annotations.majority import community_taxon
from everylabel.annotations.table import Annotations
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.noise.setting import CROWD_SIZE


class NoisyLabels(NamedTuple):
    labels: Indices  # one per image; of a crowd, its community taxon
    votes: Annotations | None = None

    @classmethod
    def read(cls, path: Path, tree: Hierarchy) -> "NoisyLabels":
        stored = np.load(path).astype(np.int64)
        return cls(stored) if stored.ndim == 1 else cls.of_crowd(tree, *stored)

    @classmethod
    def of_crowd(cls, tree: Hierarchy, image: Indices, node: Indices, annotator: Indices) -> "NoisyLabels":
        count, names = int(image.max()) + 1, [f"simulated {number}" for number in range(CROWD_SIZE)]
        votes = Annotations(count, tree.nodes, image, node, annotator, names)
        return cls(community_taxon(tree, image, node, count), votes)

    def select(self, rows: Indices) -> "NoisyLabels":
        return NoisyLabels(self.labels[rows], self.votes.of_images(rows) if self.votes else None)

    def given(self, takes_annotations: bool) -> Annotations | Indices:
        """What a method learns from."""
        return self.votes if takes_annotations and self.votes else self.labels
