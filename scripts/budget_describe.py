"""Words and counts what tables and figures say about a dataset with votes, and sets its test votes apart."""

from pathlib import Path

import numpy as np

from everylabel.annotations.table import Annotations
from everylabel.budget.votes import read_votes, tested_fold, write_votes
from everylabel.common.files import write_versioned
from everylabel.common.steps import run_step
from everylabel.features.image_set import ImageSet
from everylabel.features.images import open_image
from everylabel.studies.budget.datasets import FORMAT_VERSION, measure
from everylabel.studies.budget.settings import BudgetDataset
from everylabel.studies.presentation.about import describe

MEASURED_IMAGES = 50


def main(
    dataset: str,
    settings: BudgetDataset,
    slices: list[int],
    images: Path,
    votes: Path,
    about: Path,
    facts: Path,
    test_votes: Path,
) -> None:
    image_set, (cast, folds) = ImageSet.read(images), read_votes(votes)
    size, source = f"{len(image_set):,} images with {len(cast):,} votes", settings.source or dataset
    features_given = image_set.feature_rows is not None
    entry = settings.entry(dataset)
    describe(dataset, source, entry, settings.training, size, features_given=features_given).write(about)

    sample = image_set.paths()[:: 1 + len(image_set) // MEASURED_IMAGES]
    sizes = {"{}×{}".format(*open_image(path).size) for path in sample if path.is_file()}
    measured = measure(cast, "various" if len(sizes) > 1 else "".join(sizes))
    write_versioned(facts, FORMAT_VERSION, measured._asdict())

    is_tested = np.isin(folds, [tested_fold(number) for number in slices])
    write_votes(test_votes, Annotations.from_counts(cast.counts[is_tested], cast.classes), folds[is_tested])


if __name__ == "__main__":
    run_step(main)
