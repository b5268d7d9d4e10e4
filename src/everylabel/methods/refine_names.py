"""`refine`, with the class names as further evidence about the training images."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from everylabel.annotations.suggestions import NAMES_SOURCE, Suggestions
from everylabel.annotations.table import Annotations
from everylabel.common.messages import InputError
from everylabel.inference import Posterior, infer
from everylabel.methods.base import Prepared
from everylabel.methods.refine import Refine


class RefineNames(Refine):
    names: Suggestions | None = None

    def use_names(self, name_scores: NDArray[np.float32]) -> None:
        rows = np.arange(len(name_scores))
        self.names = Suggestions.from_probabilities(NAMES_SOURCE, self.tree, np.exp(name_scores), rows, len(rows))

    def prepare(
        self, labels: ArrayLike | Annotations | Posterior, features: ArrayLike | None = None, seed: int = 0
    ) -> Prepared:
        if self.names is None:
            raise InputError("refine_names needs the scores of the class names. Call `use_names` first, or use refine.")
        if features is not None and not isinstance(labels, Posterior):
            labels = infer(self.tree, labels, features, suggestions=[self.names], seed=seed)
        return super().prepare(labels, features, seed)
