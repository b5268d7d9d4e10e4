"""Fits, calibrates and scores a model on a table of labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.table import Annotations
from everylabel.common.messages import log
from everylabel.features.photographs import Extractor
from everylabel.features.projection import Features, Projection, evened_rows
from everylabel.hierarchy.conventions import UNUSABLE_CLASS
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import Posterior, infer
from everylabel.inference.classifier import BURST, Classifier
from everylabel.inference.posterior import HeldOut
from everylabel.inference.problem import MOST_LEARNED_IMAGES
from everylabel.model.familiarity import Familiarity
from everylabel.model.fitted import Model
from everylabel.model.validation import cross_validate, in_folds, on_test_images
from everylabel.report.classes import Outcomes
from everylabel.survey import Survey

if TYPE_CHECKING:
    from everylabel.model.head_classifier import HeadClassifier

_PROJECTION_ROWS = 20_000

Source = Callable[[], Iterable[Features]]
# Unusable images have little in common, so a few of them would teach a class that takes any odd photograph.
LEAST_UNUSABLE = 10  # bursts


class Learner:
    def __init__(self, tree: Hierarchy, table: Survey, features: Features, seed: int):
        """`features` are projected, with a row per image of `table`."""
        self.tree, self.table, self.features, self.seed = tree, table, features, seed

    @cached_property
    def posterior(self) -> Posterior:
        return self.posterior_from(self.table.annotations)

    def posterior_from(self, annotations: Annotations) -> Posterior:
        """The posterior with these labels in place of the survey's."""
        return infer(
            self.tree,
            annotations,
            self.features,
            bursts=self.table.sequences,
            suggestions=self.table.suggestions,
            complete_list=False,
            reserved=self._reserved(annotations),
            projected=True,
            seed=self.seed,
        )

    def _reserved(self, annotations: Annotations) -> Indices:
        """The class of unusable images, while there are too few to learn it from."""
        unusable = self.tree.index([UNUSABLE_CLASS] * (UNUSABLE_CLASS in self.tree.leaves))
        images = annotations.image[np.isin(annotations.label, unusable)]
        bursts = np.where(self.table.sequences[images] < 0, -1 - images, self.table.sequences[images])
        return unusable if len(np.unique(bursts)) < LEAST_UNUSABLE else unusable[:0]


@dataclass(frozen=True)
class Fit:
    model: Model
    posterior: Posterior  # of the training images
    features: Features  # theirs, projected
    outcomes: Outcomes
    facts: dict[str, Any]  # for the model's card
    learner: Learner

    def labels(self, confidence: float) -> tuple[Indices, NDArray[Any]]:
        """Each training image's node and its probability, by the rule that `predict` follows."""

        def widen(rows: Indices, nodes: Indices) -> Indices:
            features = self.features[rows]
            return self.model.widened(
                features, self.model.classifier.scores(features, self.posterior.bursts[rows]), nodes
            )[1]

        return self.posterior.most_precise(self.model.tree, confidence, widen if self.model.familiarity else None)


def project(
    source: Source, rows: Indices, is_test: NDArray[np.bool_], seed: int, sample: Indices | None = None
) -> tuple[Projection, Features, Features]:
    """The projection of the training images, or of this `sample` of them, and what it makes of all images.

    `source()` yields all features in chunks, of which `rows` are the table's. They are never in memory at once.
    """
    if sample is None:
        sample = np.random.default_rng(seed).permutation((~is_test).sum())[:_PROJECTION_ROWS]
    sample = np.sort(rows[~is_test][sample])
    projection = Projection.fit(np.concatenate(list(_selected(source(), sample))))
    train, test = (np.empty((part.sum(), projection.components.shape[1]), np.float32) for part in (~is_test, is_test))
    for target, wanted in ((train, rows[~is_test]), (test, rows[is_test])):
        done = 0
        for chunk in _selected(source(), wanted) if len(wanted) else ():
            target[done : done + len(chunk)] = projection(chunk)
            done += len(chunk)
    return projection, train, test


