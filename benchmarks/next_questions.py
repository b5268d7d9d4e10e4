"""What 100 answers to `fit --next` buy over labels cut to depth 2, and how long choosing takes for 100,000 images.

python benchmarks/next_questions.py SEEDS CASE [CASE ...]      (cases: dinov2 weak plankton tail10 tiny digits)
"""

import sys
import time

import numpy as np
import pandas as pd
from refine_trials import projected_case, trial
from sklearn.cluster import KMeans

from everylabel.annotations.table import Annotations
from everylabel.hierarchy import Hierarchy
from everylabel.inference import Posterior
from everylabel.inference.questions import choose_questions
from everylabel.noise.models import cut_to_depth

ANSWERS, DEPTH = 100, 2


def measure(case: str, seed: int) -> dict[str, float]:
    data, rng = projected_case(case, seed=seed), np.random.default_rng(seed)
    given = Annotations.of(data.tree, cut_to_depth(data.tree, data.train_labels, DEPTH))
    before, learner = trial("refine", data, given, seed)
    shuffled, posterior = rng.permutation(given.image_count), learner.refinement
    choices = {
        "random": shuffled[:ANSWERS],
        "k-means": KMeans(ANSWERS, random_state=seed).fit_transform(data.train_features).argmin(axis=0),
        "least sure": shuffled[np.argsort(posterior.probabilities[shuffled, 0], kind="stable")[:ANSWERS]],
        "--next": choose_questions(data.tree, given, data.train_features, posterior, ANSWERS, seed=seed),
    }
    scores = {"no answers": before}
    for name, asked in choices.items():
        answered = given.extended(asked, data.train_labels[asked], ["expert"] * len(asked)).trusting(["expert"])
        scores[name] = trial("refine", data, answered, seed)[0]
    return scores


def at_scale(images: int = 100_000, leaves: int = 1000, burst: int = 5) -> str:
    """On generated clusters, with a family's label on each image, and every shot repeated."""
    tree = Hierarchy.from_edges((f"species {leaf}", f"family {leaf // 10}") for leaf in range(leaves))
    rng, shot = np.random.default_rng(0), np.arange(images) // burst
    truth = rng.integers(leaves, size=images // burst)
    shots = rng.standard_normal((leaves, 384), np.float32)[truth] + rng.standard_normal((len(truth), 384), np.float32)
    features = shots[shot] + 0.1 * rng.standard_normal((images, 384), np.float32)
    labels = cut_to_depth(tree, tree.leaf_nodes[truth[shot]], 1)
    columns = tree.leaves_under[labels].indices.reshape(images, 10)
    even, sizes = np.full(columns.shape, 0.1, np.float32), np.full(leaves, images / leaves)
    posterior = Posterior(columns, even, np.zeros(images, np.float32), 0, sizes, 0.9, labels)
    started = time.process_time()
    asked = choose_questions(tree, labels, features, posterior, 500)
    return (
        f"{images:,} generated images in bursts of {burst}: {len(asked)} questions on {len(set(shot[asked]))} shots "
        f"and {len(set(truth[shot[asked]]))} of {leaves:,} species, in {time.process_time() - started:.1f} CPU seconds."
    )


def main(seeds: str, *cases: str) -> None:
    for case in cases:
        means = pd.DataFrame([measure(case, seed) for seed in range(int(seeds))]).mean()
        print(f"{case}, top-1 in percent:", ", ".join(f"{name} {mean:.1f}" for name, mean in means.items()), flush=True)
    print(at_scale())


if __name__ == "__main__":
    sys.exit(__doc__) if len(sys.argv) < 3 else main(*sys.argv[1:])
