"""Which label the crowd gives to an image of each leaf, as a mixture of being right and four kinds of mistake."""

import numpy as np
from scipy import sparse

from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.ballots import Ballots, Tally
from everylabel.inference.class_prior import ClassPrior
from everylabel.inference.posterior import Vector
from everylabel.inference.tables import Matrix, Table, as_table, dense_rows, discounted, summed_cells

KINDS = ("right", "look-alike", "sibling", "repeated", "random")
ANCHOR = 10  # right labels that each leaf is taken to have, or a small one could swap its name for another's
FULL_DISCOUNT_RATE = 0.05  # from this error rate on, the first count of each mistake is put down to chance
STRETCH = 1.5  # lets the share of repeated mistakes grow from round to round
MAX_REPEATED = 0.6
_MAX_SIBLINGS = 30  # among more, a sibling is as good as a random leaf


class Confusion:
    """Each kind is a table of nodes × leaves, P(label | leaf), but for random labels, which need only one column."""

    def __init__(self, ballots: Ballots, prior: ClassPrior, look_alikes: sparse.coo_array, siblings: sparse.coo_array):
        """`look_alikes` and `siblings` are leaves × leaves: how likely a mistake is to go from row to column."""
        self.ballots, right = ballots, as_table(prior.chances)
        self._known = [right, *(as_table(right @ _moves(own, prior.sizes).T) for own in (look_alikes, siblings))]
        # Guesses follow the labels' frequencies. Even guesses would explain a rare class away as mistakes.
        self._random = (right @ (prior.sizes / prior.sizes.sum())).astype(np.float32)
        self._still_right = [(own * ballots.leaves_under).sum(axis=0) for own in self._known]

    def count(self, tally: Tally) -> None:
        """Learns the repeated mistakes."""
        nodes, leaves = self._known[0].shape
        self.tally, self.mistakes = tally, tally.by(self.ballots.label, nodes, tally.wrong_counts)
        repeats = discounted(
            self.mistakes, min(1, tally.wrong_counts.sum() / max(1, tally.counts.sum()) / FULL_DISCOUNT_RATE)
        )
        wrong, seen = repeats.sum(axis=0), np.bincount(tally.columns.ravel(), tally.counts.ravel(), leaves)
        self._scale = np.minimum(STRETCH / (seen + ANCHOR), MAX_REPEATED / (wrong + 1e-9)).astype(np.float32)
        self._kept = (1 - self._scale * wrong).astype(np.float32)
        self._repeated = as_table(repeats * self._scale + self._known[0] * self._kept)

    def mix(self, shares: Vector) -> None:
        """`shares` has an entry per kind."""
        self._shares = shares.astype(np.float32)
        self._mixed = sum(share * own for share, own in zip(self._shares, [*self._known, self._repeated], strict=False))
        still_right = [*self._still_right, self._kept, self._random @ self.ballots.leaves_under]
        self.error_rates = (1 - shares @ np.array(still_right)).clip(0).astype(np.float32)

    def likelihood(self, ballots: Indices) -> Matrix:
        """Ballots × leaves."""
        labels, (*_, repeated, random) = self.ballots.label[ballots], self._shares
        dense = self.tally.without_own(dense_rows(self._mixed, labels), ballots, repeated * self._own(ballots))
        dense += random * self._random[labels, None]
        return dense

    def by_kind(self, ballots: Indices) -> Matrix:
        """Kinds × ballots × leaves."""
        labels = self.ballots.label[ballots]
        repeated = self.tally.without_own(dense_rows(self._repeated, labels), ballots, self._own(ballots))
        random = np.broadcast_to(self._random[labels, None], repeated.shape)
        return np.stack([*(dense_rows(own, labels) for own in self._known), repeated, random])

    def _own(self, ballots: Indices) -> Matrix:
        """What each ballot's image has added to the repeated mistakes."""
        repeats = self.ballots.alike[ballots] / self.ballots.count[ballots]
        return self.tally.wrong_counts[ballots] * repeats[:, None] * self._scale[self.tally.columns[ballots]]


def sibling_weights(tree: Hierarchy) -> sparse.coo_array:
    """Leaves × leaves: even weights on the other leaves of the smallest taxon that has any."""
    widths, above = np.diff(tree.leaves_under.indptr), tree.ancestors[tree.leaf_nodes]
    keys = np.where(widths > 1, widths, len(tree)) * len(tree) + np.arange(len(tree))
    taxa = np.minimum.reduceat(keys[above.indices], above.indptr[:-1]) % len(tree)
    narrow = np.flatnonzero(widths[taxa] <= min(_MAX_SIBLINGS, len(taxa) - 1))
    rows, columns = tree.leaves_under[taxa[narrow]].tocoo().coords
    rows, columns = narrow[rows[narrow[rows] != columns]], columns[narrow[rows] != columns]
    return sparse.coo_array((1 / (widths[taxa[rows]] - 1), (rows, columns)), shape=(len(taxa), len(taxa)))


def _moves(weights: sparse.coo_array, sizes: Vector) -> Table:
    """Rows that sum to 1. No leaf draws more mistakes than its size could return, and the rest stay where they are."""
    (rows, columns), leaves = weights.coords, np.arange(len(sizes))
    moved = weights.data * np.minimum(1, sizes[columns] / sizes[rows])
    values = np.append(moved, (1 - np.bincount(rows, moved, len(sizes))).clip(0))
    return summed_cells(values, np.append(rows, leaves), np.append(columns, leaves), (len(sizes), len(sizes)))
