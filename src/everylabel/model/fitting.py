"""Fits, calibrates and scores a model on a table of labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.holdout import groups_or_bursts
from everylabel.common.messages import log
from everylabel.features.photographs import Extractor
from everylabel.features.projection import Features, Projection, evened_rows
from everylabel.hierarchy.conventions import UNUSABLE_CLASS
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import Posterior, infer
from everylabel.inference.classifier import Classifier
from everylabel.inference.posterior import HeldOut
from everylabel.inference.problem import MOST_LEARNED_IMAGES
from everylabel.model.familiarity import Familiarity
from everylabel.model.fitted import AnyClassifier, Model
from everylabel.model.validation import cross_validate, in_folds, on_test_images
from everylabel.report.classes import Outcomes
from everylabel.survey import Survey

# Unusable images have little in common, so a few of them would teach a class that takes any odd photograph.
LEAST_UNUSABLE = 10  # bursts


@dataclass(frozen=True)
class FeatureSource:
    """The features of a survey's images. They are read in chunks, so those of a file are never in memory at once."""

    chunks: Callable[[], Iterable[Features]]
    rows: Indices  # each image's row in the chunks, ascending
    extractor: Extractor | None = None  # None for given features

    def projection(self, sample: Indices) -> Projection:
        return Projection.fit(np.concatenate(list(self._read(np.sort(sample)))))

    def projected(self, projection: Projection, images: Indices) -> Features:
        projected, done = np.empty((len(images), projection.components.shape[1]), np.float32), 0
        for chunk in self._read(images) if len(images) else ():
            projected[done : done + len(chunk)] = projection(chunk)
            done += len(chunk)
        return projected

    def _read(self, images: Indices) -> Iterable[Features]:
        rows, start = self.rows[images], 0
        for chunk in self.chunks():
            yield chunk[rows[slice(*np.searchsorted(rows, [start, start + len(chunk)]))] - start]
            start += len(chunk)


def weigh(tree: Hierarchy, survey: Survey, features: Features, seed: int) -> Posterior:
    """What each of the survey's images probably shows. Their `features` are projected."""
    unusable = tree.index(leaf for leaf in tree.leaves if leaf == UNUSABLE_CLASS)
    unusable_images = survey.annotations.image[np.isin(survey.annotations.label, unusable)]
    are_too_few = len(np.unique(survey.sequences[unusable_images])) < LEAST_UNUSABLE
    return infer(
        tree,
        survey.annotations,
        features,
        bursts=survey.sequences,
        suggestions=survey.suggestions,
        complete_list=False,
        reserved=unusable if are_too_few else (),
        projected=True,
        seed=seed,
    )


@dataclass(frozen=True)
class Fit:
    model: Model
    posterior: Posterior  # of the training images
    features: Features  # theirs, projected
    outcomes: Outcomes
    facts: dict[str, Any]  # for the model's card

    def labels(self, confidence: float) -> tuple[Indices, NDArray[Any]]:
        """Each training image's node and its probability, by the rule that `predict` follows."""

        def widen(rows: Indices, nodes: Indices) -> Indices:
            features = self.features[rows]
            return self.model.widened(
                features, self.model.classifier.scores(features, self.posterior.bursts[rows]), nodes
            )[1]

        return self.posterior.most_precise(self.model.tree, confidence, widen if self.model.familiarity else None)


def fit_table(tree: Hierarchy, table: Survey, source: FeatureSource, *, method_name: str, seed: int) -> Fit:
    """The model of all training images. It is scored on the test images if any has a precise label, else in folds."""
    training, is_test = table.training, table.is_test
    labels, test_labels = training.labels, table.labels[is_test]
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(~is_test))
    projection = source.projection(shuffled[evened_rows(tree, table.labels[shuffled])])
    train, test = (source.projected(projection, np.flatnonzero(part)) for part in (~is_test, is_test))

    log.info("Weighing the labels of all %d training images.", len(labels))
    posterior = weigh(tree, training, train, seed)
    groups = groups_or_bursts(training.groups, posterior.bursts)
    if method_name == "refine" and posterior.classifier:
        classifier: AnyClassifier = posterior.classifier
        held = _held_out(tree, train, posterior, groups, seed)
    else:
        from everylabel.model.head_classifier import fit_head  # only now, since importing torch takes seconds

        classifier, held = fit_head(method_name, tree, training, train, posterior, groups, seed)

    is_unlisted = (posterior.unlisted > 0.5) & (labels > 0)
    likeliest = np.where(is_unlisted, labels, tree.leaf_nodes[posterior.columns[:, 0]])
    familiarity, label_counts = Familiarity.fit(train, likeliest, held, seed), posterior.label_counts(tree)
    model = Model(tree, method_name, projection, classifier, source.extractor, familiarity, label_counts)

    scored: dict[str, Any] | None
    if tree.is_leaf[test_labels].any():
        outcomes, scored = on_test_images(tree, classifier, test, test_labels, table.sequences[is_test])
    else:
        outcomes, scored = in_folds(tree, held, posterior)
    facts = {
        "seed": seed,
        "training_images": len(labels),
        "bursts": int(posterior.bursts.max()) + 1,
        "calibration_labels": len(held.rows),
        "wrong_rate": round(float(posterior.wrong_rate), 4),
        "flagged": int(posterior.flagged.sum()),
        "unlisted": int((posterior.unlisted > 0.5).sum()),
        "log_likelihood": posterior.log_likelihood and round(posterior.log_likelihood, 4),
        "accuracy": scored,
    }
    return Fit(model, posterior, train, outcomes, facts)


def _held_out(tree: Hierarchy, features: Features, posterior: Posterior, groups: Indices, seed: int) -> HeldOut:
    """The inference's folds hide whole bursts. For whole groups, the sources are fitted anew, which is quick."""
    classifier = posterior.classifier
    assert classifier and posterior.held_out
    if len(np.unique(groups)) == posterior.bursts.max() + 1:
        return posterior.held_out
    weights = (1 / np.bincount(posterior.bursts)[posterior.bursts]).astype(np.float32)

    def train(is_used: NDArray[np.bool_]) -> Classifier:
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(is_used))[:MOST_LEARNED_IMAGES]
        return classifier.refitted(features[rows], posterior.listed(rows), weights[rows])

    return cross_validate(tree, train, features, posterior, groups, seed)
