"""Draws agreed and disputed images of one dataset."""

from pathlib import Path

from everylabel.budget.votes import read_votes
from everylabel.common.steps import run_step
from everylabel.features.image_set import ImageSet
from everylabel.studies.budget.figures import budget_examples
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.style import save_figure


def main(votes: Path, images: Path, about: Path, out: Path) -> None:
    figure = budget_examples(read_votes(votes)[0], ImageSet.read(images).paths(), About.read(about))
    save_figure(figure, out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
