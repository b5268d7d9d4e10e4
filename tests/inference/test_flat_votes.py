from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.voting import CLASSES, anonymous_votes, blobs, noisy

from everylabel.annotations.table import Annotations
from everylabel.common.archives import as_folder
from everylabel.hierarchy import Hierarchy
from everylabel.inference import infer
from everylabel.studies.datasets.formats.votes import DCIC, read_voted_images


def weigh(votes, features=None):
    return infer(Hierarchy.flat(votes.classes), votes, features)


def labels(votes, features=None):
    return weigh(votes, features).columns[:, 0]


def test_one_careful_annotator_outweighs_two_careless_ones():
    truth, rng = blobs(600)[1], np.random.default_rng(1)
    wrong = np.array([0.02, 0.05, 0.5, 0.55, 0.6])
    image, annotator = np.repeat(np.arange(600), 3), rng.random((600, 5)).argsort(axis=1)[:, :3].ravel()
    votes = Annotations(600, CLASSES, image, noisy(truth[image], wrong[annotator], rng), annotator, list("abcde"))
    assert np.mean(labels(votes) == truth) > np.mean(votes.counts.argmax(axis=1) == truth) + 0.08
    assert weigh(votes).skills == pytest.approx(1 - wrong, abs=0.1)


def test_an_annotator_who_swaps_two_classes_is_understood():
    truth = blobs(300)[1]
    image = np.concatenate([np.arange(300), np.arange(200), np.arange(200)])
    annotator = np.repeat([0, 1, 2], [300, 200, 200])
    label = np.where(annotator == 0, np.array([1, 0, 2])[truth[image]], truth[image])
    assert np.mean(labels(Annotations(300, CLASSES, image, label, annotator, list("abc")))[200:] == truth[200:]) > 0.95


def test_features_overrule_bad_lone_votes_and_label_images_without_any():
    features, truth = blobs(400)
    found = labels(anonymous_votes(truth, (np.arange(400) < 300).astype(int), 0.25), features)
    assert np.mean(found[:300] == truth[:300]) > 0.93  # the votes are 75% right
    assert np.mean(found[300:] == truth[300:]) > 0.93


@pytest.mark.parametrize("distance", [None, 0, 1.5])  # no features, useless ones, weak ones
@pytest.mark.parametrize("shares", [(1 / 3,) * 3, (0.9, 0.07, 0.03)])
def test_right_lone_votes_stand_even_for_a_rare_class(distance, shares):
    features, truth = blobs(400, shares=shares, distance=distance or 0)
    found = labels(anonymous_votes(truth, 1, 0), None if distance is None else features)
    assert np.mean(found == truth) >= 0.99


@pytest.fixture
def labelme(unpacked):
    folder = unpacked("labelme.tar.gz")
    voted = read_voted_images(folder / "labelme")
    truth = pd.read_csv(folder / "labelme-truth.csv", index_col="image").label[voted.names].to_numpy()
    return voted.votes, voted.images.given_features(), truth


def test_labelme(labelme):
    votes, features, truth = labelme
    assert np.mean(labels(votes, features) == truth) >= 0.87


@pytest.mark.xfail(strict=True, reason="Its mistakes pass for blunt features. See Limits in docs/inference.md.")
def test_labelme_with_one_vote_an_image(labelme):
    votes, features, truth = labelme
    order = np.random.default_rng(0).permutation(len(votes))
    thinned = votes.select(order[np.unique(votes.image[order], return_index=True)[1]])
    thinned = replace(thinned, annotator=None, annotators=[])
    assert np.mean(labels(thinned, features) == truth) >= np.mean(thinned.label == truth) + 0.07


@pytest.mark.slow
def test_cifar10h_reads_as_the_paper_describes_it(real_data):
    from everylabel.studies.budget.datasets import PUBLISHED, measure

    with as_folder(real_data("CIFAR10H.zip")) as folder:
        voted = DCIC.read_voted_images(folder / "CIFAR10H")
    ours, published = measure(voted.votes, ""), PUBLISHED["cifar10h"]
    assert (ours.classes, ours.images, round(ours.votes_per_image)) == (10, 10_000, published.votes_per_image)
    assert ours.smallest_class == pytest.approx(published.smallest_class, abs=0.15)
    assert np.bincount(voted.folds).tolist() == [0, *[2000] * 5]


def test_confidence_matches_accuracy_on_real_votes(real_data):
    gaps = []
    for name, least in {"duck": 0.89, "face": 0.64, "product": 0.93}.items():
        voted = read_voted_images(real_data(f"crowd-votes/{name}"))
        truth = pd.read_csv(real_data(f"crowd-votes/{name}-truth.csv"), index_col="image").label[voted.names]
        found = weigh(voted.votes)
        accuracy = np.mean(found.columns[:, 0] == truth)
        assert accuracy > least
        gaps.append(abs(found.probabilities[:, 0].mean() - accuracy))
    assert np.mean(gaps) < 0.07
