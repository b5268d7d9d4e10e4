import json
import re
import shlex
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from scipy.stats import binomtest

import everylabel
from everylabel import InputError
from everylabel.cli.survey import fit
from everylabel.inference import Posterior
from everylabel.metrics.intervals import wilson_interval
from everylabel.report.classes import Outcomes, class_table, worst_first

CHECKLIST = pd.DataFrame({"family": ["Laridae"] * 3 + ["Anatidae"] * 2, "species": [*"ABCDE"]})


def fitted(folder, labels, points, options=None, **columns):
    """The report's text, and classes.csv."""
    sheet = pd.DataFrame({"image": [f"i{row}" for row in range(len(labels))], "label": labels, **columns})
    everylabel.fit(sheet, folder, hierarchy=CHECKLIST, features=points, **options or {})
    page = (folder / "report.html").read_text()
    assert not re.search(r"\bnan\b|<script|https?:", page, re.I)
    return " ".join(unescape(re.sub("<[^>]*>", " ", page)).split()), pd.read_csv(
        folder / "classes.csv", index_col="class"
    )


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
    table = class_table(pets, posterior, outcomes, np.zeros(5, bool)).set_index("class")
    columns = ["labels_leaf", "labels_level_1", "labels_none", "images", "recall", "precision", "verdict"]
    assert table.loc["cat", columns].tolist() == [2, 0, 1, 2, 60, 100, "uncertain"]
    assert table.loc["dog", columns].tolist() == [0, 2, 0, 3, 100, 75, "uncertain"]
    assert (table.confused_with["cat"], table.takes_images_of["dog"]) == ("dog (4)", "cat (4)")
    assert (table.verdict["car"], table.lineage["dog"]) == ("absent", "thing > animal > dog")


