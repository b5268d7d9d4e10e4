"""Draws what fine-tuning logged of each epoch, and lists it beside the figure."""

from pathlib import Path
from typing import Any

import pandas as pd

from everylabel.common.messages import InputError, log
from everylabel.common.spreadsheet import write_csv
from everylabel.common.steps import run_step
from everylabel.studies.imprecise.figures import MEASURES, training_figure
from everylabel.studies.imprecise.runs import KEY, scored_runs
from everylabel.studies.presentation.style import save_figure
from everylabel.training.networks import network_facts


def main(metrics: list[Path], pretrained: Path | None, titles: dict[str, str], out: Path) -> None:
    """Of the runs in `metrics`, or else of the pre-training."""
    runs = [_pretraining_run(pretrained)] if pretrained else scored_runs(metrics)
    rows = [{key: run[key] for key in KEY} | epoch for run in runs for epoch in run.get("epochs", ())]
    epochs = pd.DataFrame(rows, columns=[*KEY, "epoch", *MEASURES])
    write_csv(out.with_suffix(".csv"), epochs)
    save_figure(training_figure(pd.DataFrame(runs), epochs, titles), out.parent, out.stem)


def _pretraining_run(network: Path) -> dict[str, Any]:
    run = dict(zip(KEY, [network.stem, "Softmax", "none", 0, 0, 0], strict=True))
    try:
        return run | network_facts(network)
    except InputError:
        log.warning("%s holds only weights, as those of release 0.1.0 do.", network)
        return run


if __name__ == "__main__":
    run_step(main)
