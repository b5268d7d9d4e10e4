"""Scores `everylabel votes` on real votes, against the majority, CROWDLAB and crowd-kit's Dawid-Skene.

    EVERYLABEL_DATA=... python benchmarks/votes_accuracy.py [--cifar results/cifar10h]

It needs labelme.tar.gz in EVERYLABEL_DATA, and the peers. `--cifar` takes the results of config/cifar10h.yaml.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from crowdkit.aggregation import DawidSkene
from everylabel.budget.consensus import find_consensus
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from everylabel.annotations.table import Annotations
from everylabel.budget.stored import read_votes
from everylabel.datasets.archives import as_folder
from everylabel.datasets.formats.votes import read_voted_images
from everylabel.datasets.locate import data_folder
from everylabel.features.kernel import embed
from everylabel.features.projection import Projection
from everylabel.inference.out_of_sample import predict_out_of_sample
from everylabel.tasks.vote_sheets import worth_of_a_vote

THINNINGS = 10


def show(what: str, *percentages: float) -> None:
    print(f"| {what} | {' | '.join(f'{own:.1f}' for own in percentages)} |")


def right(labels: np.ndarray, truth: np.ndarray) -> float:
    return 100 * np.mean(labels == truth)


def ours(votes: Annotations, embedding: np.ndarray | None) -> np.ndarray:
    return find_consensus(votes, embedding).probabilities.argmax(axis=1)


def compare_with_peers(votes: Annotations, projected: np.ndarray, truth: np.ndarray) -> None:
    embedding, is_top = embed(projected), votes.counts == votes.counts.max(axis=1, keepdims=True)
    print("| LabelMe, all votes | Right (%) |\n| :-- | --: |")
    show("Majority, ties at random", 100 * np.mean(is_top[np.arange(len(truth)), truth] / is_top.sum(axis=1)))
    frame = pd.DataFrame({"task": votes.image, "worker": votes.annotator, "label": votes.label})
    show("crowd-kit's Dawid-Skene", right(DawidSkene().fit_predict(frame).sort_index().to_numpy(), truth))
    table = np.full((votes.image_count, len(votes.annotators)), np.nan)
    table[votes.image, votes.annotator] = votes.label
    logistic = cross_val_predict(LogisticRegression(C=10), projected, is_top.argmax(axis=1), method="predict_proba")
    for name, predicted in (("logistic", logistic), ("our", predict_out_of_sample(embedding, votes.counts))):
        found = get_label_quality_multiannotator(table, predicted, return_annotator_stats=False, verbose=False)
        show(f"CROWDLAB, {name} model", right(found["label_quality"].consensus_label, truth))
    show("Ours, `--votes-only`", right(ours(votes, None), truth))
    show("Ours, without annotators' names", right(ours(votes.anonymous(), embedding), truth))
    probabilities = find_consensus(votes, embedding).probabilities
    show("Ours", right(probabilities.argmax(axis=1), truth))
    print(f"\nOur mean confidence: {100 * probabilities.max(axis=1).mean():.1f}%\n")


def thin(name: str, votes: Annotations, projected: np.ndarray, truth: np.ndarray) -> None:
    """One anonymous vote per image. Then a tenth of the images get a second, chosen at random or as by --next."""
    embedding, votes, results = embed(projected), votes.anonymous(), []
    for seed in range(THINNINGS):
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(votes))
        first = order[np.unique(votes.image[order], return_index=True)[1]]
        rest = order[~np.isin(order, first)]
        second = rest[np.unique(votes.image[rest], return_index=True)[1]]  # of the images that have one
        consensus = find_consensus(votes.select(first), embedding)
        worth = worth_of_a_vote(consensus, np.ones(len(truth)))[votes.image[second]]
        orders = (rng.permutation(len(second)), np.argsort(-worth))
        more = [votes.select(np.concatenate([first, second[own[: len(truth) // 10]]])) for own in orders]
        labels = [votes.label[first], consensus.probabilities.argmax(axis=1), *(ours(own, embedding) for own in more)]
        results.append([right(own, truth) for own in labels])
    print(f"| {name} | {' | '.join(f'{own:.2f}' for own in np.mean(results, axis=0))} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cifar", type=Path)
    cifar = parser.parse_args().cifar
    with as_folder(data_folder() / "labelme.tar.gz") as folder:
        voted = read_voted_images(folder / "labelme")
        truth = pd.read_csv(folder / "labelme-truth.csv", index_col="image").label[voted.names].to_numpy()
        projected = Projection.fit(features := voted.images.given_features())(features)
    compare_with_peers(voted.votes, projected, truth)
    print("| One vote per image | The votes | Ours | 10% more, at random | 10% more, by `--next` |")
    print("| :-- | --: | --: | --: | --: |")
    thin("LabelMe", voted.votes, projected, truth)
    if cifar:
        votes, features = (
            read_votes(cifar / "budget/cifar10h/votes.npz")[0],
            np.load(cifar / "features/cifar10h/all.npy"),
        )
        thin("CIFAR-10H", votes, Projection.fit(features)(features), votes.counts.argmax(axis=1))


if __name__ == "__main__":
    main()
