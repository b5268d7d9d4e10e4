"""What boxes are worth: `fit` and `predict` on Missouri's camera traps, with the source's boxes and on whole frames.

python benchmarks/boxes.py      (needs missouri.tar.gz in EVERYLABEL_DATA)
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import everylabel
from everylabel.common.archives import as_folder
from everylabel.studies.datasets.locate import data_folder


def measure(survey: Path, model: Path) -> dict[str, float]:
    """Percentages of the test frames."""
    everylabel.fit(survey, model)
    predicted, labels = everylabel.predict(model, survey), pd.read_csv(survey / "labels.csv")
    by_name = predicted.set_index(predicted.image.map(lambda path: Path(path).name))
    test = labels[labels.split == "test"]
    found = by_name.loc[test.image.map(lambda path: Path(path).name)].set_index(test.index)
    is_right, is_animal = found.leaf_1 == test.label, test.label != "empty"
    accuracy = json.loads((model / "model.json").read_text())["accuracy"]
    return {
        "animals right": 100 * is_right[is_animal].mean(),
        "animals whose likeliest class is empty": 100 * (found.leaf_1 == "empty")[is_animal].mean(),
        "animals predicted as empty": 100 * (found.prediction == "empty")[is_animal].mean(),
        "all right, by predict": 100 * is_right.mean(),
        "all right, by fit": accuracy["top1"],
        "calibration error": accuracy["calibration_error"],
    }


if __name__ == "__main__":
    with as_folder(data_folder() / "missouri.tar.gz") as folder, TemporaryDirectory() as scratch:
        survey = shutil.copytree(folder / "missouri", Path(scratch, "survey"))
        with_boxes = measure(survey, Path(scratch, "with"))
        (survey / "boxes.csv").unlink()
        table = pd.DataFrame({"boxes": with_boxes, "whole frames": measure(survey, Path(scratch, "without"))})
    print(table.round(1).to_string())
