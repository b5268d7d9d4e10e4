"""Scores the inference on real votes, beside the majority, crowd-kit and cleanlab, and draws its reliability.

    EVERYLABEL_DATA=... python benchmarks/votes_accuracy.py [--plot FOLDER]

It needs crowd-votes/, labelme.tar.gz and CIFAR10H.zip in EVERYLABEL_DATA, and the peers.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from cleanlab.multiannotator import get_label_quality_multiannotator
from crowdkit.aggregation import DawidSkene
from inference_accuracy import cleanlab_flags, score_flags
from inference_cases import kept_labels
from surveys import cifar10h, real_votes

from everylabel.annotations.table import Annotations
from everylabel.features.kernel import embed
from everylabel.features.projection import Projection
from everylabel.hierarchy import Hierarchy
from everylabel.inference import Posterior, infer
from everylabel.inference.out_of_sample import predict_out_of_sample
from everylabel.studies.presentation.style import add_footnote, new_figure

DRAWS = 3


def ours(votes: Annotations, features: np.ndarray | None) -> Posterior:
    return infer(Hierarchy.flat(votes.classes), votes, features)


def all_votes(
    name: str, votes: Annotations, features: np.ndarray | None, truth: np.ndarray
) -> tuple[dict, pd.DataFrame]:
    is_top, found = votes.counts == votes.counts.max(axis=1, keepdims=True), ours(votes, features)
    frame = pd.DataFrame({"task": votes.image, "worker": votes.annotator, "label": votes.label})
    by_peer = DawidSkene().fit_predict_proba(frame).sort_index().sort_index(axis=1).to_numpy()
    row = {
        "majority": np.mean(is_top[np.arange(len(truth)), truth] / is_top.sum(axis=1)),
        "Dawid-Skene": np.mean(by_peer.argmax(axis=1) == truth),
        "its confidence": by_peer.max(axis=1).mean(),
        "ours": np.mean(found.columns[:, 0] == truth),
        "our confidence": found.probabilities[:, 0].mean(),
    }
    if features is not None:
        table = frame.pivot(index="task", columns="worker", values="label").to_numpy()
        predicted = predict_out_of_sample(embed(Projection.fit(features)(features)), votes.counts)
        quality = get_label_quality_multiannotator(table, predicted, return_annotator_stats=False, verbose=False)
        row["CROWDLAB"] = np.mean(quality["label_quality"].consensus_label == truth)
    labels = {
        "Votes": name,
        "confidence": 100 * found.probabilities[:, 0],
        "right": 100 * (found.columns[:, 0] == truth),
    }
    return row, pd.DataFrame(labels)


def one_label(votes: Annotations, features: np.ndarray, truth: np.ndarray, pick: str, seed: int) -> list[dict]:
    labels = kept_labels(votes, truth, pick, seed)
    found = ours(Annotations(len(truth), votes.classes, np.arange(len(truth)), labels), features)
    shared = {"given right": 100 * np.mean(labels == truth)}
    peer = cleanlab_flags(Projection.fit(features)(features), labels)
    right = {"now right": 100 * np.mean(found.columns[:, 0] == truth)}
    return [
        {"by": "ours", **shared, **score_flags(found.flagged, labels != truth), **right},
        {"by": "cleanlab", **shared, **score_flags(peer, labels != truth)},
    ]


def draw_reliability(labels: pd.DataFrame, folder: Path) -> None:
    fifth = labels.groupby("Votes").confidence.transform(lambda own: pd.qcut(own.rank(method="first"), 5, labels=False))
    labels = labels.assign(confidence=labels.groupby(["Votes", fifth]).confidence.transform("mean"))
    figure = new_figure(4.6)
    axes = figure.subplots()
    axes.axline((50, 50), slope=1, color="0.6", linewidth=1, linestyle="--")
    sns.lineplot(labels, x="confidence", y="right", hue="Votes", marker="o", err_style="bars", seed=0, ax=axes)
    axes.set(xlabel="Mean confidence (%)", ylabel="Labels right (%)")
    add_footnote(figure, "Measured on real votes, in fifths of each set's images by confidence, with 95% intervals.")
    figure.savefig(folder / "reliability.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    sets = {name: real_votes(name.lower()) for name in ("Duck", "Face", "Product", "LabelMe")}
    results = {name: all_votes(name, *own) for name, own in sets.items()}
    table = 100 * pd.DataFrame({name: row for name, (row, _) in results.items()}).T
    print(f"All votes, in percent\n{table.round(1).to_string(na_rep='')}")
    print(f"Mean gap between our confidence and accuracy: {(table['our confidence'] - table.ours).abs().mean():.1f}\n")
    if options.plot:
        draw_reliability(pd.concat([labels for _, labels in results.values()], ignore_index=True), options.plot)

    cases = [("LabelMe", pick) for pick in ("one vote", "majority")]
    cases += [("CIFAR-10H", pick) for pick in ("one vote", "worst of eight")]
    sets["CIFAR-10H"] = cifar10h((3, 4, 5), 128)  # the other folds served development
    rows = [
        {"case": f"{name}, {pick}", **row}
        for name, pick in cases
        for seed in range(DRAWS)
        for row in one_label(*sets[name], pick, seed)
    ]
    means = pd.DataFrame(rows).groupby(["case", "by"], sort=False).mean()
    print(f"One label per image, in percent\n{means.round(1).to_string(na_rep='')}")


if __name__ == "__main__":
    main()
