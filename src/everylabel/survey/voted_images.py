"""Images with their votes: what every format with disputed labels becomes."""

from dataclasses import dataclass, replace

import numpy as np

from everylabel.annotations.table import FOLDS, Annotations, Indices
from everylabel.common.errors import InputError
from everylabel.features.image_set import ImageSet

MAX_CLASSES = 2000
MAX_CELLS = 10**8  # classes × the greater of images and votes


@dataclass(frozen=True)
class VotedImages:
    images: ImageSet
    names: list[str]  # as the data spells them
    votes: Annotations
    folds: Indices | None = None  # from 1

    def for_benchmark(self) -> "VotedImages":
        """The images that have votes, each in a fold. Where the data names none, they are dealt out by a fixed seed."""
        kept, image = np.unique(self.votes.image, return_inverse=True)
        folds = np.random.default_rng(0).permutation(len(kept)) % FOLDS + 1 if self.folds is None else self.folds[kept]
        if empty := sorted(set(range(1, FOLDS + 1)) - set(folds)):
            raise InputError(f"Fold {empty[0]} has no image with a vote. The benchmark needs some in all {FOLDS}.")
        votes = replace(self.votes, image_count=len(kept), image=image)
        return VotedImages(self.images.select(kept), [self.names[row] for row in kept], votes, folds)


def require_workable_classes(classes: list[str], rows: int, file_name: str) -> None:
    """Refuses flat classes that leave nothing to tell apart, or too much. `rows` counts images or votes."""
    if not classes:
        raise InputError(f"{file_name} holds no vote.")
    if len(classes) == 1:
        raise InputError(f'{file_name}: every vote is "{classes[0]}". There must be at least two classes.')
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{file_name} has {len(classes):,} different labels, and the limit is {MAX_CLASSES:,}. "
            "Does the label column hold class names?"
        )
    if len(classes) * rows > MAX_CELLS:
        raise InputError(
            f"{file_name}: {rows:,} votes or images times {len(classes):,} classes is past the limit of "
            f"{MAX_CELLS:,}. Split the images into parts."
        )
