import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import everylabel
from everylabel import InputError
from everylabel.inference import Posterior
from everylabel.model.outcomes import Outcomes, wilson_interval
from everylabel.reporting.model.classes import class_table

CHECKLIST = pd.DataFrame({"family": ["Laridae"] * 3 + ["Anatidae"] * 2, "species": [*"ABCDE"]})


def fitted(folder, labels, points, **columns):
    """The report's text, and classes.csv."""
    sheet = pd.DataFrame({"image": [f"i{row}" for row in range(len(labels))], "label": labels, **columns})
    everylabel.fit(sheet, folder, hierarchy=CHECKLIST, features=points)
    page = (folder / "report.html").read_text()
    assert not re.search(r"\bnan\b|<script|https?:", page, re.I)
    return " ".join(re.sub("<[^>]*>", " ", page).split()), pd.read_csv(folder / "classes.csv", index_col="class")


def clusters(leaves):
    return 9 * np.eye(5, 8)[leaves] + np.random.default_rng(0).normal(size=(len(leaves), 8))


def test_intervals_are_wilsons():
    cases = [(0, 4), (7, 9), (30, 30)]
    expected = [binomtest(*case).proportion_ci(method="wilson") for case in cases]
    assert np.column_stack(wilson_interval(*np.transpose(cases))) == pytest.approx(100 * np.array(expected), abs=1e-4)


def test_classes_are_counted_by_hand(pets):
    given, best = pets.index(["cat", "cat", "animal", "animal", ""]), pets.index(["cat", "dog", "dog", "dog", "cat"])
    posterior = Posterior(pets.leaf_column[best, None], np.ones((5, 1)), np.zeros(5), 0, np.array([0, 2, 3]), 0, given)
    # Of ten cats, four are taken for dogs. Twelve dogs are found. The coarse label tells nothing about either.
    labels, said = ["cat"] * 10 + ["dog"] * 12 + ["animal"], ["cat"] * 6 + ["dog"] * 16 + ["car"]
    outcomes = Outcomes(pets.index(labels), pets.index(said), np.zeros(0), np.zeros(0, bool))
    table = class_table(pets, posterior, outcomes).set_index("class")
    columns = ["labels_leaf", "labels_level_1", "labels_none", "images", "recall", "precision", "verdict"]
    assert table.loc["cat", columns].tolist() == [2, 0, 1, 2, 60, 100, "unreliable"]
    assert table.loc["dog", columns].tolist() == [0, 2, 0, 3, 100, 75, "uncertain"]
    assert (table.confused_with["cat"], table.takes_images_of["dog"]) == ("dog (4)", "cat (4)")
    assert (table.verdict["car"], table.lineage["dog"]) == ("absent", "thing > animal > dog")


def test_the_verdict_tells_look_alikes_from_clear_species_out_of_sample(tmp_path):
    # A and B look the same, but with this many features a head could learn them by heart.
    leaves = np.arange(80) % 4
    points = np.c_[3 * clusters(leaves.clip(1)), 2 * np.random.default_rng(1).normal(size=(80, 100))]
    text, classes = fitted(tmp_path, CHECKLIST.species[leaves].tolist(), points)
    assert classes.verdict[[*"ABCDE"]].tolist() == ["unreliable", "unreliable", "reliable", "reliable", "absent"]
    assert classes.tested[[*"ABCD"]].tolist() == classes.labels_species[[*"ABCD"]].tolist() == [20] * 4
    assert re.search(r"can trust 2 of 4 species.*down to the family.*cannot 2 species often .*: [AB], [AB]\.", text)


def test_a_single_precise_label_per_species_is_not_passed_off_as_an_accuracy(tmp_path):
    leaves = np.arange(75) % 5
    labels = [*"ABCD", *CHECKLIST.family[leaves[4:]]]
    text, classes = fitted(tmp_path, labels, clusters(leaves))
    assert "too few precise labels to tell" in text
    assert "1 species that no label names, which may be swapped with relatives: E." in text
    assert set(classes.verdict) == {"unmeasured"}


def test_a_report_of_the_users_own_is_not_replaced(tmp_path):
    arguments = tmp_path, ["Laridae", "Anatidae"] * 5, clusters([0, 3] * 5)
    text, classes = fitted(*arguments, group="one camera")
    assert "could not be measured" in text
    assert classes.images[[*"ABC"]].tolist() == classes.labels_family[[*"ABC"]].tolist() == [2, 2, 2]  # not 5, 0, 0
    (tmp_path / "report.html").write_text("my notes")
    (tmp_path / "answers.csv").touch()
    with pytest.raises(InputError, match=r"was edited.*copy these into it: answers.csv"):
        fitted(*arguments)


def test_an_accuracy_says_when_it_rests_on_answers_or_on_groups_that_were_trained_on(tmp_path):
    leaves = np.arange(40) % 2
    arguments = tmp_path, ["Laridae"] * 20 + [*CHECKLIST.species[leaves[20:]]], clusters(leaves)
    (tmp_path / "answers.csv").write_text("image,label\n" + "".join(f"i{row},{'AB'[row % 2]}\n" for row in range(20)))
    assert "50% of the precise labels are answers" in fitted(*arguments)[0]
    assert "test split share 1 group" in fitted(*arguments, group="pond", split=["train"] * 36 + ["test"] * 4)[0]


def test_a_burst_in_both_splits_is_warned_of_before_and_after_the_fit(tmp_path, caplog):
    caplog.set_level("INFO")
    leaves, split = np.arange(40) // 4 % 2, ["train"] * 34 + ["test"] * 6  # cuts the ninth burst in two
    text, _ = fitted(tmp_path, [*CHECKLIST.species[leaves]], clusters(leaves), sequence=np.arange(40) // 4, split=split)
    assert "Bursts in both the training and the test split, which make the accuracy too high: 1" in caplog.text
    assert "test split share 1 burst" in text
