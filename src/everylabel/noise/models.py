"""The noise models of Brust et al. (section IV), a measured histogram, simulated annotators, and a user's own."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from everylabel.annotations.majority import community_taxon
from everylabel.common.messages import InputError
from everylabel.common.own_code import load_own, require_signature
from everylabel.hierarchy.graph import Hierarchy, Indices, draw_from_rows
from everylabel.noise.setting import SIMULATED, check_level
from everylabel.noise.simulated import Appearance, simulate_crowd


def apply_noise(
    tree: Hierarchy,
    labels: ArrayLike,
    model: str,
    level: float = 0,
    *,
    inaccuracy: float = 0,
    shift: int = 0,
    histogram: Sequence[float] | None = None,
    features: ArrayLike | None = None,
    seed: int = 0,
) -> Indices:
    """Degrades `labels`, which are node indices of `tree`, in a way that `seed` determines.

    First a share `inaccuracy` of them become random leaves, and then `model` makes them imprecise.

    `level` is q for "geometric", λ for "poisson" and the relabelled share for "relabel". "empirical" draws depth d
    with weight `histogram[d]`. `shift` is added to every drawn depth.

    "easy" and "familiar" leave as many labels precise as "poisson" does at the same λ, but only on the easiest images,
    or in a few classes. "lookalike" gives a share `level` of the images the label of their class's nearest neighbour.
    "crowd" is the community taxon of `level` votes per image. All of these but "familiar" need `features`.
    """
    labels = tree.check_indices(labels)
    check_level(model, level)
    if not 0 <= inaccuracy <= 1 or shift < 0:
        raise InputError(f"Inaccuracy must lie in [0, 1] and the shift be 0 or more, not {inaccuracy} and {shift}.")
    # Separate streams: a seed draws the same depths with and without inaccuracy.
    confusion, imprecision = np.random.default_rng(seed).spawn(2)
    is_confused = confusion.random(len(labels)) < inaccuracy
    truth, labels = labels, np.where(is_confused, confusion.choice(tree.leaf_nodes, len(labels)), labels)
    if model == "none":
        return labels
    if model == "crowd":
        image, node, _ = simulate_crowd(tree, truth, features, level, inaccuracy=inaccuracy, seed=seed)
        return community_taxon(tree, image, node, len(labels))
    if model == "lookalike":
        looks = Appearance.of(tree, truth, features)
        is_mistaken = (imprecision.random(len(looks.rows)) < level) & ~is_confused[looks.rows]
        labels[looks.rows[is_mistaken]] = looks.classes[looks.look_alikes()[looks.truth[is_mistaken]]]
        return labels
    if model == "relabel":
        moves = (imprecision.random(len(labels)) < level) & (labels != 0)
        labels[moves] = draw_from_rows(tree.parents, labels[moves], imprecision)
        return labels
    chances = _depth_chances(tree, model, level, shift, histogram)
    depths = imprecision.choice(len(chances), len(labels), p=chances)
    if model in ("easy", "familiar"):
        merit = _ease(tree, truth, features) if model == "easy" else imprecision.random(len(tree))[truth]
        depths = _favour(merit, depths, tree.depth[labels], chances, imprecision)
    return _raise_to_depths(tree, labels, depths, imprecision)


def cut_to_depth(tree: Hierarchy, labels: ArrayLike, depth: int) -> Indices:
    """Each label's ancestor at this depth, or the label if it lies no deeper. In a DAG, always the same one."""
    return apply_noise(tree, np.arange(len(tree)), "empirical", histogram=[0] * depth + [1])[np.asarray(labels)]


