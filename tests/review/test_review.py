import html
import io
import re
import shutil
import socket
import time
from pathlib import Path
from queue import Queue
from types import SimpleNamespace
from urllib.parse import unquote_plus
from urllib.request import url2pathname

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image
from support.answers import record_answer, withdraw_answer
from support.review_client import OWN, act, confirm, fields, saved, shown, submit, text
from werkzeug.test import Client

import everylabel
from everylabel import Hierarchy, InputError
from everylabel.model import answers as answers_file
from everylabel.model.answers import read_answers
from everylabel.model.fit import FitOptions, fit
from everylabel.report.wording import printed
from everylabel.review import server, stores
from everylabel.review.agenda import Agenda
from everylabel.review.class_list import ClassList
from everylabel.review.collection import Collection
from everylabel.review.server import _listen, behind_token, review_app


def test_answers_and_skips_go_through_the_list_in_order_and_outlast_a_restart(survey, visit):
    _, model, images = survey
    client = visit()
    act(client, "answer", images[0], "l. FUSCUS")
    assert saved(model) == [[images[0], "Larus fuscus", "Ada"]]
    act(client, "skip", images[1])
    for _ in range(2):  # as by a double click
        act(client, "answer", images[2], "Larus sp.")
    assert len(saved(model)) == 2

    later = visit()
    assert (shown(later), shown(later, "progress")) == (images[3], "2 of 4 answered, 1 skipped")
    assert text(act(later, "again")) == images[1]
    removed = submit(later, later.get("/answers?text=fuscus"), "remove")
    assert text(removed, "last") == f"Removed your answer “Larus fuscus” for {images[0]}."
    assert (shown(later), saved(model)) == (images[0], [[images[2], "Larus", "Ada"]])


def test_undo_takes_back_one_step_and_says_what_it_removed(survey, visit):
    _, model, images = survey
    client = visit()
    act(client, "answer", images[0], "Larus")
    undone = submit(client, act(client, "answer", images[1], "Anas"), "undo")
    assert (text(undone), text(undone, "last")) == (images[1], f"Undone. Removed your answer “Anas” for {images[1]}.")
    assert 'id="undo"' not in undone.text
    submit(client, act(client, "answer", images[0], "Teal"), "undo")
    assert saved(model) == [[images[0], "Larus", "Ada"]]


def test_a_stale_tab_acts_on_its_own_image_and_spares_newer_answers(survey, visit):
    _, model, images = survey
    client = visit()
    first_question = client.get("/question")
    after_answer, listing = submit(client, first_question, "answer", label="Larus"), client.get("/answers")
    refused = submit(client, first_question, "answer", label="Larus fuskus")
    assert (text(refused), "Did you mean" in text(refused, "problem")) == (images[0], True)
    submit(client, refused, "answer", label="Larus fuscus")
    for stale, action in ((after_answer, "undo"), (listing, "remove")):
        assert "changed that answer since" in text(submit(client, stale, action), "problem")
    assert saved(model) == [[images[0], "Larus fuscus", "Ada"]]


def test_any_answer_can_be_changed_or_removed_from_the_list(survey, visit):
    _, model, images = survey
    client = visit()
    for image in images[:3]:
        act(client, "answer", image, "Larus")
    change = html.unescape(re.findall(r'href="([^"]*)">Change', client.get("/answers").text)[-1])
    listing = submit(client, client.get(change), "answer", label="Teal")
    assert text(listing, "last") == f"Changed your answer for {images[0]} from “Larus” to “Anas crecca”."
    submit(client, client.get("/answers", query_string={"text": images[2]}), "remove")
    assert saved(model) == [[images[1], "Larus", "Ada"], [images[0], "Anas crecca", "Ada"]]


def test_answers_off_the_list_are_saved_as_typed_and_offered_again(survey, visit):
    _, model, images = survey
    client = visit()
    act(client, "answer", images[0], "nothing to see, or unusable")
    act(client, "answer", images[1], unlisted=" Little  Gull", group="Larus")
    assert client.get("/search?text=little").json[0]["name"] == "Little Gull"
    act(client, "answer", images[2], "Little Gull")
    act(client, "answer", images[3], unlisted="mew gull")
    unlisted = ["Larus", "unlisted", "Little Gull"]
    expected = [["", "unusable", ""], unlisted, unlisted, ["Larus canus", "", ""]]
    assert saved(model, ["label", "off_list", "unlisted_name"]) == expected


