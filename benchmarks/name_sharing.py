"""What `fit --names` loses by giving images the scores of their look-alikes. Training images only, and no labels.

EVERYLABEL_DATA=... python benchmarks/name_sharing.py
"""

import numpy as np
import pandas as pd
from inference_cases import with_suggestions
from surveys import Survey, with_names

from everylabel.features.names import shared_scores

SEEDS, RARE_IMAGES = 5, 2


def with_rare_birds() -> tuple[Survey, np.ndarray]:
    """A third of the species keep two images each."""
    data, probabilities = with_names("birds")
    species = np.random.default_rng(0).permutation(np.unique(data.truth))
    place_in_class = pd.Series(data.truth).groupby(data.truth).cumcount()
    rows = np.flatnonzero(~np.isin(data.truth, species[: len(species) // 3]) | (place_in_class < RARE_IMAGES))
    return data.select(rows), probabilities[rows]


def percent_right(data: Survey, probabilities: np.ndarray, seed: int) -> dict[str, float]:
    found = with_suggestions(data, probabilities, np.zeros_like(data.truth)).posterior(seed)
    is_right = pd.Series(100.0 * (data.tree.leaf_nodes[found.columns[:, 0]] == data.truth))
    by_class = is_right.groupby(data.truth).agg(["mean", "size"]).sort_values("size", kind="stable")["mean"]
    return {"right": is_right.mean(), "rarest third of the classes": by_class.iloc[: len(by_class) // 3].mean()}


def compare(data: Survey, probabilities: np.ndarray, seed: int) -> pd.Series:
    order = np.random.default_rng(seed).permutation(len(probabilities))
    shared, scored = shared_scores(data.features[order], lambda rows: np.log(probabilities[order[rows]] + 1e-30))
    results = {"all scored": percent_right(data, probabilities, seed)}
    results["shared"] = percent_right(data, shared[np.argsort(order)], seed) | {"% scored": 100 * scored / len(order)}
    return pd.DataFrame(results).unstack().dropna()


if __name__ == "__main__":
    cases = {name: with_names(name) for name in ("birds", "animals", "camera", "regional camera")}
    cases["rare birds"] = with_rare_birds()
    means = {name: sum(compare(*case, seed) for seed in range(SEEDS)) / SEEDS for name, case in cases.items()}
    print(pd.DataFrame(means).T.round(1).to_string())
