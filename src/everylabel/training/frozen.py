"""The frozen regime: one method, one set of labels, a head on projected features."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from everylabel.annotations.majority import majority
from everylabel.annotations.table import Annotations
from everylabel.features.projection import Features
from everylabel.methods.base import Method
from everylabel.training.heads import Head, fit_head

_CHUNK_CELLS = 2**22


def train_frozen(
    method: Method, features: Features, labels: ArrayLike | Annotations, *, seed: int = 0, penalty: float | None = None
) -> tuple[Head, int]:
    """The head, and the number of samples that the method could use."""
    given: Any = labels
    if isinstance(labels, Annotations) and not method.takes_annotations:
        given = majority(method.tree, labels)
    rows, targets = method.prepare(given, features=features, seed=seed)
    used = features if np.array_equal(rows, np.arange(len(features))) else features[rows]
    return fit_head(method.loss, used, targets, method.num_outputs, penalty=penalty or method.penalty), len(rows)


@torch.no_grad()
def leaf_log_probabilities(method: Method, head: Head, features: Features) -> Iterator[Tensor]:
    """In chunks of rows, since images × leaves can be large."""
    chunk = max(1, _CHUNK_CELLS // method.num_outputs)
    for start in range(0, len(features), chunk):
        yield method.leaf_log_probabilities(head.logits(features[start : start + chunk]))
