import time

import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.expected_conditions import staleness_of
from selenium.webdriver.support.wait import WebDriverWait
from support.browser import BROWSERS, headless, resize, review_server

from everylabel.model.answers import read_answers

pytestmark = pytest.mark.slow


def find(browser, selector):
    return browser.find_element("css selector", selector)


def text(browser, selector):
    return find(browser, selector).text


def wait_until(browser, condition):
    WebDriverWait(browser, 60, poll_frequency=0.1, ignored_exceptions=[Exception]).until(condition)


def wait_until_ready(browser):
    script = "return document.readyState == 'complete' && !document.querySelector('fieldset:disabled')"
    wait_until(browser, lambda _: browser.execute_script(script))


def go_on(browser, actions):
    """Does something that leads to the next page, and waits until that takes answers."""
    page = find(browser, "html")
    actions.perform()
    wait_until(browser, staleness_of(page))
    wait_until_ready(browser)


def press(browser, *keys):
    go_on(browser, ActionChains(browser).send_keys(*keys))


def visit(browser, address):
    browser.get(address)
    wait_until_ready(browser)


def said(model):
    answers = read_answers(model)
    return [name[:12] for name in answers.unlisted_name.where(answers.unlisted_name != "", answers.label)]


def undo(browser):
    go_on(browser, ActionChains(browser).key_down(Keys.CONTROL).send_keys("z").key_up(Keys.CONTROL))


def open_tab(browser, address):
    browser.switch_to.new_window("tab")
    resize(browser, 1280)
    visit(browser, address)
    return browser.current_window_handle


@pytest.fixture(scope="module", params=BROWSERS)
def running_browser(request):
    with headless(request.param) as browser:
        yield browser


@pytest.fixture
def browser(running_browser):
    """With one tab, in which no script may fail."""
    browser, errors, first = running_browser, [], running_browser.current_window_handle
    handler = browser.script.add_javascript_error_handler(lambda error: errors.append(error.text))
    resize(browser, 1280)
    yield browser
    browser.script.remove_javascript_error_handler(handler)
    for tab in set(browser.window_handles) - {first}:
        browser.switch_to.window(tab)
        browser.close()
    browser.switch_to.window(first)
    assert errors == []


def test_a_reviewer_answers_by_keyboard_and_a_killed_server_loses_nothing(survey, browser):
    data, model, images = survey
    with review_server(data, model, "--name", "Zoë") as address:
        visit(browser, address)
        assert (text(browser, "#image"), text(browser, "#progress")) == (images[0], "0 of 4 answered")
        assert text(browser, "#reason").startswith("<img src=x")
        assert set(browser.execute_script("return [...document.images].map(image => image.naturalWidth)")) == {40}

        press(browser, "2")
        undo(browser)
        assert text(browser, "#last") == f"Undone. Removed your answer “Larus canus” for {images[0]}."
        ActionChains(browser).send_keys("teal", Keys.ESCAPE).perform()  # which must leave nothing in the box
        press(browser, "Larus fuscus", Keys.ENTER)  # no letter of it is a command
        press(browser, Keys.SPACE)

        ActionChains(browser).send_keys("rus", Keys.ENTER).perform()  # only inside a word
        wait_until(browser, lambda _: find(browser, "#found[data-hint] li"))
        ActionChains(browser).context_click(find(browser, "#found li")).perform()
        press(browser, Keys.ARROW_DOWN, Keys.ARROW_DOWN, Keys.ENTER)

        ActionChains(browser).send_keys("House Sparrow", Keys.ENTER).perform()
        wait_until(browser, lambda _: find(browser, "#unlisted[open] .main:enabled"))
        press(browser, Keys.ENTER)
        assert "everylabel fit" in text(browser, "#done")

    with review_server(data, model, "--name", "Zoë") as address:
        visit(browser, address)
        assert text(browser, "#progress") == "3 of 4 answered, 1 skipped"
        go_on(browser, ActionChains(browser).click(find(browser, "#done button")))
        press(browser, "/", "<img", Keys.ENTER)
    browser.get((model / "report.html").as_uri())
    assert "<img src=x" in text(browser, "body")
    assert browser.execute_script("return [...document.images].every(image => image.naturalWidth == 40)")

    assert said(model) == ["Larus fuscus", "Larus canus", "House Sparro", "=<img src=x "]
    assert read_answers(model).image.tolist() == [images[0], *images[2:], images[1]]


def test_no_image_is_answered_unseen(survey, browser):
    data, model, images = survey
    with review_server(data, model) as address:
        # The second press comes 350 ms after the next page has its image, however slow this machine is.
        again = "() => document.body.dispatchEvent(new KeyboardEvent('keydown', {key: '1', bubbles: true}))"
        when_loaded = f"(event) => event.target.matches('#viewer img') && setTimeout({again}, 350)"
        source = f"() => document.addEventListener('load', {when_loaded}, true)"
        visit(browser, address)
        script = browser.script.pin(source)
        press(browser, "1")
        browser.script.unpin(script)
        (data / "images" / images[2]).unlink()
        page = find(browser, "html")
        ActionChains(browser).double_click(find(browser, ".accept")).perform()
        wait_until(browser, staleness_of(page))
        wait_until(browser, lambda _: "cannot be shown" in text(browser, "#missing") and find(browser, "#skip:enabled"))
        time.sleep(0.2)
        assert not find(browser, ".accept").is_enabled()
        assert read_answers(model).image.tolist() == images[:2]

        visit(browser, f"{address}grid?kind=class&name=Larus fuscus")
        exception = find(browser, ".tile:last-child [type=checkbox]").get_attribute("value")
        press(browser, Keys.ARROW_RIGHT, Keys.ARROW_RIGHT, "+", Keys.ESCAPE, *[Keys.ARROW_RIGHT] * 15, " ", Keys.ENTER)
    in_grid = read_answers(model).query("mode == 'grid'").image
    assert set(in_grid) == {f"{row} <b>&#?é.png" for row in range(0, 60, 4)} - {images[0], images[2], exception}


