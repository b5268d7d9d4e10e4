"""How many images and events each class has: as the model expects, or corrected by an audit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from everylabel.counts.prediction_powered import Estimate, Sample, estimate_shares
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import Posterior

_CHUNK = 16384  # images
_MOST_ROWS = 1_000_000  # about as many as a spreadsheet opens
_LEAST_COUNT = 0.05  # less is written as 0.0


@dataclass(frozen=True)
class Audited:
    """A random sample of bursts, or of images that are in none, with an entry per frame that was asked about."""

    images: Indices
    answers: Indices  # nodes; the root where there is no answer

    def select(self, kept: NDArray[np.bool_]) -> "Audited":
        return Audited(self.images[kept], self.answers[kept])


NO_AUDIT = Audited(np.zeros(0, np.int64), np.zeros(0, np.int64))


@dataclass(frozen=True)
class Census:
    """All images of a survey, and what a model makes of them. That model must not have seen an audit's answers."""

    tree: Hierarchy
    posterior: Posterior
    unit_of: Indices  # per image, the number of its burst, from 0 without gaps
    groups: NDArray[np.object_]  # per image, a name, which may be empty

    @property
    def has_bursts(self) -> bool:
        return len(self._sizes) < len(self.unit_of)

    def counts(self, audited: Audited = NO_AUDIT) -> pd.DataFrame:
        """counts.csv, with a row per node."""
        images, events = (own.sum(axis=0) for own in self._expected)
        return pd.DataFrame(self._columns(images, events, self._sizes, audited))

    def counts_by_group(self, audited: Audited = NO_AUDIT) -> pd.DataFrame:
        """Each group is a survey of its own. Of a table too long for a spreadsheet, the counts of 0 are left out."""
        group_of, names = self._group_numbers
        is_long = len(names) * len(self.tree) > _MOST_ROWS
        sizes = pd.Series(self._sizes).groupby(group_of[np.unique(self.unit_of, return_index=True)[1]])
        parts = []
        for group, own_sizes in sizes:
            images, events = (own[[group]].toarray()[0] for own in self._expected)
            own = audited.select(group_of[audited.images] == group)
            columns = {"group": np.full(len(images), names[group], object)}
            columns |= self._columns(images, events, own_sizes.to_numpy(), own)
            kept = np.flatnonzero((columns["count"] >= _LEAST_COUNT) | (not is_long))
            parts.append({name: column[kept] for name, column in columns.items()})
        return pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})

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

    def _columns(
        self, images: NDArray[np.float64], events: NDArray[np.float64], sizes: NDArray[np.float64], audited: Audited
    ) -> dict[str, NDArray[np.generic]]:
        """For the units that have these `sizes`, in which the model expects so many `images` and `events` per node."""
        no_limit = np.full(len(self.tree), np.nan)
        of_images, of_events = Estimate(images, no_limit, no_limit), Estimate(events, no_limit, no_limit)
        if is_checked := len(audited.images) > 0:
            units, position = np.unique(self.unit_of[audited.images], return_inverse=True)
            frames, unseen = self._frames(audited), 1 - len(audited.images) / sizes.sum()
            surely, possibly, probably, predicted = (_mean_by(position, own) for own in frames)
            sample = Sample(surely, possibly, probably, predicted, self._sizes[units], sizes, unseen)
            of_images = _totals(sample, images, np.bincount(position))
            if self.has_bursts:
                surely, possibly, probably, predicted = (_max_by(position, own) for own in frames)
                sample = Sample(surely, possibly, probably, predicted, np.ones(len(units)), np.ones(len(sizes)), unseen)
                of_events = _totals(sample, events, np.ones(len(units)))
        columns = {"class": self._names} | _rounded(("count", "low", "high"), of_images)
        if self.has_bursts:
            columns |= _rounded(("events", "events_low", "events_high"), of_events)
        return columns | {"checked": np.full(len(self.tree), "true" if is_checked else "false", object)}

    def _frames(self, audited: Audited) -> tuple[sparse.csr_array, ...]:
        """Frames × nodes: where the answer surely, possibly and probably puts each, and where the model does."""
        tree, predicted = self.tree, self._masses(audited.images)
        surely = tree.ancestors[audited.answers].astype(float)
        possibly = (tree.leaves_under[audited.answers] @ tree.leaves_under.T).astype(float)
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
        group_of, names = self._group_numbers
        images = events = sparse.csr_array((len(names), len(self.tree)))
        chunk_of = (self._sizes.cumsum() // _CHUNK)[self.unit_of]  # no burst is split
        for rows in pd.Series(chunk_of).groupby(chunk_of).indices.values():
            masses = self._masses(rows)
            images = images + _members(group_of[rows], len(names)) @ masses
            if self.has_bursts:
                _, first, position = np.unique(self.unit_of[rows], return_index=True, return_inverse=True)
                events = events + _members(group_of[rows[first]], len(names)) @ _max_by(position, masses)
        return images, events

    @cached_property
    def _sizes(self) -> NDArray[np.float64]:
        return np.bincount(self.unit_of).astype(float)

    @cached_property
    def _group_numbers(self) -> tuple[Indices, NDArray[np.object_]]:
        numbers, names = pd.factorize(self.groups)
        return numbers, names

    @cached_property
    def _names(self) -> NDArray[np.object_]:
        return np.array(self.tree.nodes, object)


def _totals(sample: Sample, expected: NDArray[np.float64], seen: NDArray[np.generic]) -> Estimate:
    """The shares as counts, which cannot contradict what was `seen` of each unit in the audit itself."""
    total = sample.population_sizes.sum()
    least, most = seen @ sample.surely, total - (seen.sum() - seen @ sample.possibly)
    least[0] = total  # everything lies under the root
    return Estimate(*((total * share).clip(least, most) for share in estimate_shares(sample, expected / total)))


def _rounded(names: tuple[str, str, str], estimate: Estimate) -> dict[str, NDArray[np.generic]]:
    return {name: values.round(1) for name, values in zip(names, estimate, strict=True)}


def _members(numbers: Indices, count: int) -> sparse.csr_array:
    """Sums the rows that have the same number."""
    return sparse.csr_array((np.ones(len(numbers)), (numbers, np.arange(len(numbers)))), shape=(count, len(numbers)))


def _mean_by(numbers: Indices, rows: sparse.csr_array) -> sparse.csr_array:
    lengths = np.bincount(numbers)
    return sparse.csr_array((_members(numbers, len(lengths)) @ rows).multiply(1 / lengths[:, None]))


def _max_by(numbers: Indices, rows: sparse.csr_array) -> sparse.csr_array:
    cells, width = rows.tocoo(), rows.shape[1]
    largest = pd.Series(cells.data).groupby(numbers[cells.row] * width + cells.col).max()
    places = np.divmod(largest.index.to_numpy(), width)
    return sparse.csr_array((largest.to_numpy(), places), shape=(numbers.max() + 1, width))
