"""Names each test image after the class whose name fits it best. It uses no label and no training image."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from everylabel.common.messages import InputError
from everylabel.methods.base import LeafSoftmax, Prepared


class ZeroShot(LeafSoftmax):
    uses_seed = False

    def untrained_predictions(self) -> Tensor | None:
        return None if self.name_scores is None else torch.from_numpy(self.name_scores)

    def prepare(self, labels: ArrayLike, features: ArrayLike | None = None, seed: int = 0) -> Prepared:
        raise InputError("zero_shot is not trained. It only ranks the scores of the class names, in a frozen study.")
