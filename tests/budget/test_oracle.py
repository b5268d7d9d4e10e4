import numpy as np
import pytest

from everylabel.annotations.table import Annotations
from everylabel.budget.harness import Ledger
from everylabel.budget.strategies.baselines import correct_for_proposals
from everylabel.budget.votes import Oracle, take_slice

COUNTS = np.array([[7, 2, 1], [0, 4, 0], [1, 0, 3]])
DRAWS = 100_000


def frequencies(image, proposal=None, acceptance=0):
    oracle = Oracle(Annotations.from_counts(COUNTS, list("abc")), acceptance)
    proposals = None if proposal is None else np.full(DRAWS, proposal)
    return np.bincount(oracle.answer(0, np.full(DRAWS, image), np.arange(DRAWS), proposals)[0], minlength=3) / DRAWS


@pytest.mark.parametrize(("image", "soft_label"), [(0, [0.7, 0.2, 0.1]), (1, [0, 1, 0]), (2, [0.25, 0, 0.75])])
def test_draws_converge_to_the_soft_label(image, soft_label):
    found = frequencies(image)
    assert found == pytest.approx(soft_label, abs=0.005)
    assert ((found == 0) == (COUNTS[image] == 0)).all()


def test_a_proposal_is_accepted_as_dcic_measured_and_the_rest_follows_the_other_votes():
    accepted = 0.41 + 0.58 * 0.2
    assert frequencies(0, 1, 0.41) == pytest.approx([(1 - accepted) * 7 / 8, accepted, (1 - accepted) / 8], abs=0.005)
    assert frequencies(2, 1, 0.41) == pytest.approx([0.59 / 4, 0.41, 0.59 * 3 / 4], abs=0.005)
    assert frequencies(1, 1, 0.41).tolist() == [0, 1, 0]  # nothing else has mass


def test_the_correction_gives_the_worked_values_and_undoes_the_bias():
    corrected = correct_for_proposals(np.array([[7, 2, 1], [3, 0, 0]]), np.array([0, 0]), 0.1)
    assert corrected == pytest.approx(np.array([[0.674157, 0.217228, 0.108614], [1, 0, 0]]), abs=1e-6)
    biased = frequencies(0, 1, 0.41)[None]
    assert correct_for_proposals(biased, np.array([1]), 0.41)[0] == pytest.approx([0.7, 0.2, 0.1], abs=0.01)


def coin_tosser(seed, images=4000):
    oracle = Oracle(Annotations.from_counts(np.ones((images, 2), int), ["heads", "tails"]))
    ledger = Ledger(images, 1e6, 0.4)
    return lambda ids: oracle.answer(seed, *ledger.buy(ids, False))[0]


def test_answers_do_not_depend_on_the_order_or_batches_of_the_questions():
    at_once, toss = coin_tosser(0)(np.tile(np.arange(50), 3)).reshape(3, 50), coin_tosser(0)
    one_by_one = [[toss(image)[0] for _ in range(3)] for image in reversed(range(50))]
    assert np.array_equal(at_once.T, one_by_one[::-1])


def test_seeds_images_and_repeats_are_independent():
    ids, toss = np.arange(4000), coin_tosser(0)
    first, repeat, other_seed = toss(ids), toss(ids), coin_tosser(1)(ids)
    for other in (repeat, other_seed, np.roll(first, 1), np.roll(other_seed, 1), np.roll(repeat, 1)):
        assert np.mean(first == other) == pytest.approx(0.5, abs=0.03)


def test_an_answer_names_the_annotator_who_gave_it():
    votes = Annotations(1, ["a", "b"], np.zeros(2, int), np.array([1, 0]), np.array([0, 1]), ["says b", "says a"])
    labels, annotators = Oracle(votes).answer(0, np.zeros(50, int), np.arange(50))
    assert set(zip(labels, annotators, strict=True)) == {(1, 0), (0, 1)}


@pytest.mark.parametrize(
    ("number", "training", "validation", "test"),
    [(1, [1, 4, 5], [2], [3]), (3, [1, 2, 3], [4], [5]), (4, [2, 3, 4], [5], [1]), (0, [1], [], [2])],
)
def test_the_folds_of_a_slice(number, training, validation, test):
    folds = np.arange(1, 6)
    part = take_slice(folds, number)
    found = (part.pool[~part.is_validation], part.pool[part.is_validation], part.test)
    assert [folds[rows].tolist() for rows in found] == [training, validation, test]
