"""Annotations in the form that the inference reads: sorted by image, with equal ones joined."""

import numpy as np
from scipy import sparse

from everylabel.annotations.table import Annotations
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.tables import Matrix, Table, as_table, summed_cells

INDEPENDENCE = 0.9  # while learning, n annotations of an image are worth n to this power


class Ballots:
    """A ballot is what one annotator says of one image, `count` times. Anonymous annotations are one annotator's."""

    def __init__(self, tree: Hierarchy, annotations: Annotations, hidden: Indices | None = None):
        """The ballots of the images `hidden` are kept, but have no weight."""
        self.tree, self.image_count = tree, annotations.image_count
        self.annotator_count = max(1, len(annotations.annotators))
        who = 0 if annotations.annotator is None else annotations.annotator
        keys = (annotations.image * self.annotator_count + who) * len(tree) + annotations.label
        keys, first, self.count = np.unique(keys, return_index=True, return_counts=True)
        rest, self.label = np.divmod(keys, len(tree))
        self.image, self.annotator = np.divmod(rest, self.annotator_count)
        self.is_trusted = annotations.is_trusted[first]
        self.is_telling = np.diff(tree.leaves_under.indptr)[self.label] < len(tree.leaves)
        self.weight = np.where(np.isin(self.image, [] if hidden is None else hidden), 0, self.count)
        self.starts = np.searchsorted(self.image, np.arange(self.image_count + 1))
        self.per_image, self.leaves_under = annotations.per_image, as_table(tree.leaves_under)
        self.has_repeats = self.per_image.max(initial=0) > 1

        self.alike, at_or_above, at_or_below = self.count, self.count, self.count
        if self.has_repeats:
            given = sparse.csr_array((self.count, (self.image, self.label)), shape=(self.image_count, len(tree)))
            self.alike = given[self.image, self.label]
            at_or_above = given[self.image].multiply(tree.ancestors[self.label]).sum(axis=1)
            at_or_below = (given @ tree.ancestors)[self.image, self.label]
        # Nothing can predict a label that no other image bears, however good the features are.
        self.is_sole = np.bincount(self.label, self.count, len(tree))[self.label] == self.alike
        self.is_above_another = at_or_below > self.alike
        # A coarser annotation answers an easier question, so it neither weakens nor strengthens a finer one.
        peers = self.per_image[self.image] - (at_or_above - self.alike)
        self.power = (peers ** (INDEPENDENCE - 1)).astype(np.float32)
        self.finest_per_image = np.bincount(self.image, self.count * ~self.is_above_another, self.image_count)

    def of(self, rows: Indices) -> tuple[Indices, Indices]:
        """The ballots of these images, and for each the position of its image in `rows`."""
        counts = self.starts[rows + 1] - self.starts[rows]
        owners = np.repeat(np.arange(len(rows)), counts)
        return np.arange(len(owners)) + (self.starts[rows] - counts.cumsum() + counts)[owners], owners

    def summed(self, values: Matrix, ballots: Indices, owners: Indices, image_count: int) -> Matrix:
        """Per image, the weighted sum over its ballots' rows."""
        weights = (self.weight[ballots] * self.power[ballots]).astype(np.float32)
        if not self.has_repeats and len(ballots) == image_count and weights.all():
            return values
        starts = np.searchsorted(owners, np.arange(image_count + 1))
        return sparse.csr_array((weights, np.arange(len(owners)), starts), shape=(image_count, len(owners))) @ values


class Tally:
    """What the present posterior makes of each ballot: its image's likeliest leaves, and which of them it rules out."""

    def __init__(self, ballots: Ballots, columns: Indices, probabilities: Matrix):
        self.ballots, self.columns = ballots, columns[ballots.image]
        self.counts = (probabilities[ballots.image] * ballots.weight[:, None]).astype(np.float32)
        labels = ballots.label.repeat(columns.shape[1])
        is_right = ballots.leaves_under[labels, self.columns.ravel()] if len(labels) else labels > 0
        self.wrong_counts = self.counts * ~is_right.reshape(self.columns.shape)

    def by(self, groups: Indices, group_count: int, counts: Matrix) -> Table:
        """Groups × leaves: `counts` summed over the ballots of each group."""
        rows, places = np.nonzero(counts > 1e-3)
        shape = group_count, len(self.ballots.tree.leaves)
        return summed_cells(counts[rows, places], groups[rows], self.columns[rows, places], shape)

    def without_own(self, dense: Matrix, ballots: Indices, own: Matrix) -> Matrix:
        """Takes `own` out of each ballot's row, in place. Judged by counts that hold it, a ballot confirms itself."""
        cells = np.arange(len(ballots))[:, None], self.columns[ballots]
        dense[cells] = np.maximum(dense[cells] - own, 0)
        return dense
