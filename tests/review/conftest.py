import shutil
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from everylabel.model.fit import FitOptions, fit
from everylabel.review.server import review_app

MARKUP = '<img src=x onerror="document.title=1">'
SPECIES = {"Larus fuscus": "Larus", "Larus canus": "Larus", "Anas crecca": "Anas", f"={MARKUP}": "Anas"}


@pytest.fixture(scope="session")
def fitted_survey(tmp_path_factory):
    """Generated: 15 images of each species. Images 0 and 1 are labelled wrongly, and the last 12 by their genus."""
    folder, rng, leaf = tmp_path_factory.mktemp("fitted"), np.random.default_rng(0), np.arange(60) % 4
    data = folder / "survey"
    (data / "images").mkdir(parents=True)
    names = [f"{row} <b>&#?é.png" for row in range(60)]
    for row, name in enumerate(names):
        Image.new("RGB", (40, 30), (60 * leaf[row], 90, row)).save(data / "images" / name)
    Image.new("RGB", (4, 4)).save(data / "images/unlisted.png")
    labels = np.array([*SPECIES], object)[leaf]
    labels[:2], labels[48:] = "Anas crecca", np.array([*SPECIES.values()])[leaf[48:]]
    pd.DataFrame({"image": names, "label": labels, "annotator": MARKUP}).to_csv(data / "labels.csv", index=False)
    checklist = {"genus": SPECIES.values(), "species": SPECIES.keys(), "common name": ["", "Mew Gull", "Teal", ""]}
    pd.DataFrame({"class": "Aves", **checklist}).to_csv(data / "hierarchy.csv", index=False)
    np.save(data / "features.npy", 9 * np.eye(4, 8)[leaf] + rng.normal(size=(60, 8)))
    fit(data, folder / "model", FitOptions())
    return folder


@pytest.fixture
def survey(fitted_survey, tmp_path):
    """A copy of the data and its model, which asks about images 0, 1, 48 and 49."""
    shutil.copytree(fitted_survey, tmp_path, dirs_exist_ok=True)
    names = pd.read_csv(tmp_path / "survey/labels.csv").image[[0, 1, 48, 49]]
    candidates = f"Larus fuscus | Larus canus | ={MARKUP}"
    questions = pd.DataFrame({"image": names, "label": "", "candidates": candidates, "reason": MARKUP})
    questions.to_csv(tmp_path / "model/next.csv", index=False)
    return tmp_path / "survey", tmp_path / "model", names.tolist()


@pytest.fixture
def visit(survey):
    """Gives a client of a new server, run by the named reviewer."""
    with ExitStack() as stack:
        yield lambda name="Ada": stack.enter_context(review_app(*survey[:2], name)).test_client()
