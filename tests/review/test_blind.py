"""The audit's pages, and what the other pages may know of its images."""

import html
import re
from urllib.parse import unquote_plus

import numpy as np
import pandas as pd
import pytest
from support.answers import record_answer
from support.review_client import act, confirm, fields, saved, shown, submit, text

GRID = "/grid?kind=class&name=Larus canus"


def draw(model, images, bursts=()):
    """Stands in for a fit with --audit."""
    refined = pd.read_csv(model / "refined.csv")
    sequences = np.select([refined.image.isin(burst) for burst in bursts], [*"ab"][: len(bursts)], "") if bursts else ""
    refined.assign(sequence=sequences).to_csv(model / "refined.csv", index=False)
    pd.DataFrame({"image": images}).to_csv(model / "audit.csv", index=False)


def readable(page):
    """With its address, and with every escape undone."""
    return unquote_plus(html.unescape(f"{page.request.url} {page.text}"))


def linked(client, page, pattern):
    return [client.get(html.unescape(link)) for link in re.findall(pattern, page.text)]


@pytest.fixture
def names(survey):
    """Those of rows 1, 5, 9 and so on show Larus canus."""
    return pd.read_csv(survey[0] / "labels.csv").image.tolist()


def test_no_page_or_address_of_an_audit_holds_a_class_or_a_files_name(survey, visit, names):
    _, model, _ = survey
    ada = visit()
    confirm(ada, ada.get(GRID))
    act(ada, "answer", names[5], "Larus fuscus")
    record_answer(model, names[9], "Anas crecca", "Ben")
    draw(model, [names[5], names[9], names[0]], bursts=[names[5:14:4]])

    pages = [ada.get("/", follow_redirects=True)]
    for action in ("answer", "undo", "skip", "undo", "answer", "answer", "answer"):
        pages.append(submit(ada, pages[-1], action, label="Aves"))
    assert "All 3 frames of its 2 bursts are answered" in pages[-1].text
    pages.append(listing := ada.get("/audit/answers"))
    pages += linked(ada, listing, r'href="([^"]*)">Change')
    pages.append(submit(ada, listing, "remove"))
    pages.append(submit(ada, pages[-1], "undo"))
    assert len(pages) == 14

    # What a page offers to choose from must be the same for every image. Nothing else may name a class.
    choices = re.compile(r'<details id="classes".*?</details>|<select.*?</select>', re.S)
    assert len({"".join(choices.findall(page.text)) for page in pages} - {""}) == 1
    for page in pages:
        assert page.request.path.startswith("/audit/")
        assert not re.search("Larus|Anas|Gull|Teal|png", choices.sub("", readable(page)))
        assert all(image.mimetype == "image/jpeg" for image in linked(ada, page, r'<img src="(/[^"]*)'))
    searches = {re.search(r'data-source="([^"]*)', page.text)[1] for page in pages if 'id="search"' in page.text}
    assert len(searches) == 3
    assert len({ada.get(f"{address}&text=a").text for address in searches}) == 1  # no label sways the order


def test_no_other_page_shows_an_audited_image_or_the_rest_of_its_burst_until_that_is_answered(survey, visit, names):
    _, model, _ = survey
    ada, drawn, beside = visit(), names[5], names[49]  # the model asks about the second
    confirm(ada, ada.get("/grid?kind=class&name=Larus fuscus"))
    stale = act(ada, "answer", drawn, "Larus canus")
    draw(model, [drawn], bursts=[[drawn, beside]])

    def named():
        addresses = ["/question", "/answers", GRID, *(f"/question?image={row} <b>%26%23?é.png" for row in (1, 49))]
        pages = " ".join(html.unescape(unquote_plus(ada.get(address).text)) for address in addresses)
        return {name for name in (drawn, beside) if re.search(rf"\b{re.escape(name)}", pages)}

    assert named() == set()
    assert ada.get("/image", query_string={"name": drawn}).status_code == 404
    assert "no longer be undone" in submit(ada, stale, "undo").text
    submit(ada, ada.get("/audit/question"), "answer", label="Teal")
    assert named() == {beside}
    assert saved(model, ["label", "mode"])[-2:] == [["Larus canus", "single"], ["Anas crecca", "audit"]]


def test_a_page_that_was_open_during_the_draw_gives_no_blind_answer(survey, visit, names):
    _, model, _ = survey
    ada = visit()
    question, grid = ada.get("/question"), ada.get(GRID)
    draw(model, [names[0], names[5]])
    assert "now part of the audit" in text(submit(ada, question, "answer", label="Larus fuscus"), "problem")
    confirm(ada, grid)
    assert {image for image, *_ in saved(model)} == set(fields(grid, "image")) - {names[5]}
    assert shown(ada, "progress") == "0 of 2 answered"


def test_an_image_that_was_skipped_before_the_draw_is_asked_in_the_audit(survey, visit, names):
    ada = visit()
    act(ada, "skip", names[0])
    draw(survey[1], [names[0]])
    assert shown(ada) == "audit image 1 of 1"
    assert "Show the 1 skipped again" in submit(ada, ada.get("/audit/question"), "skip").text


def test_two_reviewers_get_whole_bursts(survey, visit, names):
    bursts = names[5:14:4], names[6:11:4]
    draw(survey[1], [*bursts[0], *bursts[1]], bursts)
    ada, ben = visit("Ada"), visit("Ben")
    assert (shown(ada), shown(ben)) == ("audit image 1 of 5", "audit image 4 of 5")
    assert "drawn 2 bursts at random, and asks about 5 of their frames" in ada.get("/audit/question").text
