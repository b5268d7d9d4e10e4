"""Bursts, classes that are not on the list, and machines' suggestions. All data is generated."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.neighbors import NearestCentroid

from everylabel import Hierarchy, InputError
from everylabel.annotations.suggestions import Suggestions
from everylabel.features.projection import Projection
from everylabel.inference import infer, priors
from everylabel.noise import apply_noise


def best(tree, found):
    return tree.leaf_nodes[found.columns[:, 0]]


def in_bursts(shots, frames=5, movement=0.15):
    burst = np.arange(len(shots)).repeat(frames)
    return shots[burst] + np.random.default_rng(2).normal(0, movement, (len(burst), shots.shape[1])), burst


@pytest.mark.parametrize("is_named", [True, False])
def test_frames_do_not_vouch_for_the_wrong_label_that_they_share(pets, clusters, is_named):
    shots, truth = clusters(pets, 30, distance=0.5, width=100)
    features, burst = in_bursts(shots)
    labels = apply_noise(pets, truth, "none", inaccuracy=0.25)
    found = infer(pets, labels[burst], features, bursts=burst if is_named else None)
    assert len(set(zip(found.bursts, burst, strict=True))) == found.bursts.max() + 1 == len(shots)
    assert np.mean(found.flagged != (labels != truth)[burst]) < 0.03


def test_near_copies_of_noise_predict_nothing(tree):
    gains, truth = [], tree.leaf_nodes.repeat(5)
    for rng in map(np.random.default_rng, range(10, 14)):
        features, burst = in_bursts(rng.normal(size=(120, 32)))
        gains.append(infer(tree, truth[burst], features).log_likelihood - np.log(1 / 24))
    assert np.mean(gains) < 0.1


def test_a_frame_without_a_label_borrows_one_unless_it_is_plainly_empty(pets, clusters):
    features, truth = clusters(pets, 30, distance=2)
    car, cat, dog = (np.flatnonzero(truth == leaf) for leaf in pets.index(["car", "cat", "dog"]))
    features[cat[1]] = (features[cat[2:]].mean(axis=0) + features[dog].mean(axis=0)) / 2  # anyone's guess
    labels, bursts = truth.copy(), np.full(len(truth), -1)
    labels[[cat[1], car[0]]] = 0
    for companion, expected in ((cat[0], "cat"), (dog[0], "dog")):
        together = np.where(np.isin(np.arange(len(truth)), [companion, cat[1], car[0]]), 0, bursts)
        found = infer(pets, labels, features, bursts=together)
        assert [pets.nodes[node] for node in best(pets, found)[[cat[1], car[0]]]] == [expected, "car"]


def test_one_coarse_label_speaks_for_its_burst_but_not_for_its_blank_frames(clusters):
    #   frame ─┬─ empty
    #          ├─ canid ─── fox, wolf
    #          └─ felid ─── lynx, wildcat
    groups = {"frame": ["empty", "canid", "felid"], "canid": ["fox", "wolf"], "felid": ["lynx", "wildcat"]}
    tree = Hierarchy.from_edges((child, parent) for parent, children in groups.items() for child in children)
    features, truth = clusters(tree, 60, distance=0.2)
    features[truth == tree.index(["empty"])] += 2  # blank frames are plain to see, and species are not
    labels, bursts, frames = truth.copy(), np.full(len(truth), -1), {}
    for name in ("fox", "lynx", "empty"):
        frames[name] = np.flatnonzero(truth == tree.index([name]))[:30].reshape(2, 15)
    for number, (name, group) in enumerate([("fox", "canid"), ("lynx", "felid")]):
        first, second, blank = *frames[name], frames["empty"][number]
        bursts[first] = bursts[second] = bursts[blank] = 15 * number + np.arange(15)
        labels[first], labels[second], labels[blank] = tree.index([group])[0], 0, 0
    named = best(tree, infer(tree, labels, features, bursts=bursts))
    assert (named[frames["empty"]] == tree.index(["empty"])).all()
    first, second = np.hstack([frames["fox"], frames["lynx"]])
    assert np.mean(tree.covers(labels[first], named[second])) > 0.8  # the features alone find about half


def test_bursts_must_be_whole_numbers(pets):
    with pytest.raises(InputError, match="whole number for each of the 2 images"):
        infer(pets, [1, 2], bursts=["a", "b"])


def test_species_that_are_not_on_the_list_keep_their_genus(tree, clusters):
    features, truth = clusters(tree)
    rng, genus = np.random.default_rng(1), tree.index(["genus 0"])
    strangers = (features[[0, 30]] + rng.normal(size=(2, 32))).repeat(30, axis=0) + rng.normal(size=(60, 32))
    labels = np.append(apply_noise(tree, truth, "relabel", 0.6), genus.repeat(60))
    found = infer(tree, labels, np.vstack([features, strangers]), complete_list=False)
    nodes, _ = found.most_precise(tree, 0.9)
    assert np.mean(nodes[-60:] == genus) > 0.9
    assert np.mean(nodes[:-60] == truth) > 0.9
    assert np.mean(found.unlisted_clusters[-60:] >= 0) > 0.8 > 0.02 > np.mean(found.unlisted_clusters[:-60] >= 0)
    assert not infer(tree, labels, np.vstack([features, strangers])).unlisted.any()


def test_a_listed_species_that_nobody_has_named_takes_its_region(tree, clusters):
    features, truth = clusters(tree)
    is_unnamed = truth == tree.leaf_nodes[0]
    labels = np.where(is_unnamed, tree.index(["genus 0"]), apply_noise(tree, truth, "relabel", 0.9))
    found = infer(tree, labels, features, complete_list=False)
    assert np.mean(best(tree, found)[is_unnamed] == truth[is_unnamed]) > 0.9
    assert found.unlisted[is_unnamed].mean() < 0.1


def machine(tree, truth, *, lead=2.5, unknown=(), shuffled=False):
    rng = np.random.default_rng(3)
    logits = lead * (lead * np.eye(len(tree.leaves))[tree.leaf_column[truth]] + rng.normal(size=(len(truth), 24)))
    logits[:, list(unknown)] = -np.inf
    probabilities = softmax(rng.permutation(logits) if shuffled else logits, axis=1)
    return Suggestions.from_probabilities("machine", tree, probabilities, np.arange(len(truth)), len(truth))


@pytest.mark.parametrize("sizes", [20, np.round(90 * 20 ** -np.linspace(0, 1, 24)).astype(int)], ids=["even", "uneven"])
def test_features_improve_on_suggestions_without_any_label(tree, clusters, sizes):
    features, truth = clusters(tree, sizes)
    said = machine(tree, truth)
    found = infer(tree, np.zeros_like(truth), features, suggestions=[said])
    assert np.mean(best(tree, found) == truth) > np.mean(tree.leaf_nodes[said.scores.argmax(axis=1)] == truth) + 0.15
    assert found.log_likelihood is None


@pytest.mark.parametrize("has_machine", [False, True])
def test_classes_that_people_never_name_are_not_swallowed_by_those_that_they_always_do(tree, clusters, has_machine):
    features, truth = clusters(tree, 30, distance=0.7)
    column = tree.leaf_column[truth]
    is_unnamed = (column % 4 == 0) | (column < 8)  # one species of each genus, and the whole of two genera
    labels = np.where(is_unnamed, tree.parents.indices[truth - 1], truth)
    found = infer(tree, labels, features, suggestions=[machine(tree, truth)] * has_machine)
    assert np.mean((best(tree, found) == truth)[is_unnamed & (column >= 8)]) > 0.9


def test_a_useless_machine_gets_no_weight(tree, clusters):
    features, truth = clusters(tree, 20)
    labels = apply_noise(tree, truth, "poisson", 1.5)
    useful, useless = (
        infer(tree, labels, features, suggestions=[machine(tree, truth, shuffled=own)]) for own in (False, True)
    )
    assert useful.sources[-1].weight > priors.NOTABLE_WEIGHT >= useless.sources[-1].weight
    assert np.mean(best(tree, useless) == truth) > np.mean(best(tree, infer(tree, labels, features)) == truth) - 0.02


def test_a_class_that_a_machine_never_names_is_not_ruled_out(tree, clusters):
    features, truth = clusters(tree, 20)
    labels, is_unknown = apply_noise(tree, truth, "poisson", 2), tree.leaf_column[truth] % 4 == 0
    found = infer(tree, labels, features, suggestions=[machine(tree, truth, unknown=range(0, 24, 4))])
    assert found.sources[-1].weight > priors.NOTABLE_WEIGHT
    assert np.mean(best(tree, found)[is_unknown] == truth[is_unknown]) > 0.95


@pytest.mark.parametrize(
    "per_class", [pytest.param(1, marks=pytest.mark.xfail(strict=True, reason="It mends one of the two.")), 3]
)
def test_labels_mend_two_names_that_a_machine_swaps(tree, clusters, per_class):
    features, truth = clusters(tree, 30, distance=2)
    first, second = tree.leaf_nodes[:2]
    swapped = np.select([truth == first, truth == second], [second, first], truth)
    labels = np.zeros_like(truth)
    labels[:: 30 // per_class] = truth[:: 30 // per_class]
    found = infer(tree, labels, features, suggestions=[machine(tree, swapped, lead=2)])
    assert np.mean(best(tree, found)[:60] == truth[:60]) > 0.9


def test_a_few_labels_outweigh_a_machine_that_takes_two_species_for_one(tree, clusters):
    features, truth = clusters(tree, 30, distance=0.8)
    second_of_pair = tree.leaf_column[truth] % 2 == 1
    is_mistaken = second_of_pair & (np.arange(len(truth)) % 30 >= 6)
    said = [machine(tree, np.where(is_mistaken, truth - 1, truth), lead=3)]
    labels = np.where(np.arange(len(truth)) % 30 < 3, truth, 0)  # on images that the machine gets right
    is_mended = (best(tree, infer(tree, labels, features, suggestions=said)) == truth)[is_mistaken]
    assert is_mended.mean() > 0.5


def test_a_few_labels_leave_the_features_as_sharp_as_none(tree, clusters):
    features, truth = clusters(tree, 30)
    said, labels = [machine(tree, truth)], np.zeros_like(truth)
    without = infer(tree, labels, features, suggestions=said).sources[0].weight
    labels[:3] = truth[:3]
    assert infer(tree, labels, features, suggestions=said).sources[0].weight > 0.8 * without


def test_new_images_are_named_by_every_label_and_not_by_the_folds_guesses(tree, clusters):
    features, truth = clusters(tree, 43, distance=0.7)
    is_new = np.arange(len(truth)) % 43 >= 3
    points = Projection.fit(features[~is_new])(features)
    classifier = infer(tree, truth[~is_new], points[~is_new], projected=True).classifier
    named = classifier.scores(points[is_new], np.arange(is_new.sum())).probabilities.argmax(axis=1)
    by_nearest_mean = NearestCentroid().fit(points[~is_new], truth[~is_new]).score(points[is_new], truth[is_new])
    assert np.mean(tree.leaf_nodes[named] == truth[is_new]) > by_nearest_mean - 0.02


def test_small_distinct_classes_are_not_taken_for_bursts(pets):
    columns = np.arange(36) % 3
    said = Suggestions.from_probabilities("machine", pets, 0.9 * np.eye(3)[columns[:18]], np.arange(18), 36)
    for rng in map(np.random.default_rng, range(4)):
        features = 9 * np.eye(3)[columns] + rng.normal(size=(36, 3))
        assert infer(pets, np.zeros(36, int), features, suggestions=[said]).columns[:, 0].tolist() == columns.tolist()
