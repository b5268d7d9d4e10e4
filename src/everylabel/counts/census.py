"""How many images and events each class has: as the model expects, or corrected by an audit.

Each class is estimated on its own, and the estimates are then made to agree with each other.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from everylabel.counts.prediction_powered import Estimate, Sample, Vector, estimate_shares
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import Posterior
from everylabel.inference.tables import indicator

_CHUNK = 16384  # images
_MOST_ROWS = 1_000_000  # about as many as a spreadsheet opens
_LEAST_COUNT = 0.05  # less is written as 0.0
_MOST_ROUNDS = 30
_TOLERANCE = 0.01  # images; counts are written to a tenth
_TRACE = 1e-9  # so that a group whose leaves all have nothing shares its images out evenly

Bounds = tuple[Vector, Vector]  # per node, the lowest and the highest count that the answers leave possible


@dataclass(frozen=True)
class Audited:
    """A random sample of bursts, or of images that are in none, with an entry per frame that was asked about."""

    images: Indices
    answers: Indices  # nodes; the root where there is no answer

    def select(self, kept: NDArray[np.bool_]) -> "Audited":
        return Audited(self.images[kept], self.answers[kept])


NO_AUDIT = Audited(np.zeros(0, np.int64), np.zeros(0, np.int64))


class Confirmed(NamedTuple):
    """Per image, the node that its answers agree on, or the root."""

    nodes: Indices
    # Without the answers from grids. Those show that an animal was there, but can miss one, and so rule nothing out.
    singly: Indices

    def overruled(self, tree: Hierarchy, rows: Indices, answers: Indices) -> "Confirmed":
        """With these stronger `answers` for the images `rows`. What agrees with one, and says more, still stands."""
        stronger = np.zeros_like(self.nodes)
        stronger[rows] = answers
        return Confirmed(*(np.where(tree.covers(stronger, weaker), weaker, stronger) for weaker in self))


@dataclass(frozen=True)
class Census:
    """All images of a survey, and what a model makes of them. That model must not have seen an audit's answers."""

    tree: Hierarchy
    posterior: Posterior
    unit_of: Indices  # per image, the number of its burst, from 0 without gaps
    groups: NDArray[np.object_]  # per image, a name, which may be empty
    confirmed: Confirmed

    @property
    def has_bursts(self) -> bool:
        return len(self._sizes) < len(self.unit_of)

    def counts(self, audited: Audited = NO_AUDIT) -> pd.DataFrame:
        """counts.csv, with a row per node. Unchecked counts end with rows for what is probably not on the list."""
        images, events = (own.sum(axis=0) for own in self._expected)
        return self._table(np.arange(len(self.unit_of)), images, events, audited)

    def counts_by_group(self, audited: Audited = NO_AUDIT) -> pd.DataFrame:
        """Each group is a survey of its own. Of a table too long for a spreadsheet, the counts of 0 are left out."""
        group_of, names = pd.factorize(self.groups)
        is_long = len(names) * len(self.tree) > _MOST_ROWS
        parts = []
        for group, rows in pd.Series(group_of).groupby(group_of).indices.items():
            images, events = (own[[group]].toarray()[0] for own in self._expected)
            table = self._table(rows, images, events, audited.select(group_of[audited.images] == group))
            table.insert(0, "group", names[group])
            parts.append(table[table["count"] >= _LEAST_COUNT] if is_long else table)
        return pd.concat(parts, ignore_index=True)

    def accuracy(self, audited: Audited) -> tuple[float, float, float]:
        """The share of all images whose likeliest leaf is right, and its 95% interval.

        An answer above that leaf leaves it open. The interval allows for either, and the share leaves it out.
        """
        best = self.tree.leaf_nodes[self.posterior.columns[audited.images, 0]]
        is_right, may_be_right = audited.answers == best, self.tree.covers(audited.answers, best)
        units, position = np.unique(self.unit_of[audited.images], return_inverse=True)
        surely, possibly = (_mean_by(position, sparse.csr_array(own[:, None])) for own in (is_right, may_be_right))
        sizes, unseen = self._sizes[units], 1 - len(audited.images) / len(self.unit_of)
        sample = Sample(surely, possibly, surely, surely * 0, sizes, self._sizes, unseen)
        _, low, high = estimate_shares(sample, np.zeros(1))
        right, wrong = (sizes @ surely)[0], sizes.sum() - (sizes @ possibly)[0]
        share = np.clip(right / (right + wrong) if right + wrong else 0, low[0], high[0])
        return float(share), float(low[0]), float(high[0])

    def _table(self, rows: Indices, images: Vector, events: Vector, audited: Audited) -> pd.DataFrame:
        """The counts among these `rows`, in which the model expects so many `images` and `events` per node."""
        sizes, is_checked = self._sizes[np.unique(self.unit_of[rows])], len(audited.images) > 0
        (fewest_images, most_images), event_bounds = self._bounds(rows, audited)
        if is_checked:
            of_images, of_events = self._corrected(images, events, sizes, audited)
            unlisted = rows[:0]  # the audit's answers have made a class of anything unlisted that it found
        else:
            # The model lists only an image's likeliest leaves, so a class may have more images than it expects.
            of_images, of_events = Estimate(images, images, most_images), Estimate(events, events, events)
            unlisted = rows[self._is_unlisted[rows]]
        of_images = Estimate(*np.clip(of_images, fewest_images, most_images))
        of_events = Estimate(*np.clip(of_events, *event_bounds))

        apart = self.tree.ancestors[self.posterior.given[unlisted]].sum(axis=0)
        listed = Estimate(*(own - apart for own in of_images))
        images = _adding_up(self.tree, listed, fewest_images) + apart
        columns = {"class": self.tree.nodes} | _columns(("count", "low", "high"), images, of_images, is_checked)
        if self.has_bursts:
            events = _events_to_match(self.tree, of_events.value, images, sizes.max())
            columns |= _columns(("events", "events_low", "events_high"), events, of_events, is_checked)
        table = pd.DataFrame(columns)
        if len(unlisted):
            table = pd.concat([table, self._unlisted_table(unlisted)], ignore_index=True)[table.columns]
        return table.assign(checked="true" if is_checked else "false")

    def _corrected(self, images: Vector, events: Vector, sizes: Vector, audited: Audited) -> tuple[Estimate, Estimate]:
        """The expected `images` and `events` in units of these `sizes`, as the sample corrects them."""
        units, position = np.unique(self.unit_of[audited.images], return_inverse=True)
        frames, unseen = self._frames(audited), 1 - len(audited.images) / sizes.sum()
        surely, possibly, probably, predicted = (_mean_by(position, own) for own in frames)
        of_images = _totals(Sample(surely, possibly, probably, predicted, self._sizes[units], sizes, unseen), images)
        surely, possibly, probably, predicted = (_max_by(position, own) for own in frames)
        sample = Sample(surely, possibly, probably, predicted, np.ones(len(units)), np.ones(len(sizes)), unseen)
        return of_images, _totals(sample, events)

    def _bounds(self, rows: Indices, audited: Audited) -> tuple[Bounds, Bounds]:
        """The bounds on the images and events among these `rows`, from all answers, whenever they were given."""
        in_sample = np.searchsorted(rows, audited.images)
        units, unit_of = np.unique(self.unit_of[rows], return_inverse=True)
        confirmed = Confirmed(*(own[rows] for own in self.confirmed)).overruled(self.tree, in_sample, audited.answers)
        is_named, is_settled = confirmed.nodes > 0, confirmed.singly > 0
        surely, _ = self._reach(confirmed.nodes[is_named])
        _, possibly = self._reach(confirmed.singly[is_settled])
        fewest_images, most_images = surely.sum(axis=0), possibly.sum(axis=0) + (~is_settled).sum()

        # A burst may show anything while a frame is unanswered. The frames that an audit draws speak for the others.
        is_open = ~is_settled & ~np.isin(unit_of, unit_of[in_sample])
        is_open[in_sample] = ~is_settled[in_sample]
        is_closed = np.bincount(unit_of, is_open) == 0
        surely = indicator(unit_of[is_named], len(units)).T @ surely > 0
        possibly = indicator(unit_of[is_settled], len(units)).T @ possibly > 0
        fewest_events, most_events = surely.sum(axis=0) * 1.0, is_closed * 1.0 @ possibly + (~is_closed).sum()
        fewest_images[0], fewest_events[0] = len(rows), len(units)  # everything lies under the root
        return (fewest_images, most_images), (fewest_events, most_events)

    def _unlisted_table(self, images: Indices) -> pd.DataFrame:
        """A row for each label of these images, as in "unlisted Laridae"."""
        names = [f"unlisted {self.tree.nodes[node]}" if node else "unlisted" for node in self.posterior.given[images]]
        units = pd.Series(self.unit_of[images]).groupby(names)
        return pd.DataFrame({"count": units.size(), "events": units.nunique()}).reset_index(names="class")

    def _reach(self, answers: Indices) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Answers × nodes: the nodes under which each surely lies, and those under which it possibly does."""
        under = self.tree.leaves_under
        return self.tree.ancestors[answers].astype(float), (under[answers] @ under.T).astype(float)

    def _frames(self, audited: Audited) -> tuple[sparse.csr_array, ...]:
        """Frames × nodes: where the answer surely, possibly and probably puts each, and where the model does."""
        (surely, possibly), predicted = self._reach(audited.answers), self._masses(audited.images)
        # Below a coarse answer, the image is shared out as the model would, once it knew that answer.
        mass_of_answer = predicted[np.arange(len(audited.answers)), audited.answers]
        shared_out = (possibly - surely).multiply(predicted).multiply(1 / mass_of_answer.clip(1e-9)[:, None])
        return surely, possibly, surely + sparse.csr_array(shared_out).minimum(1), predicted

    def _masses(self, images: Indices) -> sparse.csr_array:
        """Images × nodes. The root also holds what is spread too thinly for the posterior to list."""
        below_root = self.posterior.node_masses(self.tree, images)[:, 1:].astype(float).minimum(1)
        return sparse.hstack([sparse.csr_array(np.ones((len(images), 1))), below_root], format="csr")

    @cached_property
    def _expected(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Groups × nodes, for images and for events. A burst is as likely to show a class as its likeliest frame."""
        group_of, names = pd.factorize(self.groups)
        images = events = sparse.csr_array((len(names), len(self.tree)))
        chunk_of = (self._sizes.cumsum() // _CHUNK)[self.unit_of]  # no burst is split
        for rows in pd.Series(chunk_of).groupby(chunk_of).indices.values():
            masses = self._masses(rows)
            images = images + indicator(group_of[rows], len(names)).T @ masses
            if self.has_bursts:
                _, first, position = np.unique(self.unit_of[rows], return_index=True, return_inverse=True)
                events = events + indicator(group_of[rows[first]], len(names)).T @ _max_by(position, masses)
        return images, events

    @cached_property
    def _is_unlisted(self) -> NDArray[np.bool_]:
        """Per image, whether it probably shows something that is not on the list."""
        if not len(self.posterior.unlisted):
            return np.zeros(len(self.unit_of), bool)
        return np.asarray((self.posterior.unlisted > 0.5) & ~self.tree.is_leaf[self.confirmed.nodes])

    @cached_property
    def _sizes(self) -> Vector:
        return np.bincount(self.unit_of).astype(float)


def _totals(sample: Sample, expected: Vector) -> Estimate:
    total = sample.population_sizes.sum()
    return Estimate(*(total * share for share in estimate_shares(sample, expected / total)))


def _columns(names: tuple[str, str, str], counts: Vector, limits: Estimate, is_checked: bool) -> dict[str, Vector]:
    """Where the limits of several classes cannot all hold, an interval gives way to its count."""
    low, high = np.minimum(limits.low, counts), np.maximum(limits.high, counts)
    if not is_checked:
        low = high = np.full(len(counts), np.nan)
    return {name: values.round(1) for name, values in zip(names, (counts, low, high), strict=True)}


def _mean_by(numbers: Indices, rows: sparse.csr_array) -> sparse.csr_array:
    lengths = np.bincount(numbers)
    return sparse.csr_array((indicator(numbers, len(lengths)).T @ rows).multiply(1 / lengths[:, None]))


def _max_by(numbers: Indices, rows: sparse.csr_array) -> sparse.csr_array:
    cells, width = rows.tocoo(), rows.shape[1]
    largest = pd.Series(cells.data).groupby(numbers[cells.row] * width + cells.col).max()
    places = np.divmod(largest.index.to_numpy(), width)
    return sparse.csr_array((largest.to_numpy(), places), shape=(numbers.max() + 1, width))


def _adding_up(tree: Hierarchy, estimate: Estimate, confirmed: Vector) -> Vector:
    """Counts of images, per node, in which every group is the sum of its leaves.

    This is iterative proportional fitting. Where a sum lies outside its limits, its leaves are scaled until it is
    inside, rank by rank up to the root. The `confirmed` images of a leaf stay as they are.
    """
    under, fixed = tree.leaves_under.astype(float), confirmed[tree.leaf_nodes]
    free = (estimate.value[tree.leaf_nodes] - fixed).clip(0)
    low, high = ((limit - under @ fixed).clip(0) for limit in (estimate.low, estimate.high))
    ranks = [(nodes, under[nodes]) for nodes in (np.flatnonzero(tree.depth == own) for own in np.unique(tree.depth))]
    for _ in range(_MOST_ROUNDS):
        for nodes, members in reversed(ranks):
            free += _TRACE
            sums = members @ free
            factors = sums.clip(low[nodes], high[nodes]).clip(_TRACE) / sums
            free *= np.exp(np.log(factors) @ members)  # a leaf with two parents gets the factors of both
        sums = under @ free
        if abs(sums - sums.clip(low, high)).max() < _TOLERANCE:
            break
    return np.asarray(under @ (fixed + free))


def _events_to_match(tree: Hierarchy, events: Vector, images: Vector, longest_burst: float) -> Vector:
    """Counts of events, per node, that can hold these counts of `images`.

    A class has no more events than images, and enough for its images to fit in. A group has as many as any class in it.
    """
    fewest = np.maximum(images / longest_burst, np.minimum(images, 1))
    events = events.clip(fewest, images)
    return np.asarray(tree.ancestors.multiply(events[:, None]).max(axis=0).toarray())
