"""Trains a head on all training images of a table, or on some of them."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.table import Annotations
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Indices
from everylabel.inference import Posterior, infer
from everylabel.methods.base import Method
from everylabel.methods.refine import Refine
from everylabel.survey import Survey
from everylabel.training.frozen import train_frozen
from everylabel.training.heads import Head


class Learner:
    def __init__(self, method: Method, table: Survey, features: Features, seed: int):
        """`features` are projected, with a row per image of `table`."""
        self.method, self.table, self.features, self.seed = method, table, features, seed

    @cached_property
    def posterior(self) -> Posterior:
        """Of all images."""
        return self._infer(self.table, self.features, self.table.sequences)

    def posterior_from(self, annotations: Annotations) -> Posterior:
        """Of all images, with these labels in place of the table's."""
        return self._infer(replace(self.table, annotations=annotations), self.features, self.table.sequences)

    def head(self, is_used: NDArray[np.bool_] | None = None) -> Head:
        """It knows nothing of the images that are not used."""
        table = self.table if is_used is None else self.table.select(np.flatnonzero(is_used))
        features = self.features if is_used is None else self.features[is_used]
        if not isinstance(self.method, Refine):
            return train_frozen(self.method, features, table.annotations, seed=self.seed)[0]
        posterior = self.posterior if is_used is None else self._infer(table, features, self.posterior.bursts[is_used])
        return train_frozen(self.method, features, posterior, seed=self.seed)[0]

    def _infer(self, table: Survey, features: Features, bursts: Indices) -> Posterior:
        return infer(
            self.method.tree,
            table.annotations,
            features,
            bursts=bursts,
            suggestions=table.suggestions,
            complete_list=False,
            projected=True,
            seed=self.seed,
        )
