"""When the inference says 90%, and when it must not. The digits are real, and all labels are simulated."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import everylabel
from everylabel import Hierarchy
from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations
from everylabel.hierarchy.conventions import UNUSABLE_CLASS
from everylabel.inference import infer, problem
from everylabel.inference.questions import choose_questions

PIXELS, DIGIT = (own[:900] for own in load_digits(return_X_y=True))
CHECKLIST = pd.DataFrame({"family": [f"f{i % 2}" for i in range(10)], "species": [f"d{i}" for i in range(10)]})
TREE = Hierarchy.from_edges(zip(CHECKLIST.species, CHECKLIST.family, strict=True))
SPECIES, FAMILY = CHECKLIST.species.to_numpy()[DIGIT], CHECKLIST.family.to_numpy()[DIGIT]
LOTS = np.random.default_rng(3).random(len(DIGIT))


def table(labels):
    return pd.DataFrame({"image": [f"{number}.jpg" for number in range(len(labels))], "label": labels})


def test_classes_that_people_seldom_name_are_neither_rare_nor_unlisted():
    is_named = np.where(DIGIT < 5, 0.8, 0.05) > LOTS
    found = infer(TREE, TREE.index(np.where(is_named, SPECIES, FAMILY)), PIXELS, complete_list=False)
    is_right, confidence = (found.columns[:, 0] == DIGIT)[~is_named], found.probabilities[~is_named, 0]
    assert is_right[confidence >= 0.9].mean() > 0.9
    assert confidence.mean() - is_right.mean() < 0.1
    assert found.sizes[5:].sum() == pytest.approx((DIGIT >= 5).sum(), rel=0.2)  # with a sixteenth of the labels
    assert found.unlisted.mean() < 0.02


def test_refined_labels_and_predictions_are_one_answer(tmp_path):
    labels = np.where(LOTS < 0.15, SPECIES, "")
    refined = everylabel.fit(table(labels), tmp_path, hierarchy=CHECKLIST, features=PIXELS)[labels == ""]
    predicted = everylabel.predict(tmp_path, PIXELS)[labels == ""]
    assert np.mean(refined.best_leaf == predicted.leaf_1) > 0.97
    assert np.mean(refined.refined == predicted.prediction) > 0.9
    assert np.mean(refined.refined == SPECIES[labels == ""]) > 0.6


def test_a_lone_label_stands_only_on_an_image_that_looks_the_part():
    pixels, labels = PIXELS.copy(), SPECIES.copy()
    labels[:9] = [f"rarity {number}" for number in range(9)]
    pixels[8] = 16 * (np.arange(64) // 8 % 2)  # stripes, which are no digit
    tree = Hierarchy.from_edges((label, "root") for label in labels)
    nodes, _ = infer(tree, tree.index(labels), pixels).most_precise(tree, 0.9)
    assert (nodes == tree.index(labels))[:9].tolist() == [False] * 8 + [True]


def test_a_species_that_only_a_machine_names_is_asked_about_first_and_not_given_at_90_percent():
    rows = np.arange(len(DIGIT))
    machine = [Suggestions.from_probabilities("machine", TREE, np.eye(10)[DIGIT], rows, len(rows))]
    labels = TREE.index(np.where((LOTS < 0.1) & (DIGIT != 7), SPECIES, ""))
    found = infer(TREE, labels, PIXELS, suggestions=machine)
    assert np.mean(found.columns[DIGIT == 7, 0] == 7) > 0.95
    assert TREE.index(["d7"]) not in found.most_precise(TREE, 0.9)[0]

    (asked,) = choose_questions(TREE, labels, PIXELS, found, 1)
    assert DIGIT[asked] == 7
    answered = Annotations.of(TREE, labels).extended([asked], TREE.index(["d7"]), ["Eve"]).trusting(["Eve"])
    nodes, _ = infer(TREE, answered, PIXELS, suggestions=machine).most_precise(TREE, 0.9)
    assert np.mean(nodes[DIGIT == 7] == TREE.index(["d7"])) > 0.8


def test_one_clear_class_does_not_turn_the_features_errors_into_wrong_labels():
    rng, tree = np.random.default_rng(0), Hierarchy.from_edges((f"class {number:02}", "root") for number in range(13))
    columns = np.r_[np.zeros(100, int), np.repeat(np.arange(1, 13), 4)]
    centres = np.vstack([4 * rng.normal(size=(1, 32)), 0.5 * rng.normal(size=(12, 32))])
    found = infer(tree, tree.leaf_nodes[columns], centres[columns] + rng.normal(size=(148, 32)), bursts=np.arange(148))
    assert found.flagged.sum() <= 1


def test_two_unusable_images_teach_no_class(tmp_path):
    labels = np.where((LOTS < 0.1) & (DIGIT != 7), SPECIES, "").astype(object)
    sevens = np.flatnonzero(DIGIT == 7)[:2]
    everylabel.fit(table(labels), tmp_path, hierarchy=CHECKLIST, features=PIXELS)
    (tmp_path / "answers.csv").write_text("image,label,off_list\n" + "".join(f"{n}.jpg,,unusable\n" for n in sevens))
    refined = everylabel.fit(table(labels), tmp_path, hierarchy=CHECKLIST, features=PIXELS)
    assert np.flatnonzero(refined.best_leaf == UNUSABLE_CLASS).tolist() == sevens.tolist()
    assert UNUSABLE_CLASS not in everylabel.predict(tmp_path, PIXELS).leaf_1.tolist()


def test_images_beyond_those_that_are_learned_from_get_their_leaves_too(monkeypatch):
    monkeypatch.setattr(problem, "MOST_LEARNED_IMAGES", 450)
    labels = np.where(LOTS < 0.3, SPECIES, FAMILY)
    found = infer(TREE, TREE.index(labels), PIXELS, bursts=np.arange(len(DIGIT)))
    assert np.mean(found.columns[:, 0] == DIGIT) > 0.96
