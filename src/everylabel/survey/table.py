"""The survey as every command sees it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.annotations.holdout import FOLDS
from everylabel.annotations.majority import majority
from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations, Indices
from everylabel.features.crops import Box
from everylabel.features.image_set import ImageSet
from everylabel.hierarchy import Hierarchy


@dataclass(frozen=True)
class Survey:
    """A user's images, and what is known of them. Each array has an entry per image."""

    images: ImageSet
    labels: Indices  # the majority of each image's annotations
    is_test: NDArray[np.bool_]
    metadata: pd.DataFrame  # `image`, `label`, `group`, `sequence` and `time`, as text, which is empty where unknown
    annotations: Annotations
    suggestions: tuple[Suggestions, ...] = ()
    boxes: dict[Path, Box] = field(default_factory=dict)  # the main box of each photograph that has one
    deployments: pd.DataFrame = field(default_factory=pd.DataFrame)  # as `read_deployments` gives them
    mixed: pd.DataFrame = field(default_factory=pd.DataFrame)  # further images, with a row for each of their species
    # For `label`, `group`, `sequence` and `time`, the names of the images whose value no table gave.
    inferred: dict[str, set[str]] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        """What the user's tables call the images."""
        return self.metadata.image.tolist()

    @cached_property
    def training(self) -> "Survey":
        """The survey without its test images."""
        return self.select(np.flatnonzero(~self.is_test))

    def is_inferred(self, column: str) -> NDArray[np.bool_]:
        """Whether each image's value in this column comes from its folder or its photograph."""
        return self.metadata.image.isin(self.inferred.get(column, ())).to_numpy()

    @property
    def groups(self) -> Indices:
        """Images with the same number are held out together. An image without a group has a number of its own.

        Cameras that were taken from the folders are held out only if there is a labelled one for each fold. With
        fewer, a fold would lack most of the labels, and its accuracy would say little about the final model.
        """
        names, alone = self.metadata.group.to_numpy(), np.arange(len(self.names))
        is_stated = (names != "") & ~self.is_inferred("group")
        if not is_stated.any() and len(set(names[self.labels > 0]) - {""}) < FOLDS:
            return alone
        return np.where(names == "", alone, len(names) + pd.factorize(names)[0])

    @property
    def sequences(self) -> Indices:
        """The frames of a burst share a number. An image outside any known burst has a negative one of its own."""
        return burst_numbers(self.metadata)

    @property
    def was_searched(self) -> NDArray[np.bool_]:
        """Whether each image lies in a folder with some box. In any other, the detector may not have been run."""
        folders = {path.parent for path in self.boxes}
        return np.array([path.parent in folders for path in self.images.paths()], bool)

    @property
    def has_box(self) -> NDArray[np.bool_]:
        return np.array([path in self.boxes for path in self.images.paths()], bool)

    def in_both_splits(self, numbers: Indices) -> int:
        """How many `groups` or `sequences` have both training and test images."""
        return len(np.intersect1d(numbers[self.is_test], numbers[~self.is_test]))

    def select(self, rows: Indices) -> "Survey":
        return replace(
            self,
            images=self.images.select(rows),
            labels=self.labels[rows],
            is_test=self.is_test[rows],
            metadata=self.metadata.iloc[rows],
            annotations=self.annotations.of_images(rows),
            suggestions=tuple(own.of_images(rows) for own in self.suggestions),
        )

    def with_annotations(self, tree: Hierarchy, annotations: Annotations) -> "Survey":
        """An image with several labels is shown under their majority. In a tie, which has none, it shows them all."""
        labels = majority(tree, annotations)
        names = np.array(tree.nodes, object)
        shown = np.where(annotations.per_image > 1, names[labels], self.metadata.label)
        tied = annotations.select(annotations.lacks(labels)[annotations.image])
        rivals = pd.Series(names[tied.label]).groupby(tied.image).unique()
        shown[rivals.index] = [" | ".join(own) for own in rivals]
        return replace(self, labels=labels, metadata=self.metadata.assign(label=shown), annotations=annotations)


def burst_numbers(images: pd.DataFrame) -> Indices:
    """A number per row, which the frames of a burst share. An image without a `sequence` gets a negative one of its
    own. Cameras number their bursts alike, so a sequence holds only within its `group`."""
    numbers = images.groupby(["group", "sequence"], sort=False).ngroup().to_numpy(np.int64)
    return np.where(images.sequence == "", -1 - np.arange(len(images)), numbers)
