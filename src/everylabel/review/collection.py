"""What the review page may show of a dataset: its images, their labels, their bursts, and its taxa."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from itertools import compress, islice
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.annotations.table import UNNAMED
from everylabel.common.file_names import is_address
from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import read_sheet
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.graph import path_to
from everylabel.hierarchy.labels import LabelMatcher, is_blank
from everylabel.model.folder import ONLY_QUESTIONS, REFINED, read_any_card
from everylabel.model.questions import MOST_CANDIDATES
from everylabel.survey import Survey
from everylabel.survey.image_finder import ImageFinder
from everylabel.survey.model_outputs import main_boxes, read_boxes
from everylabel.survey.reading import read_survey
from everylabel.survey.sources import Sources

EXAMPLES = 4
_SURE = 0.8
_MOST_FRAMES = 12  # of a long burst, the nearest
_MOST_OUTLINED = 1000  # nodes; a longer list is of less use than the search


class Collection:
    """A survey beside the model's refined labels. Images go by their names in labels.csv."""

    def __init__(self, tree: Hierarchy, survey: Survey, refined: pd.DataFrame):
        self.tree, self.matcher, self.finder = tree, LabelMatcher(tree), ImageFinder(survey)
        self.names: list[str] = survey.names
        paths = zip(self.names, survey.images.paths(), strict=True)
        self.files = {name: path for name, path in paths if path.is_file()}
        self.boxes = survey.boxes
        self.refined = refined[refined.image.isin(self.files)]
        self._best_leaf = dict(zip(refined.image, refined.best_leaf, strict=True))
        self._sizes = refined.best_leaf.value_counts().reindex(tree.nodes, fill_value=0).to_numpy()
        self.blank_class = next(compress(tree.leaves, is_blank(tree, tree.leaf_nodes)), None)

        given = survey.annotations
        people = np.array(["" if name == UNNAMED else name for name in given.annotators], object)
        annotator = "" if given.annotator is None else people[given.annotator]
        labels = pd.DataFrame({"image": survey.metadata.image.to_numpy()[given.image], "node": given.label})
        self._labels = labels.assign(annotator=annotator).set_index("image").sort_index(kind="stable")

        # Without a burst, an image is one of its own. refined.csv has only training images, and an old one no bursts.
        self._burst_of: dict[str, Hashable] = dict(zip(self.names, survey.sequences.tolist(), strict=True))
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
        """The node of each of the image's labels, with who gave it."""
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

    def likely_classes(self, image: str) -> list[str]:
        """The model's likeliest leaf, then that leaf's nearest relatives, the commonest first."""
        if (best := self._best_leaf.get(image)) is None:
            return []
        tree, found = self.tree, dict.fromkeys([best])
        for above in reversed([0, *path_to(tree, self.matcher.exact.get(best, 0))]):
            if len(found) < MOST_CANDIDATES:
                leaves = tree.leaf_nodes[tree.leaves_under[[above]].indices]
                commonest = leaves[np.argsort(-self._sizes[leaves], kind="stable")[:MOST_CANDIDATES]]
                found |= dict.fromkeys(tree.nodes[leaf] for leaf in commonest)
        return list(islice(found, MOST_CANDIDATES))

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


def read_collection(root: Path | None, out: Path, data: Path) -> Collection:
    """The survey in the folder `root`, with what the model in `out` says of it. Messages call the survey `data`."""
    sources = Sources(root)
    tree = sources.hierarchy()  # the user's whole one, since the answer may be a taxon that --prune has dropped
    refined = _read_refined(out)
    survey = read_survey(sources, tree, skip_unknown=True, with_exif=refined.empty)  # or else that has the bursts
    boxes = main_boxes(read_boxes(sources, survey.images, survey.names), survey.images)
    collection = Collection(tree, replace(survey, boxes=boxes), refined)
    if not collection.files:
        fetch = " `everylabel convert --fetch` downloads those on http(s)." * is_address(survey.names[0])
        raise InputError(
            f'{data} has no file for any of its images, such as "{survey.names[0]}". Give the folder that the '
            f"model was fitted on, with the photographs in it.{fetch}"
        )
    return collection


def _read_refined(out: Path) -> pd.DataFrame:
    """refined.csv, with empty columns for those that an earlier release lacks. Before the first model, no rows."""
    columns = ["image", "given", "best_leaf", "wrong_probability", "best_leaf_probability"]
    has_model = not read_any_card(out).get(ONLY_QUESTIONS)
    refined = read_sheet(out / REFINED, columns) if has_model else pd.DataFrame(columns=columns, dtype=object)
    optional = ("refined", "probably_wrong", "group", "sequence", "unlisted_cluster", "unlisted_probability")
    refined = refined.assign(**{name: "" for name in optional if name not in refined})
    numbers = ("wrong_probability", "best_leaf_probability", "unlisted_probability")
    return refined.assign(**{name: pd.to_numeric(refined[name], errors="coerce") for name in numbers})
