"""Shows that the budget harness and `everylabel votes` grow no faster than the rows, on generated data.

    python benchmarks/budget_scale.py [--rows 50000 500000]

Each measurement is a process of its own: CPU seconds and peak memory, start-up included. The harness runs `active` at
budget 0.5 and trains the fixed head; `votes` reads two votes per image by 100 annotators from votes.csv.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

CLASSES, DIMENSIONS, ANNOTATORS = 10, 64, 100


def generate(rows: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    centres, truth = rng.normal(0, 0.35, (CLASSES, DIMENSIONS)), rng.integers(CLASSES, size=rows)
    np.save(folder / "features.npy", (centres[truth] + rng.normal(size=(rows, DIMENSIONS))).astype(np.float32))
    np.save(folder / "truth.npy", truth)
    image = np.repeat(np.arange(rows), 2)
    annotator = 2 * rng.integers(ANNOTATORS // 2, size=2 * rows) + np.arange(2 * rows) % 2
    guesses = rng.random(2 * rows) < 0.4 * annotator / ANNOTATORS
    label = np.where(guesses, rng.integers(CLASSES, size=2 * rows), truth[image])
    pd.DataFrame({"image": image, "label": label, "annotator": annotator}).to_csv(folder / "votes.csv", index=False)
    pd.DataFrame({"image": np.arange(rows)}).to_csv(folder / "images.csv", index=False)


def run_harness(folder: Path) -> None:
    from everylabel.annotations.table import Annotations
    from everylabel.budget.fixed_model import TrainingSet, predict_with_head
    from everylabel.budget.harness import Harness
    from everylabel.budget.slices import take_slice
    from everylabel.budget.strategies.active import active
    from everylabel.features.projection import Projection
    from everylabel.studies.budget.settings import Conditions

    features, truth = np.load(folder / "features.npy"), np.load(folder / "truth.npy")
    votes = Annotations.from_counts(
        20 * np.eye(CLASSES, dtype=int)[truth] + (np.arange(CLASSES) == 0), list("0123456789")
    )
    part, usual = take_slice(np.arange(len(truth)) % 5 + 1, 1), Conditions()
    labels = Harness(votes, features, part, usual.proposals).run("active", active, 0.5, 0).arrays
    projected = Projection.fit(features[part.pool])(features)
    predict_with_head(TrainingSet.of(labels, part), projected[part.pool], projected[part.test], usual.penalty)
    print(100 * np.mean(labels["probabilities"].argmax(axis=1) == truth[part.pool]))


def measure(*arguments: object) -> tuple[float, float, str]:
    """CPU seconds, megabytes, and what it printed."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[50_000, 500_000])
    parser.add_argument("--harness-on", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.harness_on:
        return run_harness(options.harness_on)
    results: dict[str, list[tuple[float, ...]]] = {"Harness": [], "`votes`": []}
    for rows in options.rows:
        with TemporaryDirectory() as scratch:
            generate(rows, folder := Path(scratch))
            *costs, right = measure(__file__, "--harness-on", folder)
            results["Harness"].append((*costs, float(right)))
            *costs, _ = measure("-m", "everylabel", "votes", folder, "--out", folder / "out", "--next", 100)
            labels = pd.read_csv(folder / "out" / "labels.csv").label
            results["`votes`"].append((*costs, 100 * np.mean(labels == np.load(folder / "truth.npy"))))
    few, many = options.rows
    print(f"| {few:,} → {many:,} rows ({many / few:g}×) | CPU seconds | Peak MB | Labels right (%) |")
    print("| :-- | --: | --: | --: |")
    for name, (small, large) in results.items():
        cells = [
            f"{one:,.0f} → {other:,.0f} ({other / one:.1f}×)" for one, other in zip(small[:2], large[:2], strict=True)
        ]
        print(f"| {name} | {' | '.join(cells)} | {small[2]:.1f} → {large[2]:.1f} |")
    return None


if __name__ == "__main__":
    main()
