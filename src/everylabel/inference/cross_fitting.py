"""The course of one inference: train the folds, weigh their scores, and pass over all images (docs/inference.md)."""

from collections.abc import Sequence

import numpy as np

from everylabel.common.progress import progress
from everylabel.inference import priors
from everylabel.inference.classifier import BURST, MEANS, RIDGE, SOURCES, Classifier, Refiner
from everylabel.inference.judging import Judge, checked_count, hidden_view
from everylabel.inference.likelihood import weighted_sum
from everylabel.inference.machine import weight_alone
from everylabel.inference.posterior import HeldOut, Posterior, SourceWeight
from everylabel.inference.priors import Normal
from everylabel.inference.problem import Batch, Problem
from everylabel.inference.refining import fit_refiner, with_labels_of_burst
from everylabel.inference.self_training import Fold, SelfTraining
from everylabel.inference.tables import TINY, Matrix, likeliest, softmax

_LEAST_DEVIATION = 0.01


def cross_fit(problem: Problem, listed: int, rng: np.random.Generator) -> Posterior:
    """As if the list were complete."""
    alone = _machine_weights(problem)
    folds = [
        SelfTraining(problem, (problem.fold_of != number) | (problem.fold_count == 1), alone).run(rng)
        for number in progress(range(problem.fold_count), "Refining the labels", leave=False)
    ]
    judge = Judge(problem, folds, _weight_priors(problem, alone))
    refiner = fit_refiner(problem, folds, judge, rng)

    count = len(problem.given)
    columns, probabilities = np.empty((count, listed), np.int64), np.empty((count, listed), np.float32)
    wrong, sizes, doubt = np.empty(count, np.float32), np.zeros(len(problem.classes)), 0.0
    with progress(None, "Checking the labels", total=count, leave=False) as bar:
        for batch in problem.batches():
            by_fold = [fold.scores(batch) for fold in folds]
            hidden, allowed = hidden_view(folds, batch, by_fold), problem.under[batch.given].toarray()
            belief = _refined(batch, judge.judged(batch, hidden), allowed, folds, by_fold, refiner)
            belief = with_labels_of_burst(batch, belief, refiner.sizes)

            columns[batch.rows], probabilities[batch.rows] = likeliest(problem.classes.on_leaves(belief), listed)
            wrong[batch.rows] = (belief * (1 - allowed)).sum(axis=1).clip(max=1)
            sizes += belief.sum(axis=0)
            doubt += (1 - softmax(weighted_sum(judge.weights, hidden.scores)).max(axis=1)).sum()
            bar.update(len(batch))

    classifier = None
    if problem.points is not None:
        for_new_images = fit_refiner(problem, folds, judge, None)
        classifier = Classifier(
            problem.classes, problem.is_open, problem.kernel, for_new_images, [own.scorer for own in folds]
        )
    return Posterior(
        columns=columns,
        probabilities=probabilities,
        wrong=wrong,
        given=problem.given,
        sizes=problem.classes.on_leaves(sizes[None].astype(np.float32))[0].astype(float),
        overlap=float(doubt / count),
        unlisted=np.zeros(count, np.float32),
        unlisted_clusters=np.full(count, -1),
        bursts=problem.bursts.of_image,
        sources=_source_weights(problem, judge),
        log_likelihood=judge.log_likelihood(),
        classifier=classifier,
        held_out=_held_out(problem, judge, classifier) if classifier else None,
    )


def _machine_weights(problem: Problem) -> list[float]:
    labelled = np.flatnonzero(problem.given[problem.learned] > 0)[: checked_count(problem)]
    is_under_label, counts = problem.under[problem.given[labelled]].toarray(), problem.weights[labelled]
    return [weight_alone(machine.chances(labelled), is_under_label, counts) for machine in problem.machines]


def _weight_priors(problem: Problem, machine_weights: list[float]) -> list[Normal]:
    """In the order of `Fold.scores`."""
    of_features = [priors.MEANS_WEIGHT, priors.RIDGE_WEIGHT, priors.BURST_WEIGHT] * (problem.points is not None)
    # Beside sharp features a useless machine would do little harm, and would not be found out.
    of_machines = [Normal(weight, weight / 2 + _LEAST_DEVIATION) for weight in machine_weights]
    return [priors.SIZE_WEIGHT, priors.ADJUSTMENT_WEIGHT, *of_features, *of_machines]


def _refined(
    batch: Batch,
    judged: Matrix,
    allowed: Matrix,
    folds: Sequence[Fold],
    by_fold: Sequence[Sequence[Matrix]],
    refiner: Refiner,
) -> Matrix:
    """Judging says whether an image lies under its label, and refining says where. A disputed image is only judged."""
    tree, votes, stopping = batch.problem.tree, batch.votes, (fold.labels.stopping[batch.given] for fold in folds)
    with_stopping = [[*scores, np.log(own.toarray() + TINY)] for scores, own in zip(by_fold, stopping, strict=True)]
    is_closed = ~batch.problem.is_open & (allowed @ batch.problem.is_open > 0)[:, None]
    refined = refiner.refined(with_stopping, allowed * ~is_closed)
    belief = refined * (judged * allowed).sum(axis=1, keepdims=True) + judged * (1 - allowed)

    majority = batch.given[votes.image]
    disputed = votes.image[(votes.label != majority) & tree.covers(majority, votes.label)]
    belief[disputed] = judged[disputed]
    return belief


def _source_weights(problem: Problem, judge: Judge) -> tuple[SourceWeight, ...]:
    machines = [machine.name for machine in problem.machines]
    names = [*SOURCES[: len(judge.weights) - len(machines)], *machines]
    shown = [MEANS, RIDGE, *[BURST] * problem.bursts.has_several_frames]
    whole, found = judge.log_likelihood(), []
    for source, name in enumerate(names):
        is_machine = source >= len(names) - len(machines)
        if is_machine or name in shown:
            without = judge.log_likelihood(without=source)
            gain = None if whole is None or without is None else max(0.0, whole - without)
            found.append(SourceWeight(name, float(judge.weights[source]), gain, is_machine))
    return tuple(found)


def _held_out(problem: Problem, judge: Judge, classifier: Classifier) -> HeldOut:
    """The features' verdict on labelled images, each by its own fold."""
    rows, parts, tested = [], [], HeldOut.sample(problem.tree, problem.given[problem.learned])
    for number, batch in enumerate(problem.learned_batches):
        own = tested[(tested >= batch.rows.start) & (tested < batch.rows.stop)]
        if len(own) or number == 0:
            rows.append(own)
            parts.append(
                classifier.combined([list(judge.hidden(batch).scores[: len(SOURCES), own - batch.rows.start])])
            )
    return HeldOut.joined(problem.fold_of, rows, parts)