def test_the_image_zooms_and_stays_in_view_on_a_phone(survey, browser):
    def place(selector):
        return browser.execute_script("return arguments[0].getBoundingClientRect()", find(browser, selector))

    resize(browser, 360, 640)
    with review_server(*survey[:2]) as address:
        visit(browser, address)
        press(browser, Keys.SPACE)  # so that the header has a step to report
        assert place("#viewer")["bottom"] < place(".accept")["top"] < place(".accept")["bottom"] < 640
        ActionChains(browser).send_keys("++").perform()
        assert place("#viewer img")["height"] > 3 * place("#viewer")["height"]
        browser.execute_script("scrollTo(0, 5000)")
        assert browser.execute_script("return scrollY") > 300
        assert place("#viewer")["top"] == 0
        for path in ("", "grids", "answers", "grid?kind=class&name=Larus canus"):
            visit(browser, address + path)
            assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
            heights = "return [...document.querySelectorAll('button, nav a')].map(own => own.offsetHeight)"
            assert min(filter(None, browser.execute_script(heights))) >= 44
        ActionChains(browser).send_keys(Keys.ENTER).perform()  # most of the grid has not been in view
        wait_until(browser, lambda _: browser.execute_script("return scrollY") > 0)
    assert read_answers(survey[1]).empty


def test_one_grid_page_in_two_tabs_keeps_the_exceptions_of_both(survey, browser):
    data, model, _ = survey

    def marked():
        return [box.get_attribute("value") for box in browser.find_elements("css selector", ".tile :checked")]

    with review_server(data, model) as address:
        grid = f"{address}grid?kind=class&name=Larus canus"
        first, _ = open_tab(browser, grid), open_tab(browser, grid)
        ActionChains(browser).double_click(find(browser, ".tile:nth-child(1) img")).perform()
        [one] = marked()
        press(browser, Keys.ENTER)
        assert "“Larus canus”" in text(browser, "#moved")
        undo(browser)
        assert (marked(), text(browser, "#confirm span")) == ([one], "Confirm the other 14")
        press(browser, Keys.ENTER)

        browser.switch_to.window(first)
        find(browser, ".tile:nth-child(2) img").click()
        [other] = marked()
        press(browser, Keys.ENTER)
        visit(browser, address)
        assert (text(browser, "#image"), text(browser, "#reason")[:4]) == (one, "What")
    assert set(read_answers(model).image) == {f"{row} <b>&#?é.png" for row in range(1, 60, 4)} - {one, other}


def test_after_going_back_the_header_and_undo_are_about_the_latest_step(survey, browser):
    data, model, images = survey
    with review_server(data, model) as address:
        visit(browser, address)
        press(browser, "1")
        go_on(browser, ActionChains(browser).click(find(browser, "nav a:last-child")))
        assert text(browser, "#last") == f"Saved “Larus fuscus” for {images[0]}."
        go_on(browser, ActionChains(browser).click(find(browser, "nav a:first-child")))
        press(browser, "2")
        while "/answers" not in browser.current_url:
            browser.back()
        wait_until(browser, lambda _: text(browser, "#last") == f"Saved “Larus canus” for {images[1]}.")
        wait_until_ready(browser)
        undo(browser)
    assert said(model) == ["Larus fuscus"]


def test_two_reviewers_finish_an_audit_after_grid_work_and_see_each_image_once(survey, browser):
    data, model, _ = survey
    with review_server(data, model, "--name", "Ada") as ada, review_server(data, model, "--name", "Ben") as ben:
        visit(browser, f"{ada}grid?kind=class&name=Larus canus")
        press(browser, Keys.ENTER)
        in_grid = read_answers(model)
        pd.DataFrame({"image": in_grid.image[:3]}).to_csv(model / "audit.csv", index=False)

        tabs, headers = {"Ada": open_tab(browser, ada), "Ben": open_tab(browser, ben)}, []
        for name, number in (("Ada", 1), ("Ben", 2), ("Ada", 3)):
            browser.switch_to.window(tabs[name])
            assert text(browser, "#image") == f"audit image {number} of 3"
            press(browser, "teal", Keys.ENTER)  # against the grid
            if number == 1:
                undo(browser)
                headers.append(text(browser, "header") + browser.current_url)
                press(browser, "teal", Keys.ENTER)
            headers.append(text(browser, "header") + browser.current_url)
        assert not [header for header in headers if "Larus" in header or "png" in header]
        for address in (ada, ben):
            visit(browser, f"{address}audit/question")
            assert text(browser, "h1") == "The audit is finished"
            visit(browser, address)
            assert "disagree" not in text(browser, "body")
    answers = read_answers(model)
    assert answers[answers["mode"] == "grid"].equals(in_grid)
    assert answers[answers["mode"] == "audit"].annotator.tolist() == ["Ada", "Ben", "Ada"]
