import html
import io
import re
import shutil
import socket
from contextlib import ExitStack
from urllib.parse import unquote_plus

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import everylabel
from everylabel import InputError
from everylabel.model import answers as answers_file
from everylabel.model.answers import read_answers, record_answer, withdraw_answer
from everylabel.tasks.fit import FitOptions, fit, outcome
from everylabel.tasks.review import _listen, review_app

OWN = {"Origin": "http://localhost"}


@pytest.fixture
def visit(survey):
    """Gives a client of a new server, run by the named reviewer."""
    with ExitStack() as stack:
        yield lambda name="Ada": stack.enter_context(review_app(*survey[:2], name)).test_client()


def act(client, action, image="", label=None, headers=OWN):
    form = {} if label is None else {"label": label}
    return client.post(f"/{action}", query_string={"image": image}, data=form, headers=headers)


def shown(client, name="image"):
    found = re.search(rf'id="{name}"[^>]*>([^<]*)', client.get("/").text)
    return found and html.unescape(found[1])


def saved(model):
    return read_answers(model)[["image", "label", "annotator"]].to_numpy().tolist()


def test_answers_skips_and_undo_go_through_the_list_in_order(survey, visit):
    _, model, images = survey
    client = visit()
    act(client, "answer", images[0], "l. FUSCUS")
    assert saved(model) == [[images[0], "Larus fuscus", "Ada"]]
    act(client, "skip", images[1])
    for _ in range(2):  # as by a double click
        act(client, "answer", images[2], "Larus sp.")
    assert (shown(client), shown(client, "progress")) == (images[3], "2 of 4 answered, 1 skipped")
    assert len(saved(model)) == 2
    for _ in range(2):
        act(client, "undo", images[2])
    assert (shown(client), len(saved(model))) == (images[2], 1)
    act(client, "again")
    assert shown(client) == images[1]

    later = visit()
    assert shown(later) == images[1]
    act(later, "undo", images[0])
    assert (shown(later), saved(model)) == (images[0], [])


def test_reviewers_on_one_folder_keep_each_others_answers(survey, visit):
    _, model, images = survey
    ada, ben = visit("Ada"), visit("Ben")
    act(ada, "answer", images[0], "Teal")
    act(ben, "answer", images[0], "Larus")
    act(ada, "answer", images[1], "Anas")
    act(ben, "undo", images[0])
    act(ben, "undo", images[1])
    assert saved(model) == [[images[0], "Anas crecca", "Ada"], [images[1], "Anas", "Ada"]]


def test_answers_that_a_spreadsheet_saved_keep_their_rows_and_columns(tmp_path):
    (tmp_path / "answers.csv").write_text("\ufeffImage;Label;Note\r\na.jpg;Anas;blurred, ♀\r\n;;\r\n", encoding="utf-8")
    record_answer(tmp_path, "=b.jpg", "Larus", "@me")
    assert saved(tmp_path) == [["a.jpg", "Anas", ""], ["=b.jpg", "Larus", "@me"]]
    assert read_answers(tmp_path).note.tolist() == ["blurred, ♀", ""]
    assert "\n'=b.jpg," in (tmp_path / "answers.csv").read_text()


def test_answers_outlast_a_spreadsheets_numbers_and_an_emptied_one_is_none(tmp_path):
    labels = pd.DataFrame({"image": ["007", "012", "0012", "345"], "label": ["a", "b", "a", "b"]})
    given = {"hierarchy": pd.DataFrame({"child": ["a", "b"], "parent": "G"}), "features": np.eye(4)}
    (tmp_path / "answers.csv").write_text("image,label\n7,b\n12,b\n345,\n")
    assert everylabel.fit(labels, tmp_path, **given).given.tolist() == ["b", "b", "a", "b"]
    assert pd.read_csv(tmp_path / "annotators.csv", index_col=0).votes["(review)"] == 1
    (tmp_path / "answers.csv").write_bytes("image,label\nö,b\n".encode("cp1252"))
    with pytest.raises(InputError, match=r'"CSV UTF-8"\.$'):
        read_answers(tmp_path)


def test_an_answer_corrects_a_trusted_label(survey):
    data, model, images = survey
    record_answer(model, images[2], "Anas crecca", "Ada")
    (model / "next.csv").unlink()
    refined = fit(data, model, FitOptions(trust=[pd.read_csv(data / "labels.csv").annotator[0]])).refined
    assert refined.set_index("image").refined[images[2]] == "Anas crecca"


def test_a_candidate_may_have_the_separator_in_its_name(survey, visit):
    for file in (survey[0] / "hierarchy.csv", survey[1] / "next.csv"):
        file.write_text(file.read_text().replace("Larus canus", "Sea Mew | Sturmmöwe"))
    assert 'value="Sea Mew | Sturmmöwe" data-key="2"' in visit().get("/").text


