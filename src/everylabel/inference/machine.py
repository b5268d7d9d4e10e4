"""A machine's suggestions as a source of evidence (docs/inference.md, equation 4)."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import priors
from everylabel.inference.likelihood import HiddenLabels
from everylabel.inference.tables import Matrix, Vector, normalised, notable, scaled_rows

_LEAST_CHANCE = 0.01  # smaller ones add nothing to the confusions
_LEAST_STRENGTH = 0.05  # imagined images, so that a suggestion which the machine hardly ever makes keeps some


class Machine:
    def __init__(self, name: str, said: sparse.csr_array, tree: Hierarchy, leaves: Indices):
        """`said` (images × nodes) has its scores, and `leaves` a node for each class."""
        self.name, self.said, self.leaf_count = name, said, len(tree.leaves)
        under = tree.ancestors[leaves].T.tocsr().astype(np.float32)
        self._spreading = scaled_rows(under, 1 / np.diff(tree.leaves_under.indptr))
        # Naming a genus is no claim to know all its species, if the machine names some of them as such.
        is_said = said.sum(axis=0) > 0
        is_lowest_said = is_said & (tree.ancestors.T @ is_said.astype(int) == 1)
        self._is_unknown = is_lowest_said @ under == 0

    def chances(self, images: slice | Indices) -> Matrix:
        """Images × classes: s of equation 4. They are all alike for an image that the machine has not seen."""
        said = self.said[images]
        unsaid = (1 - said.sum(axis=1)).clip(0) + priors.MACHINE_SLIPS
        chances = (said @ self._spreading).toarray() + unsaid[:, None] / self.leaf_count
        # A class that the machine never names could lie behind any suggestion.
        chances[:, self._is_unknown] = chances.max(axis=1, keepdims=True)
        return chances.astype(np.float32)


def learn_confusions(
    batches: Sequence[Matrix], precise: sparse.csr_array, under_coarse: sparse.csr_array
) -> sparse.csr_array:
    """Suggested class × true class: D of equation 4.

    `batches` has the machine's chances. The other two (images × classes) have the same images' precise labels, and the
    classes under their coarse ones. A suggestion under a coarse label counts as right, or a class that people never
    name would always seem wrong.
    """
    chances = np.concatenate(batches)
    # People are asked about the hardest images. Where the machine gave the true class a fair chance, it only hesitated.
    labelled = np.flatnonzero(np.diff(precise.indptr))
    blame = normalised(chances[labelled] * np.where(precise[labelled].toarray() > 0, 1, priors.MACHINE_MIX_UP))
    counts = notable(blame, _LEAST_CHANCE).T @ precise[labelled]

    # The surer a machine usually is of a suggestion, the more counterexamples it takes to overturn that.
    shares = normalised(chances)
    sureness = np.einsum("nk,nk->k", shares, shares) / shares.sum(axis=0)
    imagined = priors.MACHINE_STRENGTH * sureness / (1 + priors.MACHINE_SLIPS - sureness) + _LEAST_STRENGTH
    total = sparse.csr_array(counts + sparse.diags_array(imagined + under_coarse.multiply(chances).sum(axis=0)))
    return scaled_rows(total, 1 / total.sum(axis=1))


def machine_scores(chances: Matrix, confusions: sparse.csr_array) -> Matrix:
    """Images × classes: e of equation 4."""
    return np.log(chances @ confusions)


def weight_alone(chances: Matrix, is_under_label: Matrix, counts: Vector) -> float:
    """The weight with which the machine best predicts these labels by itself. It is near 0 for a useless one."""
    no_mistakes = np.zeros((0, *chances.shape), np.float32)
    labels = HiddenLabels(np.log(chances)[None], np.zeros_like(chances), is_under_label, no_mistakes, counts)
    return float(labels.fit([priors.MACHINE_WEIGHT], [])[0][0])
