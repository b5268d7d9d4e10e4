"""The inference on a survey's images, with their own labels or with others."""

from functools import cached_property

import numpy as np

from everylabel.annotations.table import Annotations
from everylabel.features.projection import Features
from everylabel.hierarchy.conventions import UNUSABLE_CLASS
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import Posterior, infer
from everylabel.survey import Survey

# Unusable images have little in common, so a few of them would teach a class that takes any odd photograph.
LEAST_UNUSABLE = 10  # bursts


class Learner:
    def __init__(self, tree: Hierarchy, table: Survey, features: Features, seed: int):
        """`features` are projected, with a row per image of `table`."""
        self.tree, self.table, self.features, self.seed = tree, table, features, seed

    @cached_property
    def posterior(self) -> Posterior:
        return self.posterior_from(self.table.annotations)

    def posterior_from(self, annotations: Annotations) -> Posterior:
        """The posterior with these labels in place of the survey's."""
        return infer(
            self.tree,
            annotations,
            self.features,
            bursts=self.table.sequences,
            suggestions=self.table.suggestions,
            complete_list=False,
            reserved=self._reserved(annotations),
            projected=True,
            seed=self.seed,
        )

    def _reserved(self, annotations: Annotations) -> Indices:
        """The class of unusable images, while there are too few to learn it from."""
        unusable = self.tree.index([UNUSABLE_CLASS] * (UNUSABLE_CLASS in self.tree.leaves))
        images = annotations.image[np.isin(annotations.label, unusable)]
        bursts = np.where(self.table.sequences[images] < 0, -1 - images, self.table.sequences[images])
        return unusable if len(np.unique(bursts)) < LEAST_UNUSABLE else unusable[:0]
