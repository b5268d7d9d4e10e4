"""Draws accuracy under simulated annotators."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.reporting.about import About
from everylabel.reporting.imprecise.runs import read_runs_csv
from everylabel.reporting.imprecise.simulated_figure import simulated_figure
from everylabel.reporting.style import save_figure


def main(runs: Path, about: list[Path], out: Path) -> None:
    save_figure(simulated_figure(read_runs_csv(runs), [About.read(path) for path in about]), out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