def test_two_reviewers_get_different_images_until_one_has_been_away_for_long(survey, visit, monkeypatch):
    ada, ben = visit("Ada"), visit("Ben")
    assert [shown(ada), shown(ben), shown(ada)] == [survey[2][row] for row in (0, 1, 0)]
    pages = [fields(client.get("/grid?kind=class&name=Larus canus"), "image") for client in (ada, ben)]
    assert all(pages)
    assert not set(pages[0]) & set(pages[1])
    assert shown(ben) != survey[2][0]  # though Ada has opened a grid since, as in a second tab
    later = time.time() + 601
    monkeypatch.setattr(stores, "time", SimpleNamespace(time=lambda: later))
    assert shown(ben) == survey[2][0]


def test_a_disagreement_is_put_to_each_reviewer_once(survey, visit):
    _, model, images = survey
    ada, ben = visit("Ada"), visit("Ben")
    for image, said in zip(images, ["Larus canus", "Teal"], strict=False):
        record_answer(model, image, said, "Ada")
        record_answer(model, image, "Larus", "Ben")
    for client, said in ((ada, "Teal"), (ben, "Larus")):
        assert (shown(client), shown(client, "reason")[:18]) == (images[1], "Reviewers disagree")
        assert text(act(client, "answer", images[1], said)) in images[2:]
    assert shown(ada) in images[2:]
    assert len(saved(model)) == 4


def test_a_grid_confirms_all_but_its_exceptions_which_are_asked_singly(survey, visit):
    _, model, _ = survey
    client = visit()
    page = client.get("/grid?kind=class&name=Larus canus")
    images = fields(page, "image")
    assert [int(name.split()[0]) % 4 for name in images] == [1] * 15
    act(client, "answer", images[1], "Larus")  # in another tab
    following = confirm(client, page, exception=images[0])
    expected = [[images[1], "Larus", "single"], *([image, "Larus canus", "grid"] for image in images[2:])]
    assert saved(model, ["image", "label", "mode"]) == expected
    assert set(fields(following, "label")) == {"Larus fuscus"}
    assert shown(visit()) == images[0]
    assert fields(submit(client, following, "undo"), "image") == [images[0], *images[2:]]
    assert len(saved(model)) == 1


@pytest.mark.parametrize("given", ["Larus canus", "mew gull", "Larus"])
def test_the_grid_of_flagged_labels_never_proposes_the_doubted_label(survey, visit, given):
    _, model, images = survey
    refined = pd.read_csv(model / "refined.csv")
    refined.loc[1, "given"] = given  # probably wrong, and yet Larus canus is the likeliest leaf
    refined.to_csv(model / "refined.csv", index=False)
    client = visit()
    assert fields(client.get("/grid?kind=flagged"), "image") == [images[0]]
    assert images[1] in fields(client.get("/grid?kind=class&name=Larus canus"), "image")


def test_flagged_labels_and_unlisted_clusters_have_grids(survey, visit):
    _, model, images = survey
    refined = pd.read_csv(model / "refined.csv")
    refined["unlisted_cluster"] = np.where(refined.image.isin(images[2:]), "unlisted Larus 1", "")
    refined.to_csv(model / "refined.csv", index=False)
    client = visit()
    confirm(client, confirm(client, client.get("/grid")), unlisted="Little Gull", group="Larus")
    answers = [["Larus fuscus", ""], ["Larus canus", ""], ["Larus", "Little Gull"], ["Larus", "Little Gull"]]
    assert read_answers(model).set_index("image").loc[images, ["label", "unlisted_name"]].to_numpy().tolist() == answers


@pytest.mark.parametrize("is_marked_first", [True, False])
def test_an_exception_wins_over_the_same_page_confirmed_in_another_tab(survey, visit, is_marked_first):
    client = visit()
    page = client.get("/grid?kind=class&name=Larus canus")
    odd, *others = fields(page, "image")
    for exceptions in ([odd], [])[:: 1 if is_marked_first else -1]:
        confirm(client, page, exception=exceptions)
    assert read_answers(survey[1]).image.tolist() == others
    assert shown(client) == odd


def test_a_grid_says_when_it_moves_on_to_another_class(visit):
    client = visit()
    page = client.get("/grid?kind=class&name=Larus canus")
    assert text(page, "moved") is None
    assert re.search("“Larus canus”.*next grid: <b>Larus fuscus", confirm(client, page).text)


