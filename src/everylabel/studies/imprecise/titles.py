"""What a study's tables and figures call its methods, its noise and themselves."""

from collections.abc import Mapping, Sequence

import pandas as pd

from everylabel.methods import METHODS
from everylabel.noise.setting import SIMULATED, is_own_noise
from everylabel.studies.presentation.about import About

NO_ADDED_NOISE = "No added noise"  # in place of "No imprecision", where the dataset's own labels are coarse
MODEL_TITLES = {
    "geometric": "Geometric",
    "poisson": "Poisson",
    "relabel": "Relabel",
    "empirical": "Empirical",
    "simulated": "Simulated annotators",
    "none": "No imprecision",
}


def level_title(model: str, level: float) -> str:
    if is_own_noise(model):
        return f"level {level:g}"
    titles = {"geometric": f"q = {level:g}", "poisson": f"λ = {level:g}", "relabel": f"{100 * level:g}%"}
    titles |= {"easy": f"easy images, λ = {level:g}", "familiar": f"familiar classes, λ = {level:g}"}
    titles |= {"lookalike": f"look-alikes, {100 * level:g}%", "crowd": f"crowd, {level:g} votes"}
    return titles.get(model, "all precise" if model == "none" else "depths of text")


def method_title(method: str) -> str:
    return METHODS[method].title if method in METHODS else method


def model_title(model: str) -> str:
    """A user's own model is called after its function."""
    return MODEL_TITLES.get(model) or model.rpartition(":")[2].replace("_", " ").strip().capitalize()


class Titles:
    """The titles for one dataset's runs: those that their study gave, and else the usual ones."""

    def __init__(self, runs: pd.DataFrame):
        self._methods, self._models = _given(runs, "method"), _given(runs, "noise")
        self.has_coarse_labels = bool((runs.precise_share[runs.noise == "none"] < 100).any())

    def method(self, name: str) -> str:
        return self._methods.get(name) or method_title(name)

    def model(self, noise: str) -> str:
        """The title of a noise model, or of a key of `panels_in`."""
        if noise == "none" and self.has_coarse_labels:
            return NO_ADDED_NOISE
        return self._models.get(noise) or model_title(noise)

    def level(self, noise: str, level: float) -> str:
        """The heading of a column under the model's title."""
        return "labels as given" if noise == "none" and self.has_coarse_labels else level_title(noise, level)

    def setting(self, noise: str, level: float) -> str:
        """The heading of a column or a panel that stands alone."""
        if noise == "none":
            return self.level(noise, level).capitalize()
        if noise in SIMULATED:
            return f"Simulated {level_title(noise, level)}"
        return f"{self.model(noise)}, {f'{level:g}' if is_own_noise(noise) else level_title(noise, level)}"


def _given(runs: pd.DataFrame, column: str) -> dict[str, str]:
    if f"{column}_title" not in runs:
        return {}
    return dict(runs[[column, f"{column}_title"]].dropna().itertuples(index=False))


def stands_alone(about: About) -> bool:
    """Whether the dataset's tables are the study's own, which do not refer to the paper of Brust et al.

    Then `about.tables` maps each table to its title, which is empty where the study gives none.
    """
    return isinstance(about.tables, Mapping)


def own_table_title(table: str, datasets: Sequence[About]) -> str:
    """The title that the study gives the table; empty if it gives none."""
    titles = [about.tables.get(table, "") for about in datasets if isinstance(about.tables, Mapping)]
    return next(filter(None, titles), "").rstrip(". ")  # the caption that follows it brings the full stop