def expected_depths(
    tree: Hierarchy,
    labels: ArrayLike,
    model: str,
    level: float = 0,
    *,
    shift: int = 0,
    histogram: Sequence[float] | None = None,
) -> NDArray[np.float64]:
    """The share of `labels` that `apply_noise` leaves at each depth in expectation, given the same arguments."""
    if model in SIMULATED:
        raise InputError(f'The depths of "{model}" depend on the images, and have no formula. Count drawn labels.')
    size = tree.depth.max() + 1
    per_node = np.bincount(tree.check_indices(labels), minlength=len(tree)) / np.size(labels)
    given = np.bincount(tree.depth, per_node, size).astype(float)
    if model == "none":
        return given
    if model == "relabel":
        moved = (per_node / np.maximum(np.diff(tree.parents.indptr), 1)) @ tree.parents
        moved[0] += per_node[0]
        return (1 - level) * given + level * np.bincount(tree.depth, moved, size)
    chances = _depth_chances(tree, model, level, shift, histogram)
    drawn_at_least, given_deeper = chances[::-1].cumsum()[::-1], given[::-1].cumsum()[::-1] - given
    return chances * given_deeper + drawn_at_least * given


def _depth_chances(
    tree: Hierarchy, model: str, level: float, shift: int, histogram: Sequence[float] | None
) -> NDArray[np.float64]:
    """P(d) for each depth of the tree, the root being 0. The last entry also holds all that lies beyond."""
    deepest = int(tree.depth.max())
    if model == "geometric":
        chances = (1 - level) * level ** np.arange(deepest, dtype=float)
    elif model in ("poisson", "easy", "familiar"):
        chances = np.exp(-level) * np.cumprod([1, *(level / np.arange(1, deepest))])
    else:
        weights = np.asarray([] if histogram is None else histogram, dtype=float)
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.sum() > 0):
            raise InputError('The "empirical" model needs a histogram: a weight of 0 or more for each depth.')
        chances = np.pad(weights / weights.sum(), (0, deepest))
    chances = np.pad(chances, (min(shift, deepest), 0))[:deepest]
    return np.append(chances, max(0.0, 1 - chances.sum()))


def _ease(tree: Hierarchy, truth: Indices, features: ArrayLike | None) -> NDArray[np.float64]:
    looks, ease = Appearance.of(tree, truth, features), np.full(len(truth), -np.inf)
    ease[looks.rows] = looks.ease()
    return ease


def _favour(
    merit: NDArray[np.float64], drawn: Indices, own: Indices, chances: NDArray[np.float64], rng: np.random.Generator
) -> Indices:
    """As many labels keep their `own` depth as under `drawn`, but those of most merit. The others draw a lesser one."""
    at_most = chances.cumsum()
    depths = np.searchsorted(at_most, rng.random(len(own)) * at_most[np.maximum(own - 1, 0)], side="right")
    favoured = np.argsort(-merit, kind="stable")[: np.sum(drawn >= own)]
    depths[favoured] = own[favoured]
    return depths


def _raise_to_depths(tree: Hierarchy, labels: Indices, depths: Indices, rng: np.random.Generator) -> Indices:
    """Each label's ancestor at its drawn depth; a draw at or beyond its own depth keeps it."""
    size = tree.depth.max() + 1
    node, ancestor = tree.ancestors.nonzero()
    by_node_and_depth = sparse.csr_array(
        (np.ones(len(node), bool), (node * size + tree.depth[ancestor], ancestor)), shape=(len(tree) * size, len(tree))
    )
    moves = depths < tree.depth[labels]
    labels[moves] = draw_from_rows(by_node_and_depth, labels[moves] * size + depths[moves], rng)
    return labels


def apply_own_noise(
    tree: Hierarchy, labels: ArrayLike, name: str, level: float, *, inaccuracy: float = 0, seed: int = 0
) -> Indices:
    """Makes a share `inaccuracy` of the labels random, and then calls the `module:function` of this `name`."""
    function = load_own(name, "function", callable)
    labels = apply_noise(tree, labels, "none", inaccuracy=inaccuracy, seed=seed)
    _, rng = np.random.default_rng(seed).spawn(2)  # the first stream has drawn the random labels
    require_signature(function, f"The noise {name} must take (tree, labels, level, rng)", tree, labels, level, rng)
    returned = function(tree, labels, level, rng)
    expected = f"The noise {name} must return a node index for each of the {len(labels):,} labels."
    if np.shape(returned) != labels.shape:
        found = "nothing" if returned is None else f"an array of shape {np.shape(returned)}"
        raise InputError(f"{expected} At level {level:g}, it returned {found}.")
    try:
        return tree.check_indices(returned)
    except InputError as error:
        raise InputError(f"{expected} {error}") from None
