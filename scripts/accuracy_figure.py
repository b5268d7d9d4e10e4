"""Draws accuracy against the share of precise labels, or under simulated annotators, as the name of `out` says."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.imprecise.dataset_runs import by_dataset
from everylabel.studies.imprecise.figures import accuracy_figure, simulated_figure
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import read_runs_csv
from everylabel.studies.presentation.style import save_figure


def main(runs: Path, about: list[Path], out: Path) -> None:
    draw = simulated_figure if out.stem == "simulated" else accuracy_figure
    save_figure(draw(by_dataset(read_runs_csv(runs), map(About.read, about))), out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