def test_skipping_an_answered_image_says_that_the_answer_stays(survey, visit):
    _, model, images = survey
    client = visit()
    act(client, "answer", images[0], "Larus")
    page = client.get("/question", query_string={"image": images[0]})
    assert "Keep my answer" in page.text
    page = submit(client, page, "skip")
    assert text(page, "last") == f"Kept your answer “Larus” for {images[0]}."
    assert (text(page, "progress"), saved(model)) == ("1 of 4 answered", [[images[0], "Larus", "Ada"]])


def test_the_list_of_answers_keeps_its_search_and_page_through_a_change(survey, visit):
    data, model, _ = survey
    pd.read_csv(data / "labels.csv").assign(label="Larus", annotator="Ada").to_csv(model / "answers.csv", index=False)
    client = visit()
    page = client.get("/answers?text=larus&page=2")
    change = client.get(html.unescape(re.search(r'href="([^"]*)">Change', page.text)[1]))
    for action, origin in (("skip", change), ("remove", page), ("undo", None), ("answer", change)):
        page = submit(client, origin or page, action, label="Larus canus")
        assert (page.request.path, page.request.args.to_dict()) == ("/answers", {"text": "larus", "page": "2"})


def test_the_page_follows_a_refit_of_renumbered_images(survey, visit):
    data, model, images = survey
    client = visit()
    stale = act(client, "answer", images[0], "Larus fuscus")
    first, second = (data / "images" / name for name in images[:2])
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    (model / "model.json").write_bytes((model / "model.json").read_bytes() + b" ")  # stands in for a fit
    refused = submit(client, stale, "answer", label="Larus canus")
    assert "images have changed" in text(refused, "problem")
    assert "fitted again" in text(refused, "refitted")
    assert text(act(client, "answer", shown(client), "Larus canus")) == images[2]
    assert saved(model, ["image", "label"]) == [[images[0], "Larus fuscus"], [images[0], "Larus canus"]]


def test_an_old_address_gets_a_page_that_leads_back(visit):
    client = visit()
    for address in ("/question?image=gone.png", "/answer", "/nowhere"):
        assert '<a href="/">the questions</a>' in client.get(address).text


@pytest.mark.parametrize(
    ("typed", "first", "is_certain"),
    [
        ("bird", "Bronzed Cowbird", False),
        ("sparrow", "Fox Sparrow", False),
        ("Chestnut-sided", "Chestnut sided Warbler", True),
        ("Henslow’s", "Henslow Sparrow", True),
        ("wilsons", "Wilson's Warbler", True),
        ("mesange a", "Mésange à tête noire", True),
        ("fóx", "Fox Sparrow", True),
        ("Fox Sparow", "Fox Sparrow", False),
        ("House Sparrow", None, False),
    ],
)
def test_enter_saves_only_a_name_that_the_text_can_only_mean(typed, first, is_certain):
    names = ["Bronzed Cowbird", "Fox Sparrow", "Henslow Sparrow", "Chestnut sided Warbler", "Wilson's Warbler"]
    tree = Hierarchy.from_edges((name, "Aves") for name in [*names, "Mésange à tête noire"])
    found, can_only_mean_it = ClassList(tree, tree.leaf_nodes).find(typed, near=[])
    assert (next(iter(found), None), can_only_mean_it) == (first, is_certain)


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
    with pytest.raises(InputError, match='"CSV UTF-8"'):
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
    assert 'value="Sea Mew | Sturmmöwe" data-key="2"' in visit().get("/question").text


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
    page = visit().get("/question").text
    assert "<img src=x" not in page
    assert "<b>&" not in page
    for leaf, candidate in zip((0, 1, 3, 2), page.split('class="candidate"')[1:], strict=True):  # the last is the label
        rows = [int(unquote_plus(name).split()[0]) for name in re.findall(r'src="/image\?name=([^"]*)', candidate)]
        assert [(row % 4, 2 <= row < 48) for row in rows] == [(leaf, True)] * 4


def test_answers_give_one_example_for_each_burst(survey, visit):
    refined = pd.read_csv(survey[1] / "refined.csv")
    refined.assign(sequence=["", "", *["one"] * 58]).to_csv(survey[1] / "refined.csv", index=False)
    for image in refined.image[[4, 8, 12]]:
        record_answer(survey[1], image, "Larus fuscus", "Ben")
    assert visit().get("/question").text.split('class="candidate"')[1].count('class="thumbnail"') == 1


