import os

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.expected_conditions import staleness_of
from selenium.webdriver.support.wait import WebDriverWait
from support.browser import chromium, find_chromium, review_server

from everylabel.model.answers import read_answers

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (find_chromium() or os.environ.get("REQUIRE_BROWSER")), reason="needs chromium and chromedriver"
    ),
]


def text(browser, selector):
    return browser.find_element("css selector", selector).text


def press(browser, *keys):
    """And waits for the next page."""
    page = browser.find_element("tag name", "html")
    ActionChains(browser).send_keys(*keys).perform()
    wait = WebDriverWait(browser, 60, poll_frequency=0.05, ignored_exceptions=[Exception])
    wait.until(staleness_of(page))
    wait.until(lambda _: browser.execute_script("return document.readyState") == "complete")


def test_a_reviewer_answers_by_keyboard_and_a_killed_server_loses_nothing(survey):
    data, model, images = survey
    with chromium() as browser:
        with review_server(data, model, "--name", "Zoë") as address:
            browser.get(address)
            assert (text(browser, "#image"), text(browser, "#progress")) == (images[0], "0 of 4 answered")
            assert text(browser, "#reason").startswith("<img src=x")
            widths = browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
            assert len(widths) > 10
            assert set(widths) == {40}

            press(browser, "2")
            press(browser, "u")
            assert text(browser, "#image") == images[0]
            press(browser, "1")
            press(browser, "s")
            press(browser, "/", "larus", Keys.ENTER)  # its u and s are no commands here
            assert text(browser, "#progress") == "2 of 4 answered, 1 skipped"
            press(browser, "/", "no such bird", Keys.ENTER)
            assert text(browser, "#problem").startswith("Not saved")

            ActionChains(browser).send_keys("/", "<img").perform()
            WebDriverWait(browser, 60, ignored_exceptions=[Exception]).until(
                lambda _: text(browser, "#found b").startswith("=<img")
            )
            press(browser, Keys.ENTER)
            assert "everylabel fit" in text(browser, "#done")

        with review_server(data, model, "--name", "Zoë") as address:
            browser.get(address)
            assert (text(browser, "#image"), text(browser, "#progress")) == (images[1], "3 of 4 answered")
            press(browser, "/", "mew", Keys.ENTER)
        browser.get((model / "report.html").as_uri())
        assert "<img src=x" in text(browser, "body")
        assert browser.execute_script("return [...document.images].every(image => image.naturalWidth == 40)")
        assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []

    answers = read_answers(model)
    assert answers.image.tolist() == [images[0], *images[2:], images[1]]
    assert [label[:12] for label in answers.label] == ["Larus fuscus", "Larus", "=<img src=x ", "Larus canus"]
    assert set(answers.annotator) == {"Zoë"}
