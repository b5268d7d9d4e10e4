"""The outer layer's second step: how well the folds refine a coarse label (docs/inference.md, equations 11 and 13).

Telling a family's species apart is harder than telling families apart, so this has weights of its own.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from everylabel.hierarchy.graph import Indices
from everylabel.inference import priors
from everylabel.inference.classifier import SOURCES, Refiner
from everylabel.inference.judging import Judge, first_checked
from everylabel.inference.likelihood import HiddenLabels
from everylabel.inference.priors import Normal
from everylabel.inference.problem import Batch, Problem
from everylabel.inference.self_training import Fold
from everylabel.inference.tables import RULED_OUT, TINY, Matrix, Vector, normalised


def fit_refiner(problem: Problem, folds: Sequence[Fold], judge: Judge, rng: np.random.Generator | None) -> Refiner:
    """Hidden precise labels are made coarse, and the weights are those that refine them back best.

    With `rng`, they stop where coarse labels do, and the last weight is that of log R(a | z). Without it they are taken
    away, and only the features count, as for a new image.
    """
    source_count = len(judge.weights) if rng else len(SOURCES)
    parts = []
    for batch, rows in first_checked(problem, _has_precise_label):
        hidden, named, fold_of = judge.hidden(batch), problem.class_of(batch.given[rows]), batch.fold_of[rows]
        is_credible = judge.judged(batch, hidden)[rows, named] > priors.CREDIBLE
        coarse = _drawn_coarse_labels(folds, named, fold_of, rng) if rng else np.zeros_like(named)
        allowed = problem.under[coarse].toarray()
        # Classes that are often named are too common among these labels, by their R(z | z).
        naming = np.log([fold.labels.naming_rates for fold in folds], dtype=np.float32)[fold_of]
        scores = np.concatenate([hidden.scores[:source_count, rows], naming[None]])
        is_named = (named[:, None] == np.arange(len(problem.classes))).astype(np.float32)
        guess = 1 / allowed.sum(axis=1, keepdims=True) - is_named
        parts.append(
            HiddenLabels(scores, RULED_OUT * (1 - allowed), is_named, guess[None], batch.weights[rows] * is_credible)
        )

    share, spread = priors.REFINING_WEIGHT
    pairs = list(zip(judge.weights.tolist(), judge.weight_priors, strict=True))[:source_count]
    weight_priors = [Normal(share * weight, spread * prior.deviation) for weight, prior in pairs]
    weights, (guessing,) = HiddenLabels.joined(parts).fit(
        [*weight_priors, priors.STOPPING_WEIGHT], [_guessing_prior(problem, judge)]
    )

    sizes = np.mean([np.exp(fold.scorer.log_sizes) for fold in folds], axis=0)
    precise_labels = np.bincount(problem.votes.label, problem.votes.weight, len(problem.tree))[problem.leaves]
    ceilings = (1 - priors.UNCONFIRMED_DOUBT / (1 + precise_labels)).astype(np.float32)
    hiding = (priors.HIDING * sizes * ~problem.is_named).astype(np.float32)
    return Refiner(weights if rng else weights[:-1], float(guessing), hiding, sizes, ceilings)


def mean_of_folds(problem: Problem, beliefs: Matrix) -> Matrix:
    """`beliefs` is folds × images × classes. A fold stands back as far as the image seems to be of a class whose
    precise labels it has all hidden."""
    if len(beliefs) == 1:
        return beliefs[0]
    unknown = problem.hidden_names @ beliefs.mean(axis=0).T / (1 - 1 / len(beliefs))
    shares = (1 - unknown).clip(priors.LEAST_SHARE_OF_A_FOLD)
    return np.einsum("fn,fnk->nk", shares / shares.sum(axis=0), beliefs)


def with_labels_of_burst(batch: Batch, belief: Matrix, sizes: Vector) -> Matrix:
    """Equation 13: a frame probably shows what the more precisely labelled frames of its burst do."""
    tree, is_blank, shares = batch.problem.tree, batch.problem.is_blank, normalised(sizes[None])[0]
    precision = (batch.given > 0) / np.diff(tree.leaves_under.indptr)[batch.given]
    of_burst = batch.within @ precision
    if not len(rows := np.flatnonzero((of_burst > precision + 1e-6) & ~tree.is_leaf[batch.given])):
        return belief

    # Under a coarse label the classes get their shares, since the frames' features have been pooled already.
    allowed = batch.problem.under[batch.given].toarray()
    by_label = belief * (1 - allowed) + (belief * allowed).sum(axis=1, keepdims=True) * normalised(allowed * shares)
    of_others = (batch.within @ (by_label * precision[:, None]))[rows] / of_burst[rows, None]

    def of_its_kind(values: Matrix) -> Matrix:
        """For each class, the sum over the blank classes if it is one, and else over all others."""
        return np.where(is_blank, (values @ is_blank)[..., None], (values @ ~is_blank)[..., None])

    # Whether a frame is blank and which species it shows are two questions. One frame of the animal settles the second.
    kind_ratios = of_its_kind(of_others) / of_its_kind(shares)
    species_ratios = of_others / shares / (kind_ratios + TINY)
    frames_of_kind = of_its_kind(of_others) * (of_burst / batch.weights)[rows, None]
    # People who give coarse labels may skip the blank frames, so only a precise one says that an animal is there.
    has_precise = (batch.within @ tree.is_leaf[batch.given] > 0)[rows, None]
    ratios = 1 + priors.SAME_KIND_IN_BURST * has_precise * (kind_ratios - 1)
    same_species = priors.SAME_SPECIES_IN_BURST if is_blank.any() else priors.SAME_KIND_IN_BURST
    ratios *= 1 + same_species * frames_of_kind.clip(max=1) * (species_ratios - 1)
    belief = belief.copy()
    belief[rows] = normalised(belief[rows] * ratios)
    return belief


def _guessing_prior(problem: Problem, judge: Judge) -> Normal:
    of_machines = zip(judge.weights[::-1], problem.learned_batches[0].machine_chances[::-1], strict=False)
    doubts = [1 - chances.max(axis=1).mean() for weight, chances in of_machines if weight > priors.NOTABLE_WEIGHT]
    return priors.GUESSING._replace(mean=priors.GUESSING.mean + priors.MACHINE_DOUBT * min(doubts, default=0))


def _has_precise_label(batch: Batch) -> NDArray[np.bool_]:
    """Per image, whether its label is a leaf. The label of a reserved class tests nothing."""
    problem = batch.problem
    return problem.tree.is_leaf[batch.given] & problem.is_open[problem.class_of(batch.given)]


def _drawn_coarse_labels(
    folds: Sequence[Fold], classes: Indices, fold_of: Indices, rng: np.random.Generator
) -> Indices:
    """For images of these classes, a node by R(a | z), given that it is no leaf."""
    nodes, is_coarse = np.zeros_like(classes), ~folds[0].labels.problem.tree.is_leaf
    for number, fold in enumerate(folds):
        chances = fold.labels.stopping.T.tocsr()[classes[fold_of == number]][:, is_coarse].toarray()
        reached = normalised(chances).cumsum(axis=1) > rng.random((len(chances), 1))
        nodes[fold_of == number] = np.flatnonzero(is_coarse)[reached.argmax(axis=1)]
    return nodes
