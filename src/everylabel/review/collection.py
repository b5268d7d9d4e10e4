"""What the review page may show of a dataset: its images, their labels, their bursts, and its taxa."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from everylabel.annotations.table import UNNAMED
from everylabel.common.spreadsheet import name_key
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.hierarchy.paths import path_to
from everylabel.survey import Survey
from everylabel.survey.image_finder import ImageFinder

EXAMPLES = 4
_SURE = 0.8
_MOST_FRAMES = 12  # of a long burst, the nearest
_MOST_OUTLINED = 1000  # nodes; a longer list is of less use than the search
_BLANK_NAMES = ("empty", "blank")  # what camera trappers call a frame without an animal


class Collection:
    """Images go by their names in labels.csv."""

    def __init__(self, tree: Hierarchy, table: Survey, refined: pd.DataFrame):
        self.tree, self.matcher, self.finder = tree, LabelMatcher(tree), ImageFinder(table)
        self.names: list[str] = table.names
        paths = zip(self.names, table.images.paths(), strict=True)
        self.files = {name: path for name, path in paths if path.is_file()}
        self.boxes = table.boxes
        self.refined = refined[refined.image.isin(self.files)]
        self._best_leaf = dict(zip(refined.image, refined.best_leaf, strict=True))
        self._sizes = refined.best_leaf.value_counts().reindex(tree.nodes, fill_value=0).to_numpy()
        self.blank_class = next((leaf for leaf in tree.leaves if name_key(leaf) in _BLANK_NAMES), None)

        given = table.annotations
        people = np.array(["" if name == UNNAMED else name for name in given.annotators], object)
        annotator = "" if given.annotator is None else people[given.annotator]
        labels = pd.DataFrame({"image": table.metadata.image.to_numpy()[given.image], "node": given.label})
        self._labels = labels.assign(annotator=annotator).set_index("image").sort_index(kind="stable")

        # Without a burst, an image is one of its own. refined.csv has only training images, and an old one no bursts.
        self._burst_of: dict[str, Hashable] = dict(zip(self.names, table.sequences.tolist(), strict=True))
        named = refined.loc[refined.sequence != "", ["image", "group", "sequence"]]
        self._burst_of |= {image: f"{group}/{sequence}" for image, group, sequence in named.to_numpy()}
        self._bursts: dict[Hashable, list[str]] = defaultdict(list)
        for image in self.files:
            self._bursts[self._burst_of[image]].append(image)

        # The model's word alone makes no sure example: without precise labels, it may have swapped two species.
        agreed = self.refined.assign(node=self.matcher.match(self.refined.best_leaf))
        agreed = agreed.merge(labels, on=["image", "node"])
        agreed = agreed[agreed.best_leaf_probability >= _SURE].drop_duplicates("image")
        agreed = agreed.sort_values("best_leaf_probability", ascending=False, kind="stable")
        agreed = agreed.assign(burst=agreed.image.map(self._burst_of)).drop_duplicates(["node", "burst"])
        self._examples = agreed.groupby("node").head(3 * EXAMPLES).groupby("node").image.agg(list).to_dict()

    def digests_of(self, image: str) -> dict[str, str]:
        return self.finder.digests(self.finder.named(image))

    def labels_of(self, image: str) -> list[tuple[int, str]]:
        """Each node, with who gave it."""
        return list(self._labels.loc[image:image, ["node", "annotator"]].itertuples(index=False, name=None))

    def examples_of(self, node: int) -> list[str]:
        """Images on which a label and the model agree, no two from one burst."""
        return self._examples.get(node, [])

    def burst_of(self, image: str) -> list[str]:
        """The frames of its burst, itself among them."""
        return self._bursts[self._burst_of[image]]

    def frames_around(self, image: str) -> list[str]:
        """As many frames of its burst as fit on a page."""
        burst = self.burst_of(image)
        start = min(burst.index(image) - _MOST_FRAMES // 2, len(burst) - _MOST_FRAMES)
        return burst[max(start, 0) :][:_MOST_FRAMES]

    def likely_classes(self, image: str, count: int) -> list[str]:
        """The model's likeliest leaf, then that leaf's nearest relatives, the commonest first."""
        if (best := self._best_leaf.get(image)) is None:
            return []
        tree, found = self.tree, dict.fromkeys([best])
        for above in reversed([0, *path_to(tree, self.matcher.exact.get(best, 0))]):
            if len(found) < count:
                leaves = tree.leaf_nodes[tree.leaves_under[[above]].indices]
                commonest = leaves[np.argsort(-self._sizes[leaves], kind="stable")[:count]]
                found |= dict.fromkeys(tree.nodes[leaf] for leaf in commonest)
        return list(islice(found, count))

    @cached_property
    def outline(self) -> list[tuple[int, int]]:
        """The list of classes: each node and its indentation, below its parent. Of a long list, the labelled part."""
        nodes = np.arange(len(self.tree))
        if len(nodes) > _MOST_OUTLINED:
            nodes = np.unique(self.tree.ancestors[self._labels.node.unique()].indices)
        if len(nodes) > _MOST_OUTLINED:
            return []
        paths = [[step for step in path_to(self.tree, int(node)) if step] for node in nodes if node]
        paths.sort(key=lambda path: [(not self.tree.is_leaf[step], step) for step in path])
        return [(path[-1], len(path) - 1) for path in paths]
