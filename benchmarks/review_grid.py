"""The clicks and keys that it takes a simulated reviewer to check every training image in the grids.

python benchmarks/review_grid.py DIR

DIR is a dataset in the table format, with its images and a precise label for each. The simulated reviewer knows those
labels and never errs. It works through the real page: a click for each exception, Enter for each page, and then an
answer to each exception, by a digit where that offers the right class and by typing otherwise. It never zooms, and its
screen shows a whole page. Single questions take at least one key per image, which is the baseline.
"""

import html
import re
import shutil
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import everylabel
from everylabel.model.answers import read_answers
from everylabel.noise import apply_noise
from everylabel.review.server import review_app

OWN = {"Origin": "http://localhost"}
TO_FIRST_PAGE = 2  # clicks: "Grids", then "Go through all of them"
# The labels that the model is fitted on: a noise model, its level, and the share of wrong labels.
SETTINGS = {"as given": ("none", 0, 0), "20% wrong": ("none", 0, 0.2), "coarse (Poisson 2)": ("poisson", 2, 0)}


def found(pattern: str, page: str) -> list[str]:
    return [html.unescape(text) for text in re.findall(pattern, page)]


def keys_to_type(client, name: str) -> int:
    """The shortest start of the name that Enter accepts, and Enter."""
    for length in range(1, len(name) + 1):
        taxa = client.get("/search", query_string={"text": name[:length]}).json
        if taxa and taxa[0]["is_certain"] and taxa[0]["name"] == name:
            return length + 1
    raise ValueError(f"{name} cannot be typed.")


def check_all(client, truth: dict[str, str]) -> Counter:
    cost, page = Counter(), client.get("/grid").text
    while action := found(r'action="(/(?:confirm|answer)\?[^"]*)', page):
        if action[0].startswith("/confirm"):
            form = {name: found(rf'name="{name}" value="([^"]*)', page) for name in ("image", "seen", "label")}
            proposals = zip(form["image"], form["label"], strict=True)
            form["exception"] = [image for image, label in proposals if label != truth[image]]
            cost.update({"pages": 1, "exceptions": len(form["exception"])})
        else:
            form = {"label": truth[found(r'id="image">([^<]*)', page)[0]]}
            has_key = form["label"] in found(r'value="([^"]*)" data-key', page)
            cost["keys for single answers"] += 1 if has_key else keys_to_type(client, form["label"])
        page = client.post(action[0], data=form, headers=OWN, follow_redirects=True).text
    return cost


def measure(source: Path, noise: str, level: int, inaccuracy: float) -> dict[str, float]:
    sheet, tree = pd.read_csv(source / "labels.csv"), everylabel.Hierarchy.read(source / "hierarchy.csv")
    is_training = sheet.split == "train"
    truth = dict(zip(sheet.image[is_training], sheet.label[is_training], strict=True))
    labels = apply_noise(tree, tree.index(truth.values()), noise, level, inaccuracy=inaccuracy, seed=0)
    sheet.loc[is_training, "label"] = np.array(tree.nodes)[labels]
    with TemporaryDirectory() as scratch:
        data, model = shutil.copytree(source, Path(scratch, "data"), symlinks=True), Path(scratch, "model")
        sheet.to_csv(data / "labels.csv", index=False)
        everylabel.fit(data, model)
        with review_app(data, model, "simulated") as app:
            cost = check_all(app.test_client(), truth)
        answers = read_answers(model)
    assert dict(zip(answers.image, answers.label, strict=True)) == truth
    total = TO_FIRST_PAGE + cost.total()
    return {"images": len(truth), **cost, "clicks and keys": total, "% of the baseline": 100 * total / len(truth)}


if __name__ == "__main__":
    rows = {title: measure(Path(sys.argv[1]), *setting) for title, setting in SETTINGS.items()}
    print(pd.DataFrame(rows).round(1).to_string())
