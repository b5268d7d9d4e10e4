"""The frozen regime: one method, one set of labels, a head on projected features."""

import time
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from everylabel.annotations.majority import majority
from everylabel.annotations.table import Annotations
from everylabel.features.projection import Features
from everylabel.methods.base import Method
from everylabel.noise.setting import NoiseSetting
from everylabel.noise.stored import NoisyLabels
from everylabel.training.heads import Head, Loss, fit_head
from everylabel.training.predictions import RankedRun, guess_leaves, rank_leaves, run_facts
from everylabel.training.weighting import weighted_loss

_CHUNK_CELLS = 2**22


def train_frozen(
    method: Method,
    features: Features,
    labels: ArrayLike | Annotations,
    *,
    seed: int = 0,
    penalty: float | None = None,
    weights: NDArray[np.float64] | None = None,
) -> tuple[Head, int]:
    """The head, and the number of samples that the method could use. `weights` are above 0."""
    given: Any = labels
    if isinstance(labels, Annotations) and not method.takes_annotations:
        given = majority(method.tree, labels)
    rows, targets = method.prepare(given, features=features, seed=seed)
    used = features if np.array_equal(rows, np.arange(len(features))) else features[rows]
    loss: Loss = method.loss
    if weights is not None and (weights != 1).any():
        loss, targets = weighted_loss(loss, targets, weights[rows]), np.arange(len(rows))
    return fit_head(loss, used, targets, method.num_outputs, penalty=penalty or method.penalty), len(rows)


@torch.no_grad()
def leaf_log_probabilities(method: Method, head: Head, features: Features) -> Iterator[Tensor]:
    """In chunks of rows, since images × leaves can be large."""
    chunk = max(1, _CHUNK_CELLS // method.num_outputs)
    for start in range(0, len(features), chunk):
        yield method.leaf_log_probabilities(head.logits(features[start : start + chunk]))


class FrozenRuns:
    """The runs of one method on one dataset. Those that must come out the same are trained once."""

    def __init__(self, method: Method, train: Features, test: Features, penalty: float | None):
        self.method, self.train, self.test, self.penalty = method, train, test, penalty
        self._uses_seed = vars(type(method)).get("uses_seed", True)
        self._trained: dict[tuple[bytes, int | None], tuple[NDArray[Any], int]] = {}

    def run(self, dataset: str, name: str, setting: NoiseSetting, noisy: NoisyLabels, seed: int) -> RankedRun:
        tree, labels, given = self.method.tree, noisy.labels, noisy.given(self.method.takes_annotations)
        seen = np.stack([given.image, given.label]) if isinstance(given, Annotations) else given
        key = sha256(seen.data).digest(), seed if self._uses_seed else None
        started = time.monotonic()
        if key not in self._trained:
            head, samples = train_frozen(self.method, self.train, given, seed=seed, penalty=self.penalty)
            ranking = rank_leaves(leaf_log_probabilities(self.method, head, self.test))
            self._trained[key] = ranking.astype(np.int32), samples
        ranking, samples = self._trained[key]
        facts = run_facts(dataset, name, setting, seed, tree, labels, samples)
        facts |= {"seconds": round(time.monotonic() - started, 2), "hardware": "CPU"}
        return RankedRun(facts, ranking if samples else guess_leaves(len(self.test), len(tree.leaves), seed))
