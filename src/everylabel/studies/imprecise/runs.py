"""runs.csv: a row per run, from which every table of imprecise labels follows."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from everylabel.common.files import read_json
from everylabel.methods import METHODS
from everylabel.noise.setting import MODELS, SIMULATED, NoiseSetting, is_own_noise
from everylabel.studies.presentation.runs import without_diverged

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


def with_fewest_wrong_labels(runs: pd.DataFrame, dataset: str = "") -> pd.DataFrame:
    """The runs, of one dataset or all, at the least inaccuracy. Those that diverged have no scores."""
    runs = runs[runs.dataset == dataset] if dataset else runs
    return without_diverged(runs[runs.inaccuracy == runs.inaccuracy.min()], [*METRICS, *FURTHER_METRICS])


def methods_in(runs: pd.DataFrame) -> list[str]:
    """The methods as a study of the user's own lists them, and otherwise in the registry's order."""
    if "method_order" in runs and runs.method_order.notna().all():
        return list(runs.sort_values(["method_order", "method"]).method.unique())
    present = set(runs.method)
    return [*(method for method in METHODS if method in present), *sorted(present - METHODS.keys())]


def levels_in(runs: pd.DataFrame) -> dict[str, list[float]]:
    """Each noise model's levels, from the noisiest level to the cleanest, as in the paper."""
    own_models = sorted(filter(is_own_noise, set(runs.noise)))
    levels = {
        model: sorted(set(runs.level[runs.noise == model]), reverse=model in ("relabel", "lookalike"))
        for model in sorted([*MODELS, *own_models], key=lambda model: model == "none")
    }
    return {model: own for model, own in levels.items() if own}


def settings_in(runs: pd.DataFrame) -> list[tuple[str, float]]:
    """Each noise model and level, in the order of `levels_in`."""
    return [(model, level) for model, levels in levels_in(runs).items() for level in levels]


def panels_in(runs: pd.DataFrame) -> dict[str, list[tuple[str, float]]]:
    """The models and levels that are shown together, by the model or by "simulated"."""
    panels: dict[str, list[tuple[str, float]]] = {}
    for model, levels in levels_in(runs).items():
        panels.setdefault("simulated" if model in SIMULATED else model, []).extend((model, own) for own in levels)
    return panels


def in_setting(runs: pd.DataFrame, noise: str, level: float) -> pd.DataFrame:
    return runs[(runs.noise == noise) & (runs.level == level)]


def telling_settings(runs: pd.DataFrame) -> list[tuple[str, float]]:
    """Up to three noise settings: that with the fewest precise labels, a middling one, and that with the most."""
    precise_share = runs.groupby(["noise", "level"]).precise_share.mean()
    settings = sorted(settings_in(runs), key=lambda setting: (setting[0] == "none", precise_share[setting]))
    return list(dict.fromkeys([settings[0], settings[len(settings) // 2], settings[-1]]))
