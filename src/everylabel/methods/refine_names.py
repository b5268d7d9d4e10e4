"""`refine`, with the class names as further evidence about the training images."""

import numpy as np

from everylabel.annotations.suggestions import NAMES_SOURCE, Suggestions
from everylabel.common.messages import InputError
from everylabel.methods.refine import Refine


class RefineNames(Refine):
    def suggestions(self) -> list[Suggestions]:
        if self.name_scores is None:
            raise InputError("refine_names needs the scores of the class names. Set its `name_scores`, or use refine.")
        rows = np.arange(len(self.name_scores))
        return [Suggestions.from_probabilities(NAMES_SOURCE, self.tree, np.exp(self.name_scores), rows, len(rows))]
