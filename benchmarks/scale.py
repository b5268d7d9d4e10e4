"""Large generated taxonomies, and noise for as many labels as ILSVRC2012 has."""

import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from timing import Row, duration, medians, print_table, real_hierarchy

from everylabel import Hierarchy
from everylabel.common.spreadsheet import csv_text
from everylabel.methods import create_method
from everylabel.noise import apply_noise


def load_and_step(nodes: int, name: str) -> tuple[float, float]:
    """Seconds, and MB beyond what Python and torch take. A step of a linear head, 32 × 384, and its prediction."""
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    edges = [(f"taxon {child}", f"taxon {rng.integers(child // 12, child // 6 + 1)}") for child in range(1, nodes)]
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "hierarchy.csv")
        path.write_text(csv_text([("child", "parent"), *edges]))
        before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        tree = Hierarchy.read(path)
    method = create_method(name, tree)
    head, features = torch.nn.Linear(384, method.num_outputs), torch.randn(32, 384)
    method.loss(head(features), torch.as_tensor(method.prepare(rng.choice(tree.leaf_nodes, 32))[1])).backward()
    torch.testing.assert_close(
        method.leaf_probabilities(head(features).detach()).sum(dim=1), torch.ones(32), atol=1e-3, rtol=0
    )
    return time.process_time() - started, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def rows() -> Iterator[Row]:
    for nodes, name in ((15_000, "chillax"), (15_000, "marginal"), (15_000, "hex"), (150_000, "chillax")):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, megabytes = fresh.submit(load_and_step, nodes, name).result()
        target, is_met = ("seconds, 500 MB", seconds < 10 and megabytes < 500) if nodes == 15_000 else ("works", True)
        result = f"{duration(seconds)}, {megabytes:.0f} MB beyond Python and torch"
        yield Row(f"Read {nodes:,} nodes, then a step of `{name}`", "", result, target, is_met)
    tree = real_hierarchy("ilsvrc2012")
    labels = np.random.default_rng(0).choice(tree.leaf_nodes, 1_281_167)
    settings = (("poisson", 4), ("geometric", 0.8), ("relabel", 0.99))
    slowest = max(
        medians(*(lambda own=own: apply_noise(tree, labels, *own, inaccuracy=0.1) for own in settings), repeats=3)
    )
    yield Row("Noise for 1.28 million labels, slowest model", "", duration(slowest), "1 s", slowest < 1)


if __name__ == "__main__":
    print_table("Scale (one thread)", rows())