def test_what_was_not_saved_is_said_and_asked_again(survey, visit, monkeypatch):
    _, model, images = survey
    client = visit()
    assert "Did you mean" in act(client, "answer", images[0], "Larus fuskus").text
    assert act(client, "answer", images[0], " ").status_code == 400
    assert act(client, "answer", "unlisted.png", "Larus").status_code == 404

    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(answers_file, "write_csv", full)
    assert "Not saved. No space left" in act(client, "answer", images[0], "Larus").text
    assert (shown(client), saved(model)) == (images[0], [])


def test_examples_are_sure_ones_and_names_stay_text(survey, visit):
    page = visit().get("/").text
    assert "<img src=x" not in page
    assert "<b>&" not in page
    for leaf, candidate in zip((0, 1, 3, 2), page.split('class="candidate"')[1:], strict=True):  # the last is the label
        rows = [int(unquote_plus(name).split()[0]) for name in re.findall(r'src="/image\?name=([^"]*)', candidate)]
        assert [(row % 4, 2 <= row < 48) for row in rows] == [(leaf, True)] * 4


def test_search_finds_any_rank_and_common_names(survey, visit):
    def search(text, image=""):
        found = client.get("/search", query_string={"text": text, "image": image}).json
        return [(taxon["name"], taxon["rank"]) for taxon in found]

    client = visit()
    assert search("lar") == [("Larus", "genus"), ("Larus canus", "species"), ("Larus fuscus", "species")]
    assert search("gull  MEW") == search("L. canus") == [("Larus canus", "species")]
    assert search("", survey[2][2])[0] == ("Larus", "genus")  # what lies under its label comes first


def test_only_the_page_itself_is_served_and_only_the_datasets_images(survey, visit):
    data, model, images = survey
    client = visit()
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://localhost:1"}, {"Origin": "http://other.invalid"}):
        assert act(client, "answer", images[0], "Larus", headers).status_code == 403
    assert client.get("/", headers={"Host": "other.invalid"}).status_code == 400
    assert saved(model) == []

    assert Image.open(io.BytesIO(client.get("/image", query_string={"name": images[0]}).data)).size == (40, 30)
    for name in ("unlisted.png", "images/unlisted.png", "labels.csv", "../model/model.json", data / "labels.csv"):
        assert client.get("/image", query_string={"name": name}).status_code == 404
    with _listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_a_port_in_use_and_missing_photographs_are_explained(survey, visit):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="Choose another"):
        _listen(taken.getsockname()[1])
    (survey[0] / "images" / survey[2][0]).unlink()
    assert shown(visit(), "progress") == "0 of 3 answered"
    shutil.rmtree(survey[0] / "images")
    with pytest.raises(InputError, match="with the photographs in it"):
        visit()


def test_without_next_the_doubted_labels_are_asked_about(survey, visit):
    (survey[1] / "next.csv").unlink()
    client = visit()
    assert shown(client) in survey[2][:2]
    assert shown(client, "reason").startswith("Probably wrong")


def test_later_fits_learn_from_the_answers_keep_them_and_say_what_changed(survey, visit, caplog):
    data, model, images = survey
    own_files = {path: path.read_bytes() for path in data.rglob("*.*")}
    client = visit()
    act(client, "answer", images[0], "Larus fuscus")
    act(client, "answer", images[2], "Larus canus")  # against the image
    record_answer(model, "deleted.png", "Anas", "Ada")
    record_answer(model, images[3], "Renamed since", "Ada")
    (model / "next.csv").unlink()
    with pytest.raises(InputError, match=r'answers\.csv, line 5: "Renamed since" is not in.*Correct the name there'):
        fit(data, model, FitOptions())
    withdraw_answer(model, images[3], "Ada")
    answers = (model / "answers.csv").read_bytes()

    result = fit(data, model, FitOptions(next_images=5))
    refined = result.refined.set_index("image").loc[[images[0], images[2]]]
    assert refined.refined.tolist() == ["Larus fuscus", "Larus canus"]
    assert refined.probably_wrong.tolist() == ["false", "false"]
    assert not set(refined.index) & set(pd.read_csv(model / "next.csv").image)
    change = pd.read_csv(model / "changes.csv").set_index("image").loc[images[2]]
    assert change.tolist() == ["Larus fuscus", "Larus canus", "different", True]
    for text in (outcome(result, model), (model / "report.html").read_text()):
        assert "Answers: 0 before, 2 now" in text
    assert "deleted.png" in caplog.text

    result = fit(data, model, FitOptions(prune=True, method="marginal"))
    assert result.facts["answers"] == 2
    assert "Method: refine before, marginal now" in result.findings.changes
    assert not (model / "next.csv").exists()
    assert (model / "answers.csv").read_bytes() == answers
    assert {path: path.read_bytes() for path in data.rglob("*.*")} == own_files

    (fresh := model.with_name("fresh")).mkdir()
    shutil.copy(model / "answers.csv", fresh)
    assert fit(data, fresh, FitOptions()).facts["answers"] == 2
