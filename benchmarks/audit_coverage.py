"""How often the audit's intervals hold the truth, over many audits of one fixed fit to simulated labels.

python benchmarks/audit_coverage.py DRAWS CASE [CASE ...]      (cases: plankton camera camera-frames)

The dataset's own labels stand in for the auditor. Widths are relative to Wilson's interval from the audit alone, and
for bursts to the same interval as ours with the predictions left out.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from surveys import training_images

from everylabel.counts.census import Audited, Census, Confirmed
from everylabel.counts.draw import Sampler
from everylabel.inference import infer
from everylabel.metrics.intervals import wilson_interval
from everylabel.noise import apply_noise

CASES = {  # the survey, the Poisson level of its labels, whether bursts are drawn whole, and the audits' sizes
    "plankton": ("plankton", 1, False, (300, 100)),
    "camera": ("camera", 2, True, (60,)),
    "camera-frames": ("camera", 2, False, (300,)),
}
COMMONEST = 25
VAGUE_SHARE = 0.5  # of the images that the model has wrong, in the audits of a hesitant auditor


def fitted(name: str, level: float, by_burst: bool) -> tuple[Census, np.ndarray]:
    data = training_images(name)
    labels = apply_noise(data.tree, data.truth, "poisson", level, seed=0)
    bursts = data.bursts if "sequence" in data.sheet else None
    posterior = infer(data.tree, labels, data.features, bursts=bursts, complete_list=False)
    units = data.bursts if by_burst else np.arange(len(labels))
    groups, confirmed = np.full(len(labels), "", object), Confirmed(*np.zeros((2, len(labels)), np.int64))
    return Census(data.tree, posterior, units, groups, confirmed), data.truth


def measure(census: Census, truth: np.ndarray, size: int, draws: int, is_hesitant: bool) -> pd.DataFrame:
    tree, posterior, rng = census.tree, census.posterior, np.random.default_rng(0)
    shown = pd.DataFrame(tree.ancestors[truth].toarray())
    true = {"count": shown.sum().to_numpy(), "events": shown.groupby(census.unit_of).max().sum().to_numpy()}
    is_wrong = tree.leaf_nodes[posterior.columns[:, 0]] != truth
    parent = tree.parents.argmax(axis=1)
    answers = np.where(is_hesitant & is_wrong & (rng.random(len(truth)) < VAGUE_SHARE), parent[truth], truth)
    nothing = np.zeros_like(truth)
    ignorant = replace(census, posterior=replace(posterior, probabilities=0 * posterior.probabilities, given=nothing))
    unchecked, rows, accuracy_held = census.counts().head(len(tree)), [], []
    for _ in range(draws):
        sampler = Sampler(census.unit_of, rng.random(len(truth)))
        drawn = sampler.drawn(sampler.threshold_for(size))
        audited = Audited(drawn, answers[drawn])
        _, low, high = census.accuracy(audited)
        accuracy_held.append(low <= 1 - is_wrong.mean() <= high)
        counts, alone = census.counts(audited), ignorant.counts(audited)
        if not (census.has_bursts or is_hesitant):
            alone["low"], alone["high"] = np.array(wilson_interval(shown.iloc[drawn].sum(), size)) * len(truth) / 100
        for kind, prefix in [("count", ""), ("events", "events_")][: 1 + census.has_bursts]:
            low, high = counts[f"{prefix}low"], counts[f"{prefix}high"]
            figures = {
                "held": (low <= true[kind]) & (true[kind] <= high),
                "width": high - low,
                "width alone": alone[f"{prefix}high"] - alone[f"{prefix}low"],
                "error": abs(counts[kind] - true[kind]),
                "error alone": abs(alone[kind] - true[kind]),
                "error unchecked": abs(unchecked[kind] - true[kind]),
            }
            rows.append(pd.DataFrame(figures).assign(kind=kind).rename_axis("node"))
    print(f"Accuracy {100 - 100 * is_wrong.mean():.1f}%, in its interval in {np.mean(accuracy_held):.1%} of the draws")
    return summary(pd.concat(rows).groupby(["kind", "node"]).mean(), census, true["count"])


def summary(per_node: pd.DataFrame, census: Census, true_counts: np.ndarray) -> pd.DataFrame:
    tree = census.tree
    leaves = tree.leaf_nodes[np.argsort(-true_counts[tree.leaf_nodes], kind="stable")]
    is_common = (np.arange(len(leaves)) < COMMONEST) & (true_counts[leaves] >= 0.01 * len(census.unit_of))
    parts = {"common": leaves[is_common], "rare": leaves[~is_common], "inner": np.flatnonzero(~tree.is_leaf)[1:]}
    table = {}
    for kind in per_node.index.unique("kind"):
        for part, nodes in parts.items():
            own = per_node.loc[kind].loc[nodes]
            relative = own.width / own["width alone"]
            table[kind, part] = {
                "classes": len(nodes),
                "held": 100 * own.held.mean(),
                "held at worst": 100 * own.held.min(),
                "width": relative.mean(),
                "width at worst": relative.max(),
                **own.filter(like="error").mean(),
            }
    return pd.DataFrame(table).T.round(2)


if __name__ == "__main__":
    for case in sys.argv[2:]:
        name, level, by_burst, sizes = CASES[case]
        census, truth = fitted(name, level, by_burst)
        for size, is_hesitant in [*((size, False) for size in sizes), (sizes[0], True)]:
            print(f"\n{case}: {size} of {census.unit_of.max() + 1} drawn{', hesitant auditor' * is_hesitant}")
            print(measure(census, truth, size, int(sys.argv[1]), is_hesitant).to_string(), flush=True)
