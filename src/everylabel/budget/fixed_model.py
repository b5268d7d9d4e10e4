"""The model that is the same for all strategies. It trains on the training folds' delivered labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from everylabel.annotations.table import Indices
from everylabel.budget.delivery import STORED, Arrays
from everylabel.budget.votes import Slice
from everylabel.features.images import open_image
from everylabel.features.projection import Features
from everylabel.hierarchy import Hierarchy
from everylabel.methods.base import LeafSoftmax
from everylabel.training.heads import fit_head


def flat_softmax(classes: int) -> LeafSoftmax:
    """The fixed model's method. Its cross-entropy takes a soft label times its weight for a target."""
    return LeafSoftmax(Hierarchy.flat([str(number) for number in range(classes)]))


@dataclass(frozen=True)
class TrainingSet:
    """The images that were kept, and then the blends. Both are given by positions in the slice's pool."""

    kept: Indices
    sources: Indices
    shares: NDArray[np.float32]
    targets: NDArray[np.float32]

    @classmethod
    def of(cls, labels: Arrays, part: Slice) -> "TrainingSet":
        """Leaves out validation images, and whatever was derived from one."""
        kept = np.flatnonzero((labels["weights"] > 0) & ~part.is_validation)
        targets = labels["probabilities"][kept].astype(np.float32) * labels["weights"][kept, None]
        if "derived_sources" not in labels:
            return cls(kept, np.empty((0, 1), np.int64), np.empty((0, 1), np.float32), targets)
        used = (labels["derived_weights"] > 0) & ~part.is_validation[labels["derived_sources"]].any(axis=1)
        derived = labels["derived_probabilities"][used].astype(np.float32) * labels["derived_weights"][used, None]
        shares = labels["derived_shares"][used].astype(np.float32)
        return cls(kept, labels["derived_sources"][used], shares, np.concatenate([targets, derived]))

    def features(self, pool: Features) -> Features:
        return np.concatenate([pool[self.kept], np.einsum("ij,ijk->ik", self.shares, pool[self.sources])])

    def files(self, pool: Sequence[Path], part: Slice, size: int, scratch: Path) -> tuple[list[Path], Indices]:
        """All training images, whose number sets the length of an epoch, and the one for each target.

        The blends are written into `scratch`, as squares of this size.
        """
        blends = [scratch / f"{number}.png" for number in range(len(self.sources))]
        for path, sources, shares in zip(blends, self.sources, self.shares, strict=True):
            parts = np.array([open_image(pool[source], size).resize((size, size)) for source in sources])
            Image.fromarray(np.tensordot(shares, parts, 1).round().clip(0, 255).astype(np.uint8)).save(path)
        training = np.flatnonzero(~part.is_validation)
        rows = np.concatenate([np.searchsorted(training, self.kept), len(training) + np.arange(len(blends))])
        return [*(pool[position] for position in training.tolist()), *blends], rows


def predict_with_head(training_set: TrainingSet, pool: Features, test: Features, penalty: float) -> Arrays:
    method = flat_softmax(training_set.targets.shape[1])
    head = fit_head(method, training_set.features(pool), training_set.targets, penalty=penalty)
    return {"probabilities": method.leaf_probabilities(head.logits(test)).numpy().astype(STORED)}
