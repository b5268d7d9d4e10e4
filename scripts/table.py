"""Renders a table of imprecise labels: one of Tables II to V, the comparison, or that of the backbones."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.imprecise.dataset_runs import by_dataset
from everylabel.studies.imprecise.runs import collect_runs, predicted_outcomes
from everylabel.studies.imprecise.tables import table_of_runs
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import write_table


def main(metrics: list[Path], about: list[Path], predictions: list[Path], out: Path) -> None:
    """`predictions` are given for a table that has paired intervals."""
    outcomes = predicted_outcomes(out.parents[1], predictions)
    table = table_of_runs(out.stem, by_dataset(collect_runs(metrics), map(About.read, about), outcomes))
    write_table(table, out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
