"""The closed forms and the gradient, against slow ways to the same numbers. All data is generated."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import softmax

from everylabel import Hierarchy
from everylabel.features.projection import unit_rows
from everylabel.inference import priors
from everylabel.inference.bursts import Bursts
from everylabel.inference.classes import MOST_CLUSTERS, Classes, interchangeable_leaves
from everylabel.inference.classifier import with_burst
from everylabel.inference.likelihood import HiddenLabels
from everylabel.inference.priors import Normal
from everylabel.inference.sources import ClassMeans, KernelRidge, leaving_bursts_out, ridge_kernel
from everylabel.inference.stopping import Stopping

RNG = np.random.default_rng(0)
POINTS = unit_rows(RNG.normal(size=(40, 6)).astype(np.float32))
BELIEF = softmax(2 * RNG.normal(size=(40, 3)), axis=1).astype(np.float32)
STARTS = np.array([0, 1, 4, 6, 7, 12, 20, 23, 30, 31, 35, 40])
BURSTS = Bursts(np.repeat(np.arange(11), np.diff(STARTS)))
WITHIN, WEIGHTS = BURSTS.within(np.arange(40)), BURSTS.weights


def test_a_class_mean_leaves_the_images_own_burst_out():
    members = sparse.csr_array(BELIEF * WEIGHTS[:, None])
    means = ClassMeans.fit(POINTS, (POINTS.T * WEIGHTS) @ POINTS, members)
    # The closed form takes a burst's frames to share their classes.
    by_burst = WITHIN @ BELIEF
    means = ClassMeans(means.whitening, (by_burst.T * WEIGHTS) @ POINTS @ means.whitening, WEIGHTS @ by_burst, 2, 0.3)
    found = means.scores(POINTS, (sparse.csr_array(by_burst), WITHIN @ POINTS))
    for image in range(40):
        others = WEIGHTS * (BURSTS.of_image != BURSTS.of_image[image])
        sums = (by_burst.T * others) @ POINTS @ means.whitening
        without = ClassMeans(means.whitening, sums, others @ by_burst, 2, 0.3)
        assert found[image] == pytest.approx(without.scores(POINTS[[image]])[0], abs=1e-3)


def test_the_ridge_equals_a_kernel_regression_without_the_images_own_burst():
    basis = ridge_kernel(POINTS, WEIGHTS, RNG).basis(POINTS)
    ridge = KernelRidge.fit(basis, WEIGHTS, sparse.csr_array(BELIEF))
    found = ridge.scores(basis, (sparse.csr_array(BELIEF), leaving_bursts_out(basis, WEIGHTS, STARTS)))
    kernel = np.exp(-np.square(POINTS[:, None] - POINTS).sum(axis=2))
    for image in range(40):
        others = np.flatnonzero(BURSTS.of_image != BURSTS.of_image[image])
        gram = kernel[others][:, others] + np.diag(priors.RIDGE_PENALTY / WEIGHTS[others])
        share = ridge.mean + kernel[image, others] @ np.linalg.solve(gram, BELIEF[others] - ridge.mean)
        assert np.exp(found[image]) == pytest.approx((share + np.hypot(share, priors.RIDGE_NOISE)) / 2, abs=2e-3)


def test_copies_in_a_burst_add_nothing_and_other_frames_pull():
    means = np.log(np.float32([[0.9, 0.1], [0.4, 0.6], [0.3, 0.7], [0.3, 0.7], [0.2, 0.8]]))
    within = Bursts(np.array([7, 7, 3, 3, 5])).within(np.arange(5))
    burst = with_burst(means, 0 * means, within, is_blank=np.zeros(2, bool))[-1]
    assert np.exp(means + burst)[:2] == pytest.approx(np.array([[0.65, 0.35]] * 2))
    assert burst[2:] == pytest.approx(0, abs=1e-6)


def test_blank_frames_neither_empty_their_burst_nor_are_filled_by_it():
    #                            blank   fox     cat
    means = np.log(np.float32([[0.01, 0.891, 0.099], [0.4, 0.24, 0.36], [0.999, 0.0001, 0.0009]]))
    within = Bursts(np.zeros(3, int)).within(np.arange(3))
    together = np.exp(means + with_burst(means, 0 * means, within, is_blank=np.array([True, False, False]))[-1])
    assert together[:, 0] == pytest.approx([0.01, 0.4, 0.999], rel=1e-4)
    fox_share = (0.891 + 0.24 + 0.0001) / (0.99 + 0.6 + 0.001)
    assert together[1, 1:] == pytest.approx([0.6 * fox_share, 0.6 * (1 - fox_share)], rel=1e-4)


def hidden_labels(count, weight, wrong):
    """Classes drawn by a softmax of `weight` times the first source. A share `wrong` of the labels is random."""
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(2, count, 8)).astype(np.float32)
    labels = (weight * scores[0] + rng.gumbel(size=(count, 8))).argmax(axis=1)
    labels = np.where(rng.random(count) < wrong, rng.integers(8, size=count), labels)
    right = np.eye(8, dtype=np.float32)[labels]
    return HiddenLabels(scores, 0 * right, right, (1 / 8 - right)[None], np.ones(count, np.float32))


def test_the_gradient_equals_finite_differences():
    labels, values = hidden_labels(30, 2, 0.2), np.array([1.5, 0.3, 0.1])
    numeric = approx_fprime(values, lambda own: labels.log_likelihood(own[:2], own[2:])[0], 1e-3)
    assert labels.log_likelihood(values[:2], values[2:])[1] == pytest.approx(numeric, rel=0.03, abs=0.03)


def test_the_weights_and_the_rate_that_made_the_labels_are_found():
    weights, rates = hidden_labels(6000, 4, 0.2).fit([Normal(1, 3)] * 2, [Normal(0, 0.3)])
    assert weights == pytest.approx([4, 0], abs=0.35)
    assert rates == pytest.approx([0.2], abs=0.03)


def test_stopping_is_learned_for_each_class(pets):
    leaves = pets.index(["car", "cat", "dog"])
    under = sparse.csr_array(pets.leaves_under.astype(np.float32))
    by_class = np.zeros((len(pets), 3), np.float32)
    by_class[pets.index(["car", "cat", "animal"]), [0, 1, 2]] = 100  # every dog is called an animal
    stopping = Stopping(pets, under, leaves, by_class.sum(axis=1))
    learned = stopping.learned(sparse.csr_array(by_class)).toarray()
    assert learned.sum(axis=0) == pytest.approx(1)
    assert stopping.usual.toarray()[leaves, [0, 1, 2]] == pytest.approx(2 / 3, abs=0.01)
    assert learned[leaves, [0, 1, 2]] == pytest.approx([1, 1, 0], abs=0.05)


def test_leaves_under_the_same_labels_are_interchangeable_and_share_few_classes():
    tree = Hierarchy.from_edges([(f"species {i:03}", f"genus {i // 100}") for i in range(300)])
    named = tree.index(["genus 0", "species 000"])
    assert sorted(np.bincount(interchangeable_leaves(tree, named))) == [1, 99, 200]
    classes = Classes.of(tree, np.bincount(named, minlength=len(tree)).astype(float))
    assert len(classes) == 1 + 2 * MOST_CLUSTERS
    on_leaves = classes.on_leaves(np.eye(len(classes), dtype=np.float32)[[classes.class_of_leaf[5]]])[0]
    assert on_leaves[:101] == pytest.approx([0, *[1 / 99] * 99, 0])
