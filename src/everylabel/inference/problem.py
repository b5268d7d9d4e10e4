"""All that stays fixed during an inference. Images come in a random order, but the frames of a burst lie together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.annotations.holdout import FOLDS
from everylabel.annotations.table import Annotations
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.labels import is_blank
from everylabel.inference import priors
from everylabel.inference.bursts import Bursts
from everylabel.inference.classes import Classes, interchangeable_leaves
from everylabel.inference.machine import Machine
from everylabel.inference.sources import leaving_bursts_out, ridge_kernel
from everylabel.inference.tables import Matrix, indicator, scaled_rows
from everylabel.inference.votes import Votes

# The folds learn from the first images of a large survey, and only score the others.
MOST_LEARNED_CELLS = 2**25  # images × classes
MOST_LEARNED_IMAGES, LEAST_LEARNED_PER_CLASS = 60_000, 12
BATCH_CELLS, LEAST_BATCH, _LARGEST_BATCH = 2**19, 256, 8192


class Problem:
    def __init__(
        self,
        tree: Hierarchy,
        annotations: Annotations,
        given: Indices,
        points: Features | None,
        bursts: Bursts,
        suggestions: Mapping[str, sparse.csr_array],
        reserved: Indices,
        rng: np.random.Generator,
    ):
        """`given` is the majority of each image's annotations, and `suggestions` are images × nodes."""
        self.tree, self.given, self.points, self.bursts = tree, given, points, bursts
        self.annotator_count = max(1, len(annotations.annotators))
        self.votes = Votes.of(tree, annotations, bursts)

        # Per node, 0 if nothing names it. Else a number that depends on the images that it is given to.
        marks = 1 + rng.random(len(given))
        suggested = sum(marks @ own.multiply(own >= priors.NOTABLE_SUGGESTION) for own in suggestions.values())
        labelled = np.bincount(np.r_[self.votes.label, given], np.r_[marks[self.votes.image], marks], len(tree))
        mentions = labelled + suggested
        mentions[reserved] += 1
        self._is_suggested = np.broadcast_to(suggested, len(tree)) > 0
        self.classes = Classes.of(tree, mentions)
        self.leaves = tree.leaf_nodes[self.classes.leaf_of_class]
        """Per class, the node of its leaf, or of one of them."""
        self.is_named, self.is_open = mentions[self.leaves] > 0, ~np.isin(self.leaves, reserved)
        self.is_blank = is_blank(tree, self.leaves)
        is_label = (mentions > 0) | (np.arange(len(tree)) == 0)
        self.under = scaled_rows(tree.ancestors[self.leaves].T.tocsr(), is_label).copy()
        """Nodes × classes: 1 for the classes at or below the root, or a node that something names."""
        self.under.eliminate_zeros()
        self.machines = [Machine(name, said, tree, self.leaves) for name, said in suggestions.items()]

        self._starts = np.flatnonzero(np.diff(bursts.of_image, prepend=-1, append=-1))
        self.fold_count = 1 if points is None else FOLDS
        finest = np.maximum.reduceat(given, self._starts[:-1])  # a node comes after all that lie above it
        self.fold_of = (np.argsort(np.argsort(mentions[finest], kind="stable")) % self.fold_count)[bursts.of_image]
        """Per image, the fold that never sees a label of its burst. Each label is spread evenly over the folds."""

        affordable = min(MOST_LEARNED_CELLS // len(self.classes), MOST_LEARNED_IMAGES)
        wanted = len(given) if points is None else max(affordable, LEAST_LEARNED_PER_CLASS * len(self.classes))
        self.learned = slice(0, self._end_of_burst(wanted))
        self.weights = bursts.weights[self.learned]
        if points is not None:
            self.moments = (points[self.learned].T * self.weights) @ points[self.learned]
            self.kernel = ridge_kernel(points[self.learned], self.weights, rng)
            self.basis = self.kernel.basis(points[self.learned])
        self.learned_batches = list(self._batches(0, self.learned.stop))

    def class_of(self, leaves: Indices) -> Indices:
        """The class of each of these nodes."""
        return self.classes.class_of_leaf[self.tree.leaf_column[leaves]]

    @cached_property
    def hidden_names(self) -> NDArray[np.bool_]:
        """Folds × classes: whether all precise labels of the class lie in that fold."""
        precise = np.flatnonzero(self.tree.is_leaf[self.votes.label])
        has_label = np.zeros((self.fold_count, len(self.classes)), bool)
        has_label[self.fold_of[self.votes.image[precise]], self.class_of(self.votes.label[precise])] = True
        return has_label & (has_label.sum(axis=0) == 1) & (self.fold_count > 1)

    def is_hidden_name(self, labels: Indices, folds: Indices) -> NDArray[np.bool_]:
        """Pair by pair: whether the label is a leaf that nothing names for that fold."""
        return self.tree.is_leaf[labels] & self.hidden_names[folds, self.class_of(labels)] & ~self._is_suggested[labels]

    @cached_property
    def groups_in_folds(self) -> Indices:
        """Folds × classes: a number that classes share if they are interchangeable for that fold."""
        labels, folds = self.votes.label, self.fold_of[self.votes.image]
        named = (np.union1d(labels[folds != own], np.flatnonzero(self._is_suggested)) for own in range(self.fold_count))
        return np.array([interchangeable_leaves(self.tree, own)[self.classes.leaf_of_class] for own in named])

    def batches(self) -> Iterator[Batch]:
        yield from self.learned_batches
        yield from self._batches(self.learned.stop, len(self.given))

    def _batches(self, start: int, stop: int) -> Iterator[Batch]:
        cells_per_image = len(self.classes) * len(self.votes.image) / len(self.given)
        size = int(np.clip(BATCH_CELLS / cells_per_image, LEAST_BATCH, _LARGEST_BATCH))
        while start < stop:
            yield Batch(self, slice(start, end := self._end_of_burst(min(start + size, stop))))
            start = end

    def _end_of_burst(self, image: int) -> int:
        return int(self._starts[np.searchsorted(self._starts[:-1], image)])


class Batch:
    """Whole bursts that are scored at once."""

    def __init__(self, problem: Problem, rows: slice):
        self.problem, self.rows, self.is_learned = problem, rows, rows.stop <= problem.learned.stop
        self.given, self.fold_of = problem.given[rows], problem.fold_of[rows]
        self.burst_of, self.weights = problem.bursts.of_image[rows], problem.bursts.weights[rows]
        self.within = problem.bursts.within(np.arange(rows.start, rows.stop))
        """Images × images: replaces each frame's values by their mean over its burst."""
        self.votes = problem.votes.of_images(rows)
        self.summing = indicator(self.votes.image, len(self), self.votes.count).T.tocsr()
        """Images × votes: takes a row per vote to each image's sum."""
        self.vote_counts = np.bincount(self.votes.image, self.votes.count * self.votes.is_finest)
        """n of equation 8. A label above another answers an easier question, and adds nothing."""
        self.labels, self.label_of_vote = np.unique(self.votes.label, return_inverse=True)
        self.machine_chances: list[Matrix] = [machine.chances(rows) for machine in problem.machines]

    def __len__(self) -> int:
        return len(self.given)

    @property
    def points(self) -> Features:
        assert self.problem.points is not None
        return self.problem.points[self.rows]

    @cached_property
    def centres(self) -> Features:
        """Per image, the mean of its burst."""
        return self.within @ self.points if self.problem.bursts.has_several_frames else self.points

    @cached_property
    def basis(self) -> Features:
        return self.problem.basis[self.rows] if self.is_learned else self.problem.kernel.basis(self.points)

    @cached_property
    def leaving_out(self) -> sparse.csr_array:
        starts = np.flatnonzero(np.diff(self.burst_of, prepend=-1, append=-1))
        return leaving_bursts_out(self.basis, self.weights, starts)
