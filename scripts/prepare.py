"""Lists a dataset's images, and stores training and test labels apart from them and from each other."""

from pathlib import Path

import numpy as np

from everylabel.common.files import save_array
from everylabel.common.messages import InputError, log
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.studies.datasets.formats import open_source


def main(
    source: Path,
    hierarchy: Path,
    per_class: dict[str, int | None],
    images: list[Path],
    labels: list[Path],
    bursts: Path,
) -> None:
    """`per_class` has an entry for each part that must not be empty."""
    reader, root = open_source(source)
    parts = reader.read_samples(root, Hierarchy.read(hierarchy))
    for part, samples, images_file, labels_file in zip(("train", "test"), parts, images, labels, strict=True):
        samples = samples.first_of_each_class(per_class.get(part))
        if part in per_class and not len(samples.images):
            raise InputError(f"{root} has no {part} images. A study needs training images, and precise test labels.")
        log.info("%d %s images", len(samples.images), part)
        samples.images.write(images_file)
        save_array(labels_file, samples.labels)
        if part == "train":
            save_array(bursts, np.arange(len(samples.labels)) if samples.bursts is None else samples.bursts)


if __name__ == "__main__":
    run_step(main)
