"""What the review page may show of a survey: its images, their labels and bursts, and the model's opinion of them."""

from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.annotations.table import UNNAMED
from everylabel.common.file_names import is_address
from everylabel.common.messages import InputError
from everylabel.hierarchy.graph import path_to
from everylabel.model.answers import label_table
from everylabel.model.folder import ONLY_QUESTIONS, read_card
from everylabel.model.questions import MOST_CANDIDATES
from everylabel.model.sheets import REFINED_COLUMNS, read_refined
from everylabel.review.class_list import ClassList
from everylabel.survey.image_finder import ImageFinder
from everylabel.survey.model_outputs import main_boxes, read_boxes
from everylabel.survey.reading import read_survey
from everylabel.survey.sources import Sources

EXAMPLES = 4
_SURE = 0.8


class Collection:
    """A survey beside the model's refined labels. Images go by their names in labels.csv."""

    def __init__(self, root: Path | None, folder: Path, data: Path):
        """Reads the survey in `root`, and the model in `folder`. Messages call the survey `data`."""
        sources, has_model = Sources(root), not read_card(folder, needs_model=False).get(ONLY_QUESTIONS)
        refined = read_refined(folder) if has_model else pd.DataFrame(columns=REFINED_COLUMNS, dtype=object)
        self.tree = sources.hierarchy()  # the user's whole one, since the answer may be a taxon that --prune dropped
        survey = read_survey(sources, self.tree, skip_unknown=True, with_exif=refined.empty)  # else that has the bursts
        self.names, self.finder, given = survey.names, ImageFinder(survey), survey.annotations
        self.classes = ClassList(self.tree, np.unique(given.label))
        self.boxes = main_boxes(read_boxes(sources, survey.images, self.names), survey.images)
        paths = zip(self.names, survey.images.paths(), strict=True)
        self.files = {name: path for name, path in paths if path.is_file()}
        if not self.files:
            fetch = " `everylabel convert --fetch` downloads those on http(s)." if is_address(self.names[0]) else ""
            raise InputError(
                f'{data} has no file for any of its images, such as "{self.names[0]}". Give the folder that the '
                f"model was fitted on, with the photographs in it.{fetch}"
            )
        self.refined = refined[refined.image.isin(self.files)]
        self.best_leaf = dict(zip(refined.image, refined.best_leaf, strict=True))
        self._sizes = refined.best_leaf.value_counts().reindex(self.tree.nodes, fill_value=0).to_numpy()

        labels = label_table(survey).replace({"annotator": {UNNAMED: ""}}).assign(node=given.label)
        self._labels = labels.set_index("image")[["node", "annotator"]].sort_index(kind="stable")

        # Without a burst, an image is one of its own. refined.csv has only training images, and an old one no bursts.
        self.burst_of: dict[str, Hashable] = dict(zip(self.names, survey.sequences.tolist(), strict=True))
        named = refined.loc[refined.sequence != "", ["image", "group", "sequence"]]
        self.burst_of |= {image: f"{group}/{sequence}" for image, group, sequence in named.to_numpy()}
        self.frames: dict[Hashable, list[str]] = defaultdict(list)  # by burst
        for image in self.files:
            self.frames[self.burst_of[image]].append(image)
        self.examples = self._sure_examples(labels)

    def _sure_examples(self, labels: pd.DataFrame) -> dict[str, list[str]]:
        """By class, images on which a label and the model agree, no two from one burst.

        The model's word alone is not enough: without precise labels, it may have swapped two species.
        """
        sure = self.refined[self.refined.best_leaf_probability >= _SURE]
        sure = sure.sort_values("best_leaf_probability", ascending=False, kind="stable")
        sure = sure.assign(node=self.classes.matcher.match(sure.best_leaf), burst=sure.image.map(self.burst_of.get))
        agreed = sure.merge(labels, on=["image", "node"]).drop_duplicates(["node", "burst"])
        return {self.tree.nodes[node]: list(own[: 3 * EXAMPLES]) for node, own in agreed.groupby("node").image}

    def digests_of(self, image: str) -> dict[str, str]:
        return self.finder.digests(self.finder.named(image))

    def labels_of(self, image: str) -> list[tuple[int, str]]:
        """The node of each of the image's labels, with who gave it."""
        return list(self._labels.loc[image:image].itertuples(index=False, name=None))

    def likely_classes(self, image: str) -> list[str]:
        """The model's likeliest leaf, then that leaf's nearest relatives, the commonest first."""
        if (best := self.best_leaf.get(image)) is None:
            return []
        tree, found = self.tree, dict.fromkeys([best])
        for above in reversed([0, *path_to(tree, self.classes.matcher.exact.get(best, 0))]):
            leaves = tree.leaf_nodes[tree.leaves_under[[above]].indices]
            commonest = leaves[np.argsort(-self._sizes[leaves], kind="stable")[:MOST_CANDIDATES]]
            found |= dict.fromkeys(tree.nodes[leaf] for leaf in commonest)
            if len(found) >= MOST_CANDIDATES:
                break
        return list(found)[:MOST_CANDIDATES]
