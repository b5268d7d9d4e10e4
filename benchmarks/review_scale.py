"""CPU seconds that the review page takes as a generated collection grows. Every image is a question.

python benchmarks/review_scale.py
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
from PIL import Image

from everylabel.review.command import review_app

MODEL = Path(__file__).resolve().parents[1] / "tests/own_data/stored_models/version1-features"
LEAVES, ANSWERED, TURNS = 5000, 1000, 20


def write_collection(folder: Path, count: int) -> list[str]:
    shutil.copytree(MODEL, folder / "model")
    (images := folder / "data/images").mkdir(parents=True)
    names, species = [f"{row}.jpg" for row in range(count)], np.array([f"species {n}" for n in range(LEAVES)])
    for row, name in enumerate(names):
        if row % 10_000:
            (images / name).hardlink_to(images / names[row - row % 10_000])
        else:
            Image.new("RGB", (8, 8)).save(images / name)
    sheet = pd.DataFrame({"image": names, "label": species[np.arange(count) % LEAVES]})
    sheets = {
        "data/hierarchy": pd.DataFrame({"child": species, "parent": [f"genus {n // 5}" for n in range(LEAVES)]}),
        "data/labels": sheet,
        "model/refined": sheet.assign(
            given=sheet.label, best_leaf=sheet.label, best_leaf_probability=0.9, wrong_probability=0.1
        ),
        "model/next": sheet.assign(candidates=" | ".join(species[:5]), reason="Generated."),
        "model/answers": sheet.head(ANSWERED).assign(annotator="generated"),
    }
    for name, own in sheets.items():
        own.to_csv(folder / f"{name}.csv", index=False)
    return names


def measure(count: int) -> dict[str, float]:
    with TemporaryDirectory() as scratch:
        names, marks = write_collection(Path(scratch), count), [process_time()]
        with review_app(Path(scratch, "data"), Path(scratch, "model"), "generated") as app:
            client = app.test_client()
            marks.append(process_time())
            for name in names[ANSWERED : ANSWERED + TURNS]:
                form, own = {"label": "genus 1"}, {"Origin": "http://localhost"}
                assert client.post(f"/answer?image={name}", data=form, headers=own).status_code == 303
                assert client.get("/question").status_code == 200
            marks.append(process_time())
            for turn in range(TURNS):
                assert client.get(f"/search?text=spec {turn}").json
            marks.append(process_time())
    return dict(zip(["start", "answer and next page", "search"], np.diff(marks) / [1, TURNS, TURNS], strict=True))


if __name__ == "__main__":
    print(pd.DataFrame({f"{count:,} images": measure(count) for count in (2000, 100_000)}).round(3).to_string())
