"""A headless Chromium or Firefox, and a real `everylabel review` for it to visit."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

_OFFLINE = ("disable-quic", "disable-background-networking", "disable-component-update", "disable-sync")
_CHROMIUM_FLAGS = ("headless", "disable-gpu", "no-first-run", *_OFFLINE)
_PROGRAMS = {  # the names that a browser's program goes by, and its driver
    "chromium": (("chromium", "chromium-browser"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}


def _find(name):
    """The browser and its driver, or None."""
    programs, driver = _PROGRAMS[name]
    found = next(filter(None, map(shutil.which, programs)), None), shutil.which(driver)
    return found if all(found) else None


def _parameter(name):
    is_missing = not (_find(name) or os.environ.get("REQUIRE_BROWSER"))
    return pytest.param(name, marks=pytest.mark.skipif(is_missing, reason=f"needs {name} and {_PROGRAMS[name][1]}"))


BROWSERS = [_parameter(name) for name in _PROGRAMS]


@contextmanager
def headless(name, width=1280, height=800):
    from selenium import webdriver

    if name == "firefox":
        options, start, service = webdriver.FirefoxOptions(), webdriver.Firefox, webdriver.FirefoxService
        options.add_argument("-headless")
    else:
        options, start, service = webdriver.ChromeOptions(), webdriver.Chrome, webdriver.ChromeService
        for flag in [*_CHROMIUM_FLAGS, *["no-sandbox"] * (os.geteuid() == 0)]:  # it does not start as root otherwise
            options.add_argument(f"--{flag}")
    options.binary_location, driver = _find(name)
    options.enable_bidi = True
    with start(options, service(driver)) as browser:
        resize(browser, width, height)
        yield browser


def resize(browser, width, height=800):
    """The page, which can be narrower than any window."""
    size = {"width": width, "height": height}
    browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=size)


@contextmanager
def review_server(data, model, *options, cwd=None):
    """Gives the page's address. The server is killed at the end, with no chance to tidy up."""
    arguments = ["review", data, "--out", model, "--port", "0", "--no-browser", *options]
    with subprocess.Popen([sys.executable, "-m", "everylabel", *arguments], stdout=subprocess.PIPE, cwd=cwd) as server:
        try:
            yield server.stdout.readline().decode().split()[-1]
        finally:
            server.kill()
