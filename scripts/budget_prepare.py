"""Lists the images that have votes, and stores their folds apart from the votes."""

from pathlib import Path

from everylabel.budget.votes import write_votes
from everylabel.common.files import save_array
from everylabel.common.messages import log
from everylabel.common.steps import run_step
from everylabel.studies.datasets.formats import open_source


def main(source: Path, images: Path, votes: Path, folds: Path) -> None:
    reader, root = open_source(source)
    data = reader.read_voted_images(root).for_benchmark()
    log.info("%d votes on %d images", len(data.votes), len(data.images))
    data.images.write(images)
    write_votes(votes, data.votes, data.folds)
    save_array(folds, data.folds)


if __name__ == "__main__":
    run_step(main)
