"""What the inference has to say about each image, each annotator and the classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.annotations.table import Annotations
from everylabel.hierarchy.graph import Hierarchy, Indices, rules_out_a_leaf
from everylabel.hierarchy.masses import most_precise, node_masses
from everylabel.inference import priors
from everylabel.inference.classifier import Classifier, Scores

Vector = NDArray[np.float64]
_CHUNK = 4096  # images
_MOST_HELD_OUT, _MOST_HELD_OUT_CELLS = 20_000, 2**23
_LIKELIEST_LEAVES = 12  # the others add next to nothing to the counts of mistakes
_USUAL_ERRORS = 0.15  # in one more, imagined label
_COARSE_TEST = 0.05  # a coarse label risks less than a precise one, so being right with it proves less


class SourceWeight(NamedTuple):
    name: str
    weight: float
    """Its inverse temperature τ. At 0 it is ignored."""
    gain: float | None
    """The held-out log likelihood that would be lost without it, in nats per label."""
    is_machine: bool = False


class HeldOut(NamedTuple):
    """Labelled images, each scored by a classifier that has never seen a label of its burst."""

    fold_of: Indices  # for all images
    rows: Indices
    scores: Scores  # of those rows

    @staticmethod
    def sample(tree: Hierarchy, labels: Indices) -> Indices:
        """The images to score: those whose label says something. Of too many, precise labels come first."""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(rules_out_a_leaf(tree, labels)))
        most = min(_MOST_HELD_OUT, _MOST_HELD_OUT_CELLS // len(tree.leaves))
        return np.sort(rows[np.argsort(~tree.is_leaf[labels[rows]], kind="stable")[:most]])

    @classmethod
    def joined(cls, fold_of: Indices, rows: Sequence[Indices], scores: Sequence[Scores]) -> HeldOut:
        return cls(fold_of, np.concatenate(rows), Scores._make(map(np.concatenate, zip(*scores, strict=True))))


@dataclass(frozen=True)
class Posterior:
    columns: Indices
    """Images × k: the likeliest leaves, best first, as positions in `tree.leaves`."""
    probabilities: NDArray[np.float32]
    """Images × k. A row sums to less than 1 where mass is spread too thinly to list, or is `unlisted`."""
    wrong: NDArray[np.float32]
    """Per image, the probability that its leaf is not under `given`."""
    wrong_rate: float = 0.0
    """The estimated share of wrong annotations."""
    sizes: Vector = field(default_factory=lambda: np.zeros(0))
    """The estimated number of images of each leaf."""
    overlap: float = 0.0
    """The estimated share of images that the features alone would put into another leaf."""
    given: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    """Per image, the node of its label, or the majority of its annotations."""
    skills: Vector = field(default_factory=lambda: np.zeros(0))
    """Per annotator, the estimated share of annotations that are right. Anonymous ones count as one annotator's."""
    cautions: Vector = field(default_factory=lambda: np.zeros(0))
    """Per annotator, the share of annotations that stop above a leaf."""
    confusions: sparse.csr_array = field(default_factory=lambda: sparse.csr_array((0, 0)))
    """Leaves × nodes: the expected number of wrong annotations that name this node for an image of this leaf."""
    unlisted: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    """Per image, the probability that it shows something under its label that is not on the list."""
    unlisted_clusters: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    """Per image, the number of the cluster of probably unlisted images that it lies in, or -1."""
    bursts: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    """Per image, the number of its burst, be that given or found."""
    sources: tuple[SourceWeight, ...] = ()
    log_likelihood: float | None = None
    """The mean log likelihood of the hidden labels, in nats. None where there are none."""
    classifier: Classifier | None = None
    """It names new images, whose features are projected as these were. None without features, as is the next."""
    held_out: HeldOut | None = None

    @property
    def flagged(self) -> NDArray[np.bool_]:
        """The labels that are more likely wrong than right."""
        return self.wrong > 0.5

    def of_images(self, rows: Indices) -> Posterior:
        """The posterior of these images, which may repeat, and among which is every image."""
        per_image = "columns", "probabilities", "wrong", "given", "unlisted", "unlisted_clusters", "bursts"
        chosen = {name: getattr(self, name)[rows] for name in per_image}
        if held := self.held_out:
            first_places = np.unique(rows, return_index=True)[1]
            chosen["held_out"] = HeldOut(held.fold_of[rows], first_places[held.rows], held.scores)
        return replace(self, sizes=self.sizes * len(rows) / len(self.columns), **chosen)

    def label_counts(self, tree: Hierarchy) -> Indices:
        """Per node, the images that have it as their label, and probably rightly."""
        return np.bincount(self.given[~self.flagged], minlength=len(tree))

    def listed(self, rows: slice | Indices = slice(None)) -> sparse.csr_array:
        """Images × leaves."""
        columns, probabilities = self.columns[rows], self.probabilities[rows]
        starts = np.arange(len(columns) + 1) * columns.shape[1]
        shape = len(columns), len(self.sizes)
        return sparse.csr_array((probabilities.ravel(), columns.ravel(), starts), shape=shape, copy=True)

    def node_masses(self, tree: Hierarchy, rows: slice | Indices = slice(None)) -> sparse.csr_array:
        """Images × nodes. Only the likeliest leaves are listed, but all that is not wrong lies under the label."""
        listed, given = self.listed(rows), self.given[rows]
        rest = 1 - self.wrong[rows] - listed.multiply(tree.leaves_under[given]).sum(axis=1)
        return sparse.csr_array(node_masses(tree, listed) + tree.ancestors[given].multiply(rest.clip(0)[:, None]))

    def most_precise(
        self, tree: Hierarchy, confidence: float, widen: Callable[[Indices, Indices], Indices] | None = None
    ) -> tuple[Indices, Vector]:
        """Per image, the most precise node that reaches this probability, and its own.

        `widen` takes some images and their nodes, and may give wider ones. No image gets one wider than its label.
        """
        counts, parts = self.label_counts(tree), []
        for start in range(0, len(self.given), _CHUNK):
            masses, given = self.node_masses(tree, slice(start, start + _CHUNK)), self.given[start : start + _CHUNK]
            nodes, reached = most_precise(tree, masses, confidence, counts)
            if widen and len(rows := np.flatnonzero((nodes != given) & tree.covers(given, nodes))):
                wider = widen(start + rows, nodes[rows])
                nodes[rows] = np.where(tree.covers(given[rows], wider), wider, given[rows])
                reached[rows] = masses[rows, nodes[rows]].clip(max=1)
            parts.append((nodes, reached))
        return np.concatenate([nodes for nodes, _ in parts]), np.concatenate([reached for _, reached in parts])


