"""The course of one inference: train the folds, weigh their scores, and pass over all images (docs/inference.md)."""

from collections.abc import Sequence

import numpy as np

from everylabel.common.messages import progress
from everylabel.inference import priors
from everylabel.inference.classifier import BURST, MEANS, RIDGE, SOURCES, Classifier, Refiner, Scorer
from everylabel.inference.judging import Hidden, Judge, checked_count, hidden_view
from everylabel.inference.likelihood import weighted_sum
from everylabel.inference.machine import weight_alone
from everylabel.inference.posterior import HeldOut, Posterior, SourceWeight
from everylabel.inference.priors import Normal
from everylabel.inference.problem import Batch, Problem
from everylabel.inference.refining import fit_refiner, mean_of_folds, with_labels_of_burst
from everylabel.inference.self_training import Fold, SelfTraining, stacked
from everylabel.inference.tables import TINY, Matrix, likeliest, notable, softmax

_LEAST_DEVIATION, _LEAST_BELIEF = 0.01, 0.005


def cross_fit(problem: Problem, listed: int, rng: np.random.Generator) -> Posterior:
    """The posterior with the `listed` likeliest leaves of each image, as if the list of leaves were complete."""
    alone = _machine_weights(problem)
    folds = [
        SelfTraining(problem, (problem.fold_of != number) | (problem.fold_count == 1), alone).run(rng)
        for number in progress(range(problem.fold_count), "Refining the labels", leave=False)
    ]
    judge = Judge(problem, folds, _weight_priors(problem, alone))
    refiner = fit_refiner(problem, folds, judge, rng)

    final = None if problem.points is None else _final_sources(problem, folds, judge, refiner)

    count = len(problem.given)
    columns, probabilities = np.empty((count, listed), np.int64), np.empty((count, listed), np.float32)
    wrong, sizes, doubt = np.empty(count, np.float32), np.zeros(len(problem.classes)), 0.0
    with progress(None, "Checking the labels", total=count, leave=False) as bar:
        for batch in problem.batches():
            belief, hidden = _belief(batch, folds, judge, refiner, final)
            columns[batch.rows], probabilities[batch.rows] = likeliest(problem.classes.on_leaves(belief), listed)
            wrong[batch.rows] = (belief * (1 - problem.under[batch.given].toarray())).sum(axis=1).clip(max=1)
            sizes += belief.sum(axis=0)
            doubt += (1 - softmax(weighted_sum(judge.weights, hidden.scores)).max(axis=1)).sum()
            bar.update(len(batch))

    classifier = None
    if final:
        for_new_images = fit_refiner(problem, folds, judge, None)
        classifier = Classifier(
            problem.classes, problem.is_open, problem.is_blank, problem.kernel, for_new_images, final.scorer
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


def _final_sources(problem: Problem, folds: Sequence[Fold], judge: Judge, refiner: Refiner) -> Fold:
    """Each fold has had to guess the labels that it hid. These sources learn from what all folds have found."""
    assert problem.points is not None
    beliefs = {
        batch: notable(_belief(batch, folds, judge, refiner, None)[0], _LEAST_BELIEF)
        for batch in problem.learned_batches
    }
    adjustment = np.mean([fold.scorer.adjustment for fold in folds], axis=0)
    scorer = Scorer.fit(problem.points[problem.learned], problem.basis, problem.weights, stacked(beliefs), adjustment)
    return Fold(scorer, folds[0].labels, [], beliefs, beliefs)


def _machine_weights(problem: Problem) -> list[float]:
    labelled = np.flatnonzero(problem.given[problem.learned] > 0)[: checked_count(problem)]
    is_under_label, counts = problem.under[problem.given[labelled]].toarray(), problem.weights[labelled]
    return [weight_alone(machine.chances(labelled), is_under_label, counts) for machine in problem.machines]


def _weight_priors(problem: Problem, machine_weights: list[float]) -> list[Normal]:
    """The prior of each source's weight, in the order of `Fold.scores`."""
    of_features = [priors.MEANS_WEIGHT, priors.RIDGE_WEIGHT, priors.BURST_WEIGHT] * (problem.points is not None)
    # Beside sharp features a useless machine would do little harm, and would not be found out.
    of_machines = [Normal(weight, weight / 2 + _LEAST_DEVIATION) for weight in machine_weights]
    return [priors.SIZE_WEIGHT, priors.ADJUSTMENT_WEIGHT, *of_features, *of_machines]


def _belief(
    batch: Batch, folds: Sequence[Fold], judge: Judge, refiner: Refiner, final: Fold | None
) -> tuple[Matrix, Hidden]:
    """Judging says whether an image lies under its label, and refining says where. A disputed image is only judged."""
    problem, votes, by_fold = batch.problem, batch.votes, [fold.scores(batch) for fold in folds]
    hidden, allowed = hidden_view(folds, batch, by_fold), problem.under[batch.given].toarray()
    left = allowed * (problem.is_open | (allowed @ problem.is_open == 0)[:, None])
    for scores, fold in zip(by_fold, folds, strict=True):
        scores.append(np.log(fold.labels.stopping[batch.given].toarray() + TINY))

    refined = mean_of_folds(problem, np.stack([refiner.belief(scores, left) for scores in by_fold]))
    if final:
        of_labels_and_machines = np.mean([scores[len(SOURCES) :] for scores in by_fold], axis=0)
        by_final = refiner.belief([*final.scores(batch), *of_labels_and_machines], left)
        share = priors.FINAL_SHARE * min(1, len(problem.bursts) / len(problem.classes) / priors.FINAL_BURSTS)
        refined = (1 - share) * refined + share * by_final
    judged = judge.judged(batch, hidden)
    belief = refiner.hedged(refined, left) * (judged * allowed).sum(axis=1, keepdims=True) + judged * (1 - allowed)

    majority = batch.given[votes.image]
    disputed = votes.image[(votes.label != majority) & problem.tree.covers(majority, votes.label)]
    belief[disputed] = judged[disputed]
    return with_labels_of_burst(batch, belief, refiner.sizes), hidden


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
            parts.append(classifier.combined(list(judge.hidden(batch).scores[: len(SOURCES), own - batch.rows.start])))
    return HeldOut.joined(problem.fold_of, rows, parts)
