"""Names each test image after the class whose name fits it best. It uses no label and no training image."""

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from everylabel.common.messages import InputError
from everylabel.methods.base import LeafSoftmax, Prepared


class ZeroShot(LeafSoftmax):
    uses_seed = False
    test_scores: Tensor | None = None

    def use_names(self, name_scores: NDArray[np.float32]) -> None:
        self.test_scores = torch.from_numpy(name_scores)

    def untrained_predictions(self) -> Tensor | None:
        return self.test_scores

    def prepare(self, labels: ArrayLike, features: ArrayLike | None = None, seed: int = 0) -> Prepared:
        raise InputError("zero_shot is not trained. It only ranks the scores of the class names, in a frozen study.")
