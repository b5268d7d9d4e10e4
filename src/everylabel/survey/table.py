"""The survey as every command sees it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.annotations.holdout import FOLDS
from everylabel.annotations.majority import majority
from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations, Indices
from everylabel.features.image_set import Samples
from everylabel.hierarchy import Hierarchy
from everylabel.survey.bursts import burst_numbers

if TYPE_CHECKING:
    from everylabel.survey.boxes import Box


@dataclass(frozen=True)
class Survey:
    """Each array has an entry per image. An image's label in `samples` is the majority of its annotations."""

    samples: Samples
    is_test: NDArray[np.bool_]
    typed: pd.DataFrame  # `image`, `label`, `group`, `sequence` and `time`, as text, which is empty where unknown
    annotations: Annotations
    suggestions: tuple[Suggestions, ...] = ()
    boxes: dict[Path, "Box"] = field(default_factory=dict)  # the main box of each photograph that has one
    individuals: dict[str, int] = field(default_factory=dict)  # the boxes around animals, by the image's name
    deployments: pd.DataFrame = field(default_factory=pd.DataFrame)  # as `read_deployments` gives them
    mixed: pd.DataFrame = field(default_factory=pd.DataFrame)  # as `read_mixed` does
    # For `label`, `group`, `sequence` and `time`, the names of the images whose value no table gave.
    found: dict[str, set[str]] = field(default_factory=dict)

    def is_found(self, column: str) -> NDArray[np.bool_]:
        """Whether each image's value in this column comes from its folder or its photograph."""
        return self.typed.image.isin(self.found.get(column, ())).to_numpy()

    @property
    def groups(self) -> Indices:
        """Images with the same number are held out together. An image without a group has a number of its own.

        Cameras that were taken from the folders are held out only if there is a labelled one for each fold. With
        fewer, a fold would lack most of the labels, and its accuracy would say little about the final model.
        """
        names, alone = self.typed.group.to_numpy(), np.arange(len(self.typed))
        is_stated = (names != "") & ~self.is_found("group")
        if not is_stated.any() and len(set(names[self.samples.labels > 0]) - {""}) < FOLDS:
            return alone
        return np.where(names == "", alone, len(names) + pd.factorize(names)[0])

    @property
    def sequences(self) -> Indices:
        """The frames of a burst share a number. An image outside any known burst has a negative one of its own."""
        return burst_numbers(self.typed)

    @property
    def was_searched(self) -> NDArray[np.bool_]:
        """Whether each image lies in a folder with some box. In any other, the detector may not have been run."""
        folders = {path.parent for path in self.boxes}
        return np.array([path.parent in folders for path in self.samples.images.paths()], bool)

    @property
    def has_box(self) -> NDArray[np.bool_]:
        return np.array([path in self.boxes for path in self.samples.images.paths()], bool)

    def select(self, rows: Indices) -> "Survey":
        return replace(
            self,
            samples=self.samples.select(rows),
            is_test=self.is_test[rows],
            typed=self.typed.iloc[rows],
            annotations=self.annotations.of_images(rows),
            suggestions=tuple(own.of_images(rows) for own in self.suggestions),
        )

    def with_annotations(self, tree: Hierarchy, annotations: Annotations) -> "Survey":
        """An image with several labels is shown under their majority. In a tie, which has none, it shows them all."""
        labels = majority(tree, annotations)
        names = np.array(tree.nodes, object)
        shown = np.where(annotations.per_image > 1, names[labels], self.typed.label)
        tied = annotations.select(annotations.lacks(labels)[annotations.image])
        rivals = pd.Series(names[tied.label]).groupby(tied.image).unique()
        shown[rivals.index] = [" | ".join(own) for own in rivals]
        samples = replace(self.samples, labels=labels)
        return replace(self, samples=samples, typed=self.typed.assign(label=shown), annotations=annotations)
