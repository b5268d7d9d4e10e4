"""suggestions.csv, class names, and surveys that start without labels."""

import html

import numpy as np
import pandas as pd
import pytest
from support.generated import write_name_model, write_table

import everylabel
from everylabel import InputError
from everylabel.model import machine_evidence
from everylabel.model.fit import FitOptions, check, fit
from everylabel.model.folder import read_card
from everylabel.review.server import review_app
from everylabel.studies.datasets.formats.table import read_hierarchy
from everylabel.survey.model_outputs import read_suggestions
from everylabel.survey.reading import read_survey
from everylabel.survey.sources import Sources


@pytest.fixture
def labelled(tmp_path):
    return write_table(tmp_path / "survey", count=36, features=True)


@pytest.fixture
def unlabelled(labelled):
    """The folder, and each image's true class."""
    truth = pd.read_csv(labelled / "labels.csv").set_index("image").label
    truth.reset_index()[["image"]].to_csv(labelled / "images.csv", index=False)
    (labelled / "labels.csv").unlink()
    centres = 9 * np.eye(3, 16)[truth.factorize()[0]]
    np.save(labelled / "features.npy", np.random.default_rng(0).normal(centres))
    return labelled, truth


def suggested(folder, text):
    """What is read from this sheet, as {(source, image's row, class): score}."""
    (folder / "suggestions.csv").write_text(text)
    tree = read_hierarchy(folder)
    sources = Sources(folder)
    found = {
        own.source: own.by_node(tree).todok() for own in read_suggestions(sources, tree, read_survey(sources, tree))
    }
    return {
        (source, row, tree.nodes[node]): round(float(score), 4)
        for source, scores in found.items()
        for (row, node), score in scores.items()
    }


def test_a_sheet_is_read_as_a_spreadsheet_saves_it(labelled):
    text = "Predictions\nImage;Label;Score;Source\nC:\\images\\0.JPG;Cat;0,7;A\n0.jpg;animal;20 %;A\n\n1.jpg;dog;1;\n"
    assert suggested(labelled, text) == {
        ("A", 0, "cat"): 0.7,
        ("A", 0, "animal"): 0.2,
        ("suggestions.csv", 1, "dog"): 1,
    }


def test_rows_that_cannot_count_are_left_out_with_a_warning(labelled, caplog):
    rows = ["0.jpg,cat,0.9,A", "0.jpg,dog,0.6,A", "1.jpg,yak,1,A", "99.jpg,cat,1,A", "2.jpg,car,1,everylabel"]
    found = suggested(labelled, "\n".join(["image,label,score,source", *rows]))
    assert found == {("A", 0, "cat"): 0.6, ("A", 0, "dog"): 0.4}
    for words in ("add up to 1.50", 'line 4: "yak" is not in', 'line 5: "99.jpg" is not', 'line 6: the source "every'):
        assert words in caplog.text


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0.jpg,cat,81", "line 2.*divide them all by 100"),
        ("0.jpg,cat,-2.5", "line 2.*logits"),
        ("0.jpg,cat,", "line 2.*not a probability"),
        ("0.jpg,,1", "line 2.*no label"),
        ("x.jpg,cat,1", "nor is any other"),
        ("0.jpg,yak,1", "No row names a listed class"),
    ],
)
def test_an_unusable_sheet_is_refused(labelled, row, message):
    with pytest.raises(InputError, match=message):
        suggested(labelled, f"image,label,score\n{row}\n")


@pytest.mark.parametrize("labels", [None, "image,label\n"])
def test_photographs_and_a_list_are_a_survey(tmp_path, labels, caplog):
    folder = write_table(tmp_path / "wrapper/survey", count=5)
    (folder / "labels.csv").write_text(labels) if labels else (folder / "labels.csv").unlink()
    assert "Images: 5 for training" in check(folder.parent, FitOptions(next_images=2))
    assert "left out" not in caplog.text  # the survey's own sheets are no strays
    with pytest.raises(InputError, match=r"(?s)nothing to learn.*--names.*--next.*suggestions\.csv"):
        check(folder, FitOptions())


def test_suggestions_alone_give_a_model_and_never_count_as_labels(unlabelled, tmp_path):
    folder, truth = unlabelled
    truth[:18].reset_index().assign(score=0.9).to_csv(folder / "suggestions.csv", index=False)
    result = fit(folder, tmp_path / "model", FitOptions())
    assert result.refined.best_leaf.tolist() == truth.tolist()
    assert set(result.refined.given) == {""}
    assert result.facts["accuracy"] is None
    assert everylabel.predict(tmp_path / "model", folder / "features.npy").leaf_1.tolist() == truth.tolist()


def test_other_methods_say_that_they_use_neither_suggestions_nor_names(labelled, caplog):
    (labelled / "suggestions.csv").write_text("image,label,score\n0.jpg,cat,1\n")
    check(labelled, FitOptions(method="hex"))
    assert "the suggestions are not used" in caplog.text
    with pytest.raises(InputError, match="cannot use --names"):
        check(labelled, FitOptions(method="hex", names=True))


def test_first_questions_lead_through_review_to_a_model(unlabelled, tmp_path):
    (folder, truth), out = unlabelled, tmp_path / "model"
    questions = everylabel.fit(folder, out, next_images=6)
    assert set(truth[questions.image]) == set(truth)
    with pytest.raises(InputError, match="only the first questions"):
        everylabel.predict(out, folder / "features.npy")
    with review_app(folder, out, "Ada") as app:
        client = app.test_client()
        assert questions.image[0] in html.unescape(client.get("/question").text)
        for image in questions.image:
            answer = {"query_string": {"image": image}, "data": {"label": truth[image]}}
            client.post("/answer", **answer, headers={"Origin": "http://localhost"})
    assert everylabel.fit(folder, out, next_images=6).best_leaf.tolist() == truth.tolist()
    assert read_card(out)["answers"] == 6


def test_a_model_from_names_needs_no_model_of_names(unlabelled, tmp_path):
    (folder, truth), names_model = unlabelled, write_name_model(tmp_path / "clip")
    everylabel.fit(folder, tmp_path / "model", names_model=names_model, cache=tmp_path / "cache")
    names_model.rename(tmp_path / "gone")
    assert len(everylabel.predict(tmp_path / "model", folder / "features.npy")) == len(truth)


def test_the_scored_sample_only_grows_by_the_images_that_get_a_label(unlabelled, monkeypatch):
    monkeypatch.setattr(machine_evidence, "MOST_SCORED", 10)
    folder, truth = unlabelled
    tree = read_hierarchy(folder)
    first = set(machine_evidence.images_to_score(tree, read_survey(Sources(folder), tree)))
    new, for_testing = sorted(set(range(len(truth))) - first)[:2]
    truth.iloc[[new, for_testing]].reset_index().assign(split=["", "test"]).to_csv(folder / "labels.csv", index=False)
    assert len(first) == 10
    assert set(machine_evidence.images_to_score(tree, read_survey(Sources(folder), tree))) == first | {new}
