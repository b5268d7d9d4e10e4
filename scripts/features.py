"""A row of features per image: the dataset's own, or a backbone's."""

from pathlib import Path

from everylabel.common.files import save_array
from everylabel.common.steps import run_step
from everylabel.features.image_set import ImageSet
from everylabel.features.photographs import Extractor
from everylabel.training.settings import Training


def main(images: Path, weights: Path, training: Training, cache: Path, threads: int, out: Path) -> None:
    image_set = ImageSet.read(images)
    if image_set.feature_rows is None:
        save_array(out, Extractor(training, weights).features(image_set.paths(), cache, threads))
    else:
        save_array(out, image_set.given_features())


if __name__ == "__main__":
    run_step(main)