def with_annotators(tree: Hierarchy, annotations: Annotations, found: Posterior) -> Posterior:
    """Adds what the posterior says about the annotations and those who gave them. A burst counts once."""
    image, label = annotations.image, annotations.label
    who = np.zeros_like(image) if annotations.annotator is None else annotations.annotator
    people, weights = max(1, len(annotations.annotators)), 1 / np.bincount(found.bursts)[found.bursts[image]]

    columns = found.columns[image, :_LIKELIEST_LEAVES]
    labels = label.repeat(columns.shape[1])
    is_outside = ~tree.covers(labels, tree.leaf_nodes[columns.ravel()]).reshape(columns.shape)
    mistakes = found.probabilities[image, :_LIKELIEST_LEAVES] * is_outside * weights[:, None]
    confusions = sparse.csr_array((mistakes.ravel(), (columns.ravel(), labels)), shape=(len(tree.leaves), len(tree)))
    confusions.eliminate_zeros()

    is_precise = tree.is_leaf[label]
    wrong = np.bincount(who, mistakes.sum(axis=1), people)
    tested = np.bincount(who, weights * np.where(is_precise, 1, _COARSE_TEST * (label > 0)), people)
    usual = min(1, (wrong.sum() + _USUAL_ERRORS) / (tested.sum() + 1))
    return replace(
        found,
        wrong_rate=float(wrong.sum() / max(1, weights.sum())),
        skills=(1 - (wrong + priors.SKILL_LABELS * usual) / (tested + priors.SKILL_LABELS)).clip(0),
        cautions=np.bincount(who, ~is_precise, people) / np.bincount(who, minlength=people).clip(1),
        confusions=confusions,
    )
