"""Table I of Brust et al.: how each dataset is fine-tuned. It follows from the study file, and needs no data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from everylabel.studies.datasets.catalog import catalogued
from everylabel.studies.presentation.table import Cell, Panel, Section, Table
from everylabel.training.settings import Training

_WEIGHTS = {"pretrained": "the backbone's own", "scratch": "none", "inat2018": "iNaturalist 2018"}


def settings_table(datasets: Mapping[str, Any]) -> Table:
    """Table I, from the `datasets` of a study's resolved settings."""
    titles, columns = [], {}
    for name, own in datasets.items():
        if (training := Training.model_validate(own["training"])).regime == "finetune":
            known = catalogued(own.get("source", name), needs_votes=False)
            titles.append(own.get("title") or (known.title if known else name))
            columns[name] = _rows(training)
    sheet = pd.DataFrame.from_dict(columns, orient="index")
    rows = [[Cell(setting), *(Cell(_text(value)) for value in values)] for setting, values in sheet.items()]
    section = Section("The settings of this study.", [Panel(["Setting", *titles], rows)])
    return Table("Table I: the settings of fine-tuning", [section], sheet.reset_index(names="dataset"))


def _rows(training: Training) -> dict[str, str | float]:
    """The settings of the paper's table, and then those that it leaves open."""
    settings = training.finetune
    return {
        "Greatest learning rate": settings.max_lr,
        "Least learning rate": settings.min_lr,
        "Cosine period T0 (epochs)": settings.period_epochs or settings.epochs,
        "Warm-up (epochs)": settings.warmup_epochs,
        "Learning rate during warm-up": settings.warmup_lr,
        "Training (epochs)": settings.epochs,
        "Pre-training": _WEIGHTS.get(training.weights, "own weights"),
        "Batch size": settings.batch_size,
        "Image size (px)": training.image_size,
        "Random crop (px)": training.crop,
        "Backbone": training.backbone,
        "Momentum": settings.momentum,
        "Weight decay": settings.weight_decay,
    }


def _text(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:g}"
