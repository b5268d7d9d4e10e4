"""Where right labels stop, and how large that makes the classes (docs/inference.md, equations 5 and 6)."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import priors
from everylabel.inference.tables import Vector, with_values

_SCALING_STEPS = 20


class Stopping:
    """What the counts of labels say before any image is looked at."""

    def __init__(self, tree: Hierarchy, under: sparse.csr_array, leaves: Indices, counts: Vector):
        """`under` and `leaves` are a `Problem`'s. `counts` are the labels per node, with a burst as one."""
        named, self.concentration = _relative_counts(counts[leaves], tree.depth[leaves])
        usual, selective = (named**power / (named**power).sum() for power in priors.COUNT_POWERS)
        evidence = _coarse_fit(tree, under @ selective, counts) - _coarse_fit(tree, under @ usual, counts)
        self.shares = selective if evidence > priors.SELECTIVE_NAMING else usual
        self.usual = _usual_stopping(tree, under, counts, self.shares)
        """Nodes × classes: R₀(a | z)."""
        self.label_shares = self.usual @ self.shares
        """Per node, the chance of that label for a random image."""
        self._cells, self._is_leaf = self.usual.tocoo().coords, tree.is_leaf

    def learned(self, labels_by_class: sparse.csr_array) -> sparse.csr_array:
        """R(a | z), from the expected number of labels per node and class.

        A wrong precise label shows, as a right one does, that people go as far as a leaf for its image's class.
        """
        (node, column), named = self._cells, self._is_leaf @ labels_by_class
        coarse_stops = labels_by_class[node, column] * ~self._is_leaf[node]
        stops = np.where(self._is_leaf[node], named[column], coarse_stops)
        totals = named + np.bincount(column, coarse_stops, len(named))
        strength = priors.STOPPING_STRENGTH
        return with_values(self.usual, (stops + strength * self.usual.data) / (totals[column] + strength))


def _relative_counts(named: Vector, depths: Vector) -> tuple[Vector, float]:
    """Each class's precise labels as a multiple of the usual number, and a concentration that says how even they are.

    Deep leaves may be named less often, so each is compared with those at its depth.
    """
    imagined = priors.CLASSES_PER_DEPTH
    at_depth = (np.bincount(depths, named) + imagined * named.mean()) / (np.bincount(depths) + imagined)
    concentration = _concentration(named, at_depth[depths] + 1e-3)
    return ((named + concentration) / (at_depth[depths] + concentration)).astype(np.float32), concentration


def _coarse_fit(tree: Hierarchy, masses: Vector, counts: Vector) -> float:
    """The log likelihood of the coarse labels, if those of each depth were given as often as the nodes' `masses`."""
    nodes = np.flatnonzero((counts > 0) & ~tree.is_leaf)
    depths = tree.depth[nodes]
    return float(counts[nodes] @ np.log(masses[nodes] / np.bincount(depths, masses[nodes], 1)[depths]))


def _concentration(counts: Vector, means: Vector) -> float:
    """The shape of the negative binomial under which the counts are likeliest, with a wide log-normal prior."""

    def cost(logarithm: float) -> float:
        shape, (usual, deviation) = np.exp(logarithm), priors.LOG_CONCENTRATION
        ways = gammaln(counts + shape) - gammaln(shape)
        log_likelihood = ways + shape * logarithm - (counts + shape) * np.log(means + shape)
        return ((logarithm - usual) / deviation) ** 2 / 2 - log_likelihood.sum()

    return float(np.exp(minimize_scalar(cost, bounds=(-4, 5), options={"xatol": 0.01}).x))


def _usual_stopping(tree: Hierarchy, under: sparse.csr_array, counts: Vector, shares: Vector) -> sparse.csr_array:
    """Every class is named equally often. Otherwise its label is one of the nodes above it, each of which has a rate.

    The rates are scaled in turn until the expected labels match the counts.
    """
    node, column = under.tocoo().coords
    is_coarse = ~tree.is_leaf[node]
    wanted = (counts + 0.5 * (under @ shares)) * ~tree.is_leaf  # half an imagined label each
    precise = counts[tree.is_leaf].sum() + 0.5
    naming_rate = precise / (precise + wanted.sum())

    rates = np.ones(len(tree))
    for _ in range(_SCALING_STEPS):
        chances = rates[node] * is_coarse
        chances /= np.bincount(column, chances)[column]
        rates *= (wanted / wanted.sum() + 1e-12) / (np.bincount(node, chances * shares[column], len(tree)) + 1e-12)
    return with_values(under, np.where(is_coarse, (1 - naming_rate) * chances, naming_rate))
