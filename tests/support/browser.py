"""A headless Chromium, and a real `everylabel review` for it to visit."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

_OFFLINE = ("disable-quic", "disable-background-networking", "disable-component-update", "disable-sync")
_FLAGS = ("headless", "disable-gpu", "no-first-run", *_OFFLINE)


def find_chromium():
    """The browser and its driver, or None."""
    found = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    return found if all(found) else None


@contextmanager
def chromium(width=1280, height=800):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location, driver = find_chromium()
    for flag in [*_FLAGS, *["no-sandbox"] * (os.geteuid() == 0)]:  # it does not start as root otherwise
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        yield browser


@contextmanager
def review_server(data, model, *options, cwd=None):
    """Gives the page's address. The server is killed at the end, with no chance to tidy up."""
    arguments = ["review", data, "--out", model, "--port", "0", "--no-browser", *options]
    with subprocess.Popen([sys.executable, "-m", "everylabel", *arguments], stdout=subprocess.PIPE, cwd=cwd) as server:
        try:
            yield server.stdout.readline().decode().split()[-1]
        finally:
            server.kill()