def test_the_first_questions_show_the_bursts_that_the_times_give(tmp_path):
    (data := tmp_path / "survey").mkdir()
    (data / "hierarchy.csv").write_text("fox\nlynx\n")
    for row in range(6):
        exif = Image.Exif()
        exif[ExifTags.Base.DateTime] = f"2025:05:0{1 + row // 3} 1{row // 3}:00:0{row}"
        Image.new("RGB", (8, 8)).save(data / f"{row}.jpg", exif=exif)
    pd.DataFrame({"image": [f"{row}.jpg" for row in range(6)]}).to_csv(data / "images.csv", index=False)
    np.save(data / "features.npy", np.random.default_rng(0).normal(size=(6, 8)))
    fit(data, tmp_path / "model", FitOptions(next_images=2))
    with review_app(data, tmp_path / "model", "Ada") as app:
        assert re.findall(r'alt="Frame (\d) of', app.test_client().get("/question").text) == [*"123"]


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
    assert client.get("/question", headers={"Host": "other.invalid"}).status_code == 400
    assert saved(model) == []

    assert Image.open(io.BytesIO(client.get("/image", query_string={"name": images[0]}).data)).size == (40, 30)
    for name in ("unlisted.png", "images/unlisted.png", "labels.csv", "../model/model.json", data / "labels.csv"):
        assert client.get("/image", query_string={"name": name}).status_code == 404
    with _listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_without_the_token_nothing_can_be_read_or_answered(survey):
    data, model, images = survey
    with review_app(data, model) as app:
        (guarded, path), (_, another) = behind_token(app), behind_token(app)
        client, image = Client(guarded), {"name": images[0], "image": images[0]}
        for start in ("/", another, f"{path[:-2]}/"):
            for route in ("", "question", "image", "answers", "version", "audit/question"):
                refusal = client.get(start + route, query_string=image)
                assert (refusal.status_code, path[1:-1] in refusal.text) == (403, False)
            client.post(f"{start}answer", query_string=image, data={"label": "Larus"}, headers=OWN)
        assert saved(model) == []
        for route in ("question", "grids", "grid", "answers", "nowhere"):
            links = re.findall(r'(?:href|src|action|source|show)="(/[^"]*)', client.get(path + route).text)
            assert links
            assert all(link.startswith(path) for link in links)


def test_the_token_is_on_no_command_line(tmp_path, monkeypatch):
    opened, seen = Queue(), []

    def while_the_browser_starts(_):
        page = Path(url2pathname(opened.get(timeout=60).removeprefix("file://")))
        seen.extend([str(page), page.read_text(), page.parent.stat().st_mode & 0o777])

    monkeypatch.setattr(server.webbrowser, "open", opened.put)
    monkeypatch.setattr(server, "time", SimpleNamespace(sleep=while_the_browser_starts))
    server._open_in_browser("http://127.0.0.1:8765/c0ffee/", tmp_path)
    argument, content, permissions = seen
    assert ("c0ffee" in argument, "url=http://127.0.0.1:8765/c0ffee/" in content, permissions) == (False, True, 0o700)
    assert not list(tmp_path.iterdir())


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
    with pytest.raises(InputError, match=r'answers\.csv, line 5: "Renamed since" is not in.*a column synonyms'):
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
    for words in (printed("fit_outcome", found=result), (model / "report.html").read_text()):
        assert "Answers: 0 before, 2 now" in words
    assert "deleted.png" in caplog.text

    result = fit(data, model, FitOptions(prune=True, method="marginal"))
    assert result.facts["answers"] == 2
    assert "Method: refine before, marginal now" in result.changes
    assert not (model / "next.csv").exists()
    assert (model / "answers.csv").read_bytes() == answers
    assert {path: path.read_bytes() for path in data.rglob("*.*")} == own_files

    (fresh := model.with_name("fresh")).mkdir()
    shutil.copy(model / "answers.csv", fresh)
    assert fit(data, fresh, FitOptions()).facts["answers"] == 2


def test_probabilities_saved_with_decimal_commas_ask_the_same_questions(survey):
    data, model, _ = survey
    (model / "next.csv").unlink(missing_ok=True)
    before = Agenda(model, Collection(data, model, data), data)
    pd.read_csv(model / "refined.csv").to_csv(model / "refined.csv", index=False, sep=";", decimal=",")
    after = Agenda(model, Collection(data, model, data), data)
    assert before.questions
    assert (list(after.questions), after.grids) == (list(before.questions), before.grids)
