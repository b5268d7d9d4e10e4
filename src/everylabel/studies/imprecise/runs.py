"""runs.csv: a row per run, from which every table of imprecise labels follows."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from everylabel.common.files import read_json
from everylabel.methods import METHODS
from everylabel.noise.setting import MODELS, SIMULATED, NoiseSetting, is_own_noise

KEY = ["dataset", "method", "noise", "level", "inaccuracy", "seed"]
METRICS = ["top1", "top5", "lca_depth"]
COLUMNS = [*KEY, *METRICS, "precise_share", "samples"]
# Records of earlier releases lack these.
FURTHER_METRICS = [
    *("mistake_height", "distance_at_1", "distance_at_5", "distance_at_20"),
    *("hierarchical_precision", "hierarchical_recall", "hierarchical_f1", "macro_top1", "calibration_error"),
]
_ONLY_WHERE_NEEDED = ["method_title", "method_order", "noise_title", "chosen", "failure"]


def run_name(run: Mapping[str, Any]) -> str:
    setting = NoiseSetting(run["noise"], run["level"], run["inaccuracy"])
    return f"{run['dataset']} {run['method']} {setting.name} seed {run['seed']}"


def scored_runs(metrics_files: Iterable[Path]) -> list[dict[str, Any]]:
    return [run for path in metrics_files for run in read_json(path)["runs"]]


def collect_runs(metrics_files: Iterable[Path]) -> pd.DataFrame:
    runs = pd.DataFrame(scored_runs(metrics_files))
    runs = runs[COLUMNS + [name for name in (*FURTHER_METRICS, *_ONLY_WHERE_NEEDED) if name in runs]]
    runs = runs.astype({name: float for name in ("lca_depth", *FURTHER_METRICS) if name in runs})
    return runs.sort_values(KEY, ignore_index=True)


def read_runs_csv(path: Path) -> pd.DataFrame:
    texts = dict.fromkeys(["dataset", "method", "method_title", "noise_title"], str)
    kinds = texts | dict.fromkeys(["level", "inaccuracy", *METRICS, *FURTHER_METRICS], float)
    return pd.read_csv(path, dtype=kinds, keep_default_na=False, na_values=[""])


def methods_in(runs: pd.DataFrame) -> list[str]:
    """As a study of the user's own lists them. Otherwise in the registry's order."""
    if "method_order" in runs and runs.method_order.notna().all():
        return list(runs.sort_values(["method_order", "method"]).method.unique())
    present = set(runs.method)
    return [*(method for method in METHODS if method in present), *sorted(present - METHODS.keys())]


def method_title(method: str) -> str:
    return METHODS[method].title if method in METHODS else method


def levels_in(runs: pd.DataFrame) -> dict[str, list[float]]:
    """Per noise model, from the noisiest level to the cleanest, as in the paper."""
    own_models = sorted(filter(is_own_noise, set(runs.noise)))
    levels = {
        model: sorted(set(runs.level[runs.noise == model]), reverse=model in ("relabel", "lookalike"))
        for model in sorted([*MODELS, *own_models], key=lambda model: model == "none")
    }
    return {model: own for model, own in levels.items() if own}


def panels_in(runs: pd.DataFrame) -> dict[str, list[tuple[str, float]]]:
    """The models and levels that are shown together, by their key in `MODEL_TITLES`."""
    panels: dict[str, list[tuple[str, float]]] = {}
    for model, levels in levels_in(runs).items():
        panels.setdefault("simulated" if model in SIMULATED else model, []).extend((model, own) for own in levels)
    return panels


def telling_settings(runs: pd.DataFrame) -> list[tuple[str, float]]:
    """Up to three noise settings: that with the fewest precise labels, a middling one, and that with the most."""
    precise_share = runs.groupby(["noise", "level"]).precise_share.mean()
    settings = [(model, level) for model, levels in levels_in(runs).items() for level in levels]
    settings.sort(key=lambda setting: (setting[0] == "none", precise_share[setting]))
    return list(dict.fromkeys([settings[0], settings[len(settings) // 2], settings[-1]]))


class _ModelTitles(dict[str, str]):
    def __missing__(self, model: str) -> str:
        """A user's own model is called after its function."""
        return model.rpartition(":")[2].replace("_", " ").strip().capitalize()


MODEL_TITLES = _ModelTitles(
    {
        "geometric": "Geometric",
        "poisson": "Poisson",
        "relabel": "Relabel",
        "empirical": "Empirical",
        "simulated": "Simulated annotators",
        "none": "No imprecision",
    }
)
SIMULATED_NOTE = (
    "Simulated annotators are not people: they see the features that the methods see. Easy images and familiar "
    "classes get as many precise labels as under Poisson noise. Refine gets a crowd's votes, and the other methods its "
    "community taxon."
)


def level_title(model: str, level: float) -> str:
    if is_own_noise(model):
        return f"level {level:g}"
    titles = {"geometric": f"q = {level:g}", "poisson": f"λ = {level:g}", "relabel": f"{100 * level:g}%"}
    titles |= {"easy": f"easy images, λ = {level:g}", "familiar": f"familiar classes, λ = {level:g}"}
    titles |= {"lookalike": f"look-alikes, {100 * level:g}%", "crowd": f"crowd, {level:g} votes"}
    return titles.get(model, "all precise" if model == "none" else "depths of text")
