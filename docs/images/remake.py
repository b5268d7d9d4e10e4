"""Remakes report.png, review.png and grid.png. It needs Chromium and its driver.

python docs/images/remake.py

The images are the handwritten digits of Alpaydin and Kaynak (UCI, CC BY 4.0). Their hierarchy is invented, and their
labels come from a simulated crowd.
"""

import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from selenium.webdriver.support.wait import WebDriverWait

import everylabel
from everylabel.noise.simulated import simulate_crowd
from everylabel.studies.datasets.formats import digits, table

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "tests"))
from support.browser import headless, review_server  # noqa: E402

DATA, MODEL = Path("digits-simulated-votes"), Path("model")


def write_digits() -> None:
    digits.write_table(DATA)
    for file in (DATA / "images").iterdir():  # 8 × 8 pixels read better with a margin
        ImageOps.expand(Image.open(file), 3, 255).resize((280, 280), Image.Resampling.LANCZOS).save(file)
    sheet, tree = pd.read_csv(DATA / "labels.csv"), table.read_hierarchy(DATA)
    sheet[["image", "split"]].to_csv(DATA / "images.csv", index=False)
    train, test = sheet[sheet.split == "train"], sheet[sheet.split == "test"]
    image, node, person = simulate_crowd(tree, tree.index(train.label), np.load(DATA / "features.npy")[train.index])
    votes = train.iloc[image].assign(label=np.array(tree.nodes)[node], annotator=[f"simulated {n}" for n in person])
    pd.concat([votes, test]).to_csv(DATA / "labels.csv", index=False)


def open_page(browser, address: str) -> None:
    """Its buttons are grey for a moment."""
    browser.get(address)
    WebDriverWait(browser, 60).until(
        lambda _: browser.execute_script("return !document.querySelector('fieldset:disabled')")
    )


def save(browser, name: str) -> None:
    browser.save_screenshot(name)
    Image.open(name).convert("RGB").save(HERE / name, optimize=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_digits()
        everylabel.fit(DATA, MODEL, next_images=20)
        with headless("chromium", 1180, 760) as browser, review_server(DATA, MODEL, "--name", "demo") as address:
            browser.get((MODEL / "report.html").resolve().as_uri())
            save(browser, "report.png")
            open_page(browser, address)
            save(browser, "review.png")
            open_page(browser, f"{address}grid?kind=flagged")
            save(browser, "grid.png")
