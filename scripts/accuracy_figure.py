"""Draws accuracy against the share of precise labels."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.imprecise.accuracy_figure import accuracy_figure
from everylabel.studies.imprecise.runs import read_runs_csv
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.style import save_figure


def main(runs: Path, about: list[Path], out: Path) -> None:
    save_figure(accuracy_figure(read_runs_csv(runs), [About.read(path) for path in about]), out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
