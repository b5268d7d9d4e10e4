"""What the review page may show of a dataset: its images, their labels, and its taxa."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import nsmallest
from pathlib import Path

import pandas as pd

from everylabel.common.spreadsheet import name_key
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import LabelMatcher

EXAMPLES = 4
_SURE = 0.8
_MOST_FOUND = 12


class Collection:
    def __init__(self, tree: Hierarchy, files: dict[str, Path], labels: pd.DataFrame, refined: pd.DataFrame):
        """`labels` has a row per annotation, with its `image`, `node` and `annotator`."""
        self.tree, self.files, self.matcher = tree, files, LabelMatcher(tree)
        self._labels = labels.set_index("image").sort_index(kind="stable")
        self.other_names = defaultdict(list)
        for name, node in tree.other_names:
            if name != node:
                self.other_names[self.matcher.exact[node]].append(name)
        self._keys = [[name_key(name) for name in (own, *self.other_names[n])] for n, own in enumerate(tree.nodes)]

        # The model's word alone makes no sure example: without precise labels, it may have swapped two species.
        agreed = refined.assign(node=self.matcher.match(refined.best_leaf)).merge(labels, on=["image", "node"])
        agreed = agreed[agreed.best_leaf_probability >= _SURE].drop_duplicates("image")
        agreed = agreed.sort_values("best_leaf_probability", ascending=False, kind="stable")
        self._examples = agreed.groupby("node").head(EXAMPLES + 1).groupby("node").image.agg(list).to_dict()

    def labels_of(self, image: str) -> list[tuple[int, str]]:
        """Each node, with who gave it."""
        return list(self._labels.loc[image:image, ["node", "annotator"]].itertuples(index=False, name=None))

    def examples_of(self, node: int) -> list[str]:
        """Images on which a label and the model agree."""
        return self._examples.get(node, [])

    def search(self, text: str, near: Iterable[int]) -> list[int]:
        """The nodes with a name that holds every word typed: the closest names first, then those under `near`."""
        wanted, meant = name_key(text), self.matcher.candidates(text) if text.strip() else []
        words = wanted.split()
        is_near = self.tree.ancestors[:, list(near)].sum(axis=1) > 0
        found = [(0, False, node) for node in meant]
        for node, keys in enumerate(self._keys):
            if fits := [key for key in keys if all(word in key for word in words)]:
                starts_a_word = any(f" {wanted}" in f" {key}" for key in fits)
                found.append((1 if starts_a_word else 2, not is_near[node], node))
        return list(dict.fromkeys(node for *_, node in nsmallest(_MOST_FOUND, found)))
