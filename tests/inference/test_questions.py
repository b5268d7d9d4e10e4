"""Which images are put to an expert, on generated clusters."""

import numpy as np
import pytest
from support.questions import next_sheet

from everylabel import Hierarchy
from everylabel.annotations.table import Annotations
from everylabel.inference import infer, questions
from everylabel.inference.questions import choose_questions

# Three families, of five species, three and one.
FAMILY = dict(zip("abcdefghi", "XXXXXYYYZ", strict=True))
TREE = Hierarchy.from_edges([*FAMILY.items(), *((family, "bird") for family in "XYZ")])
SPECIES = np.arange(270) % 9
TRUTH, COARSE = TREE.index(FAMILY)[SPECIES], TREE.index(FAMILY.values())[SPECIES]
RNG = np.random.default_rng(0)
FEATURES = RNG.standard_normal((9, 32))[SPECIES] + 0.6 * RNG.standard_normal((270, 32))


def ask(labels, count, features=FEATURES, **options):
    annotations = Annotations.of(TREE, labels)
    return choose_questions(TREE, annotations, features, infer(TREE, annotations, features), count, **options)


def test_each_species_that_lacks_a_name_gets_one_question():
    assert sorted(SPECIES[ask(COARSE, 8)]) == list(range(8))
    assert sorted(SPECIES[ask(np.zeros_like(TRUTH), 9)]) == list(range(9))


def test_a_second_round_goes_on_where_the_first_stopped():
    first, labels = ask(COARSE, 3), COARSE.copy()
    labels[first] = TRUTH[first]
    assert len(set(SPECIES[[*first, *ask(labels, 3)]])) == 6


def test_a_sample_stands_in_for_many_images(monkeypatch):
    monkeypatch.setattr(questions, "_CANDIDATES", (150, 150))
    labels = np.where((np.arange(270) < 9) & (SPECIES < 2), TRUTH, COARSE)
    assert sorted(SPECIES[ask(labels, 6)]) == list(range(2, 8))


def test_a_burst_is_asked_about_once_and_never_again():
    shot = np.concatenate([np.arange(270), np.repeat([0, 1], 60)])
    features = FEATURES[shot] + 0.03 * np.random.default_rng(1).standard_normal((len(shot), 32))
    asked = ask(COARSE[shot], len(shot), features, answered=np.arange(len(shot)) == 1)
    assert sorted(shot[asked]) == [0, *range(2, 270)]


@pytest.mark.parametrize("features", [np.ones((270, 4)), FEATURES[:, :1], FEATURES[:2]], ids=["alike", "1-d", "two"])
def test_poor_features_still_give_questions(features):
    asked = ask(COARSE[: len(features)], 5, features)
    assert 1 <= len(asked) == len(set(asked)) <= 5


def test_the_sheet_names_each_kind_of_doubt_and_spares_what_an_expert_has_seen():
    labels = np.where(np.isin(SPECIES, [5, 6]), COARSE, TRUTH)
    labels[[0, 9]] = TRUTH[8]
    votes = Annotations.of(TREE, labels).extended([1, 2, 9], [TRUTH[2], COARSE[2], TRUTH[9]], ["Bo", "Bo", "Eve"])
    votes = votes.trusting(["Eve"])
    names = [f"{number}.jpg" for number in range(270)]
    sheet = next_sheet(TREE, names, votes, FEATURES, infer(TREE, votes, FEATURES), 270)
    assert list(sheet) == ["image", "label", "candidates", "reason"]
    sheet = sheet.assign(kind=sheet.reason.str.partition(":")[0], place=range(len(sheet))).set_index("image")
    assert list(sheet.kind[:2]) == ["Coarse"] * 2
    assert list(sheet.kind[["0.jpg", "1.jpg", "2.jpg"]]) == ["Probably wrong", "Disputed", "Spot check"]
    assert sheet.place[["0.jpg", "1.jpg"]].max() < sheet.place[sheet.kind == "Spot check"].min()
    assert (sheet.label["1.jpg"], sheet.candidates["0.jpg"][:4]) == ("b | c", "a | ")
    assert "9.jpg" not in sheet.index


def test_no_burst_is_asked_about_twice_while_others_wait(tree, clusters):
    features, truth = clusters(tree, 5)
    bursts = np.random.default_rng(0).permutation(len(truth)) // 5  # frames that do not look alike
    labels = np.zeros_like(truth)
    asked = choose_questions(tree, labels, features, infer(tree, labels, features, bursts=bursts), 20)
    assert len(set(bursts[asked])) == 20
