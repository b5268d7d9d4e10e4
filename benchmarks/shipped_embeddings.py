"""Writes workflow/resources/embeddings/ from the images in EVERYLABEL_DATA. Takes about 30 CPU minutes, uncached."""

import sys

import numpy as np
import surveys

from everylabel.common.archives import as_folder
from everylabel.common.files import copy_file, save_array
from everylabel.common.resources import bundled
from everylabel.studies.datasets.locate import NAME_SCORES_FILE, data_folder


def ship(name: str, *, with_name_scores: bool) -> None:
    archive, survey = surveys.SURVEYS[name][0], surveys.survey(name)
    target = bundled("embeddings") / archive
    with as_folder(data_folder() / f"{archive}.tar.gz") as folder:
        for sheet in ("labels.csv", "hierarchy.csv"):
            copy_file(folder / archive / sheet, target / sheet)
    save_array(target / "features.npy", survey.features.astype(np.float16))
    if with_name_scores:
        scores = np.log(surveys.with_names(name)[1]).astype(np.float16)
        rows = np.flatnonzero(survey.sheet.split == "train")
        np.savez_compressed(target / NAME_SCORES_FILE, scores=scores, rows=rows, leaves=survey.tree.leaves)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["birds", "plankton"]:
        ship(name, with_name_scores=name == "birds")