@pytest.mark.parametrize(
    ("found", "missed", "wrongly_named", "frames", "verdict"),
    [
        (3, 0, 2, 1, "unmeasured"),
        (30, 0, 20, 10, "uncertain"),  # in bursts, these are two mistakes in five
        (30, 0, 25, 1, "unreliable"),
        (0, 3, 0, 1, "unreliable"),
        (0, 5, 0, 5, "uncertain"),
        (30, 0, 0, 1, "reliable"),
        (30, 0, 0, 5, "uncertain"),
    ],
)
def test_a_verdict_needs_its_interval_either_way(pets, found, missed, wrongly_named, frames, verdict):
    given = pets.index(["cat", "dog"] * 10)
    sure = pets.leaf_column[given, None], np.ones((20, 1)), np.zeros(20), 0, np.array([0, 10, 10]), 0, given
    posterior = Posterior(*sure, bursts=np.arange(20) // frames)
    pairs = [("cat", "cat")] * found + [("cat", "dog")] * missed + [("dog", "cat")] * wrongly_named
    labels, said = zip(*pairs, *[("dog", "dog")] * 400, strict=True)
    outcomes = Outcomes(pets.index(labels), pets.index(said), np.zeros(0), np.zeros(0, bool))
    table = class_table(pets, posterior, outcomes, np.zeros(20, bool))
    assert table.set_index("class").verdict["cat"] == verdict
    assert worst_first(table)["class"].iloc[0] == "cat" or not (missed or wrongly_named)


@pytest.mark.slow
def test_each_figure_on_the_first_screen_agrees_with_the_files_beside_it(tmp_path):
    # Generated, in bursts of two. A and B look alike, some labels name only the family, and Ben's are wrong.
    leaves, rows = np.arange(320) // 2 % 4, np.arange(320)
    labels = np.where(rows // 8 % 5 == 0, CHECKLIST.family[leaves], CHECKLIST.species[leaves])
    is_bens = (leaves == 3) & (rows // 8 % 5 == 1)
    labels[is_bens] = "A"
    columns = {"sequence": rows // 2, "annotator": np.where(is_bens, "Ben", "Ada")}
    arguments = tmp_path, labels, clusters(leaves.clip(1))
    fitted(*arguments, {"audit": 30}, **columns)
    drawn = pd.read_csv(tmp_path / "audit.csv").image[:50]
    blind = {"image": drawn, "label": CHECKLIST.species[leaves[drawn.str[1:].astype(int)]].to_numpy(), "mode": "audit"}
    pd.DataFrame(blind).to_csv(tmp_path / "answers.csv", index=False)
    text, classes = fitted(*arguments, **columns)

    card, refined = json.loads((tmp_path / "model.json").read_text()), pd.read_csv(tmp_path / "refined.csv")
    audit, scored, verdicts = card["audit"], card["accuracy"], classes.verdict.value_counts()
    hits, tested = (classes.recall * classes.tested / 100).round().sum(), classes.tested.sum()
    named, wrong = refined.refined.isin(classes.index).sum(), refined.probably_wrong.sum()
    reliable, unreliable = (classes[classes.verdict == verdict] for verdict in ("reliable", "unreliable"))
    assert (reliable[["recall", "precision"]] >= 90).all(axis=None)
    assert (unreliable[["recall_high", "precision_high"]].min(axis=1) < 75).all()
    assert scored["top1_interval"] == pytest.approx(wilson_interval(hits / 2, tested / 2), abs=0.01)
    assert pd.read_csv(tmp_path / "annotators.csv", index_col=0).estimated_accuracy["Ben"] < 70
    claims = [
        f"{len(refined)} training images · {len(classes)} species",
        "for between {:.0f}% and {:.0f}% of your images".format(*audit["top1_interval"]),
        "Audited accuracy: {:.1f}% (95% interval {:.1f} to {:.1f})".format(audit["top1"], *audit["top1_interval"]),
        "on 25 of the 30 bursts",
        f"Frames still to answer: 10 of {len(pd.read_csv(tmp_path / 'audit.csv'))}",
        f"Accuracy on {tested} held-out precise labels: {100 * hits / tested:.1f}%",
        "(95% interval {:.1f} to {:.1f})".format(*scored["top1_interval"]),
        f"leaves out {(refined.probably_wrong & refined.given.isin(classes.index)).sum()} labels",
        f"after all, it is {scored['agreement']:.1f}%",
        f"names the species of {named} of its {len(refined)} images ({named / len(refined):.0%})",
        f"{verdicts['reliable']} of {(classes.verdict != 'absent').sum()} species: in the tests, at least 90%",
        "and at least 90% of the images named so",
        f"{scored['by_rank']['family']:.1f}% were right",
        f"{verdicts['unreliable']} species often missed or wrongly named (under 75% right)",
        f"{wrong} of your labels ({wrong / len(refined):.1%})",
        "Annotators with a skill under 70%: Ben",
        f"the {wrong} doubted labels",
    ]
    unchecked = text[text.index(f"{len(refined)} training images") : text.index("What changed")]
    for claim in claims:
        assert claim in unchecked
        unchecked = unchecked.replace(claim, "", 1)
    assert not re.search(r"\d", unchecked), unchecked


def test_labels_that_contradict_each_other_are_shown_as_given_and_not_as_their_group(tmp_path):
    leaves = np.arange(40) % 2
    (tmp_path / "answers.csv").write_text("image,label,mode\ni0,A,grid\ni1,B,grid\n")
    text, classes = fitted(tmp_path, ["B", *CHECKLIST.species[leaves[1:]]], clusters(leaves))
    assert pd.read_csv(tmp_path / "refined.csv").given[:3].tolist() == ["B | A", "B", "A"]
    assert classes.labels_disputed["A"] == 1
    assert "only as Laridae" not in text


def test_the_reports_commands_work_on_a_copy_of_the_model(tmp_path, monkeypatch):
    leaves, data = np.arange(40) % 2, tmp_path / "secret/my survey"
    data.mkdir(parents=True)
    pd.DataFrame({"image": np.arange(40), "label": CHECKLIST.species[leaves]}).to_csv(data / "labels.csv", index=False)
    CHECKLIST.to_csv(data / "hierarchy.csv", index=False)
    np.save(data / "features.npy", clusters(leaves))
    everylabel.fit(data, data.with_name("model"), method="marginal", cache=tmp_path / "secret/cache")
    monkeypatch.chdir(data.with_name("model").rename(data.with_name("copy")))
    page = Path("report.html").read_text()
    assert "secret" not in page
    [command] = [own for own in re.findall('"command">(.*?)<', page) if "--audit" in own]
    app = typer.Typer()
    app.command()(fit)
    app(shlex.split(unescape(command))[2:], standalone_mode=False)
    card = json.loads(Path("model.json").read_text())
    assert (card["method"], card["audit"]["drawn"]) == ("marginal", int(command.split()[-1]))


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
