"""A row per image, with the log probability of each leaf by its name alone."""

from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.common.files import read_json, save_array
from everylabel.common.messages import InputError
from everylabel.common.steps import run_step
from everylabel.features.image_set import ImageSet
from everylabel.features.images import describe_faults, inspect_images
from everylabel.features.names import NameScorer
from everylabel.hierarchy import Hierarchy
from everylabel.studies.datasets.locate import NAME_SCORES_FILE


def main(images: Path, hierarchy: Path, model: Path | None, cache: Path, threads: int, out: Path) -> None:
    """Without a model, the scores are those that lie beside the dataset's shipped embeddings."""
    image_set, tree = ImageSet.read(images), Hierarchy.read(hierarchy)
    if model is None:
        with np.load(image_set.root / NAME_SCORES_FILE) as stored:
            rows = pd.Index(stored["rows"]).get_indexer(image_set.feature_rows)
            columns = pd.Index(stored["leaves"]).get_indexer(tree.leaves)
            save_array(out, stored["scores"][np.ix_(rows, columns)].astype(np.float32))
        return
    digests, faults = inspect_images(image_set.paths(), "hash")
    if broken := describe_faults(faults, image_set.names, image_set.places):
        raise InputError(f"{broken} Class names are compared with photographs, and features cannot stand in for those.")
    folder = read_json(model)["folder"]
    scorer = NameScorer(image_set.paths(), digests, tree, folder, cache, threads=threads)
    save_array(out, scorer.scores(range(len(image_set))))


if __name__ == "__main__":
    run_step(main)
