"""One dataset's runs as its tables and figures show them: in which order, under which titles, and with which marks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from everylabel.methods import METHODS
from everylabel.metrics.ranking import Outcomes
from everylabel.noise.setting import MODELS, SIMULATED, is_own_noise
from everylabel.studies.imprecise.runs import FURTHER_METRICS, METRICS
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import MARK, failures, without_diverged
from everylabel.studies.presentation.table import Cell, figure_cell

Level = tuple[str, float]  # a noise model and its level
NO_SAMPLE = "†"  # marks a cell with a run that had nothing to learn from
_MODEL_TITLES = {"simulated": "Simulated annotators", "none": "No imprecision"}


@dataclass(frozen=True)
class Runs:
    rows: pd.DataFrame  # of runs.csv. Those that diverged have no scores.
    about: About
    outcomes: Mapping[str, Outcomes]  # by `run_name`; empty where no interval is wanted

    def where(self, **values: object) -> Self:
        """The runs that have these values in these columns."""
        is_kept = np.all([self.rows[column] == value for column, value in values.items()], axis=0)
        return replace(self, rows=self.rows[is_kept])

    def at(self, level: Level, **values: object) -> Self:
        return self.where(noise=level[0], level=level[1], **values)

    def with_fewest_wrong_labels(self) -> Self:
        return self.where(inaccuracy=self.inaccuracy)

    @property
    def inaccuracy(self) -> float:
        """The least among the runs."""
        return self.rows.inaccuracy.min()

    @property
    def has_coarse_labels(self) -> bool:
        """Whether the dataset's labels are imprecise before any noise is added."""
        return bool((self.rows.precise_share[self.rows.noise == "none"] < 100).any())

    def precise_shares(self) -> pd.Series:
        """The percentage of training labels that name a leaf, by level."""
        return self.rows.groupby(["noise", "level"]).precise_share.mean()

    def telling_levels(self) -> list[Level]:
        """Up to three levels: that with the fewest precise labels, a middling one, and that with the most."""
        shares = self.precise_shares()
        levels = sorted(levels_in(self.rows), key=lambda level: (level[0] == "none", shares[level]))
        return list(dict.fromkeys([levels[0], levels[len(levels) // 2], levels[-1]]))

    def model_title(self, model: str) -> str:
        return _given_titles(self.rows, "noise").get(model) or model_title(model, self.has_coarse_labels)

    def title(self, level: Level) -> str:
        """The heading of a column or a panel that stands under no model's title."""
        model, title = level[0], level_title(level, self.has_coarse_labels)
        if model == "none":
            return title.capitalize()
        if model in SIMULATED:
            return f"Simulated {title}"
        return f"{self.model_title(model)}, {title.removeprefix('level ')}"

    def mean(self, metric: str, decimals: int, compared: Sequence[str] = METRICS) -> Cell:
        """The mean ± standard deviation. Seeds that agree in all the `compared` metrics are one run, and have none."""
        values = self.rows[metric] if len(self.rows.drop_duplicates(list(compared))) > 1 else self.rows[metric][:1]
        return figure_cell(values.mean(), values.std(), decimals)

    def marked(self, cell: Cell) -> Cell:
        """The cell, with a mark if one of the runs had no sample, and another if one with samples failed."""
        had_samples = self.rows.samples > 0
        applies = {NO_SAMPLE: not had_samples.all(), MARK: (failures(self.rows)[had_samples] != "").any()}
        return replace(cell, text=" ".join([cell.text, *(mark for mark in applies if applies[mark])]))


def by_dataset(
    rows: pd.DataFrame, abouts: Iterable[About], outcomes: Mapping[str, Outcomes] | None = None
) -> list[Runs]:
    """The runs on each of these datasets, from the rows of runs.csv."""
    rows = without_diverged(rows, [*METRICS, *FURTHER_METRICS])
    return [Runs(rows, about, outcomes or {}).where(dataset=about.dataset) for about in abouts]


def methods_in(rows: pd.DataFrame) -> dict[str, str]:
    """The methods with their titles, as a study of the user's own lists them, and otherwise in the registry's order."""
    names = [name for name in METHODS if name in set(rows.method)] + sorted(set(rows.method) - METHODS.keys())
    if "method_order" in rows and rows.method_order.notna().all():
        names = rows.sort_values(["method_order", "method"]).method.unique()
    titles = {name: entry.title for name, entry in METHODS.items()} | _given_titles(rows, "method")
    return {name: titles.get(name, name) for name in names}


def levels_in(rows: pd.DataFrame) -> list[Level]:
    """Each noise model's levels, from the noisiest to the cleanest, as in the paper. That without noise comes last."""
    own_models = sorted(filter(is_own_noise, set(rows.noise)))
    return [
        (model, level)
        for model in sorted([*MODELS, *own_models], key=lambda model: model == "none")
        for level in sorted(set(rows.level[rows.noise == model]), reverse=model in ("relabel", "lookalike"))
    ]


def panels_in(rows: pd.DataFrame) -> dict[str, list[Level]]:
    """The levels that are shown together, by their model or by "simulated"."""
    panels: dict[str, list[Level]] = {}
    for model, level in levels_in(rows):
        panels.setdefault("simulated" if model in SIMULATED else model, []).append((model, level))
    return panels


def model_title(model: str, has_coarse_labels: bool = False) -> str:
    """The usual title of a key of `panels_in`. A user's own model is called after its function."""
    if model == "none" and has_coarse_labels:
        return "No added noise"
    return _MODEL_TITLES.get(model) or model.rpartition(":")[2].replace("_", " ").strip().capitalize()


def level_title(level: Level, has_coarse_labels: bool = False) -> str:
    """The heading of a column under its model's title."""
    model, value = level
    titles = {"geometric": f"q = {value:g}", "poisson": f"λ = {value:g}", "relabel": f"{100 * value:g}%"}
    titles |= {"easy": f"easy images, λ = {value:g}", "familiar": f"familiar classes, λ = {value:g}"}
    titles |= {"lookalike": f"look-alikes, {100 * value:g}%", "crowd": f"crowd, {value:g} votes"}
    titles |= {"empirical": "depths of text", "none": "labels as given" if has_coarse_labels else "all precise"}
    return titles.get(model, f"level {value:g}")


def _given_titles(rows: pd.DataFrame, column: str) -> dict[str, str]:
    if f"{column}_title" not in rows:
        return {}
    return dict(rows[[column, f"{column}_title"]].dropna().itertuples(index=False))