def _selected(chunks: Iterable[Features], rows: Indices) -> Iterable[Features]:
    start = 0
    for chunk in chunks:
        yield chunk[rows[slice(*np.searchsorted(rows, [start, start + len(chunk)]))] - start]
        start += len(chunk)


def fit_table(
    tree: Hierarchy, table: Survey, source: Source, *, method_name: str, extractor: Extractor | None, seed: int
) -> Fit:
    """The model of all training images. It is scored on the test images if any has a precise label, else in folds."""
    images, is_test = table.images, table.is_test
    rows = np.arange(len(images)) if extractor else np.array(images.feature_rows)
    training, test_labels = table.select(np.flatnonzero(~is_test)), table.labels[is_test]
    labels, shuffled = training.labels, np.random.default_rng(seed).permutation(len(training.is_test))
    projection, train, test = project(source, rows, is_test, seed, shuffled[evened_rows(tree, labels[shuffled])])
    learner = Learner(tree, training, train, seed)

    log.info("Weighing the labels of all %d training images.", len(labels))
    posterior = learner.posterior
    groups = _groups_or_bursts(training.groups, posterior.bursts)
    if method_name == "refine" and posterior.classifier:
        classifier: Classifier | HeadClassifier = posterior.classifier
        held = _held_out(learner, posterior.classifier, groups)
    else:
        classifier, held = _head(learner, method_name, groups)

    is_unlisted = (posterior.unlisted > 0.5) & (labels > 0)
    familiarity = Familiarity.fit(
        train, np.where(is_unlisted, labels, tree.leaf_nodes[posterior.columns[:, 0]]), held, seed
    )
    model = Model(tree, method_name, projection, classifier, extractor, familiarity, posterior.label_counts(tree))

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
    return Fit(model, posterior, train, outcomes, facts, learner)


def _groups_or_bursts(groups: Indices, bursts: Indices) -> Indices:
    """What is held out whole: an image's group if it shares one, and else its burst."""
    _, position, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.where(sizes[position] > 1, groups, groups.max() + 1 + bursts)


def _held_out(learner: Learner, classifier: Classifier, groups: Indices) -> HeldOut:
    """The inference's folds hide whole bursts. For whole groups, the sources are fitted anew, which is quick."""
    posterior, features = learner.posterior, learner.features
    assert posterior.held_out
    if len(np.unique(groups)) == posterior.bursts.max() + 1:
        return posterior.held_out
    weights = (1 / np.bincount(posterior.bursts)[posterior.bursts]).astype(np.float32)

    def train(is_used: NDArray[np.bool_]) -> Classifier:
        rows = np.random.default_rng(learner.seed).permutation(np.flatnonzero(is_used))[:MOST_LEARNED_IMAGES]
        return classifier.refitted(features[rows], posterior.listed(rows), weights[rows])

    return cross_validate(learner.tree, train, features, posterior, groups, learner.seed)


def _head(learner: Learner, method_name: str, groups: Indices) -> tuple["HeadClassifier", HeldOut]:
    from everylabel.model.head_classifier import HeadClassifier  # only now, since importing torch takes seconds

    tree, posterior, features, labels = learner.tree, learner.posterior, learner.features, learner.table.annotations

    def train(is_used: NDArray[np.bool_]) -> HeadClassifier:
        log.info("Training %s on %d images.", method_name, is_used.sum())
        return HeadClassifier.train(method_name, tree, features[is_used], labels.of_images(is_used), learner.seed)

    held = cross_validate(tree, train, features, posterior, groups, learner.seed)
    cohesion = next((min(1.0, source.weight) for source in posterior.sources if source.name == BURST), 0.0)
    return replace(train(np.ones(len(features), bool)), burst_cohesion=cohesion).calibrated(held, posterior.given)
