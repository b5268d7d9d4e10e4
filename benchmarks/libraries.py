"""What is written by hand, against the library that offers it. The data is generated. One thread."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from scipy import optimize
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import cohen_kappa_score, f1_score
from timing import Row, duration, medians, print_table
from torch import Tensor

from everylabel.features.clusters import cluster_centres
from everylabel.features.projection import Projection
from everylabel.hierarchy import Hierarchy
from everylabel.methods.base import LeafSoftmax
from everylabel.metrics.soft import cohens_kappa, soft_metrics
from everylabel.training import heads
from everylabel.training.heads import minimise

Objective = Callable[[Tensor], tuple[float, Tensor]]


def started(code: str) -> float:
    """The processor time of a new Python."""
    before = sum(os.times()[2:4])
    subprocess.run([sys.executable, "-c", code], check=True)
    return sum(os.times()[2:4]) - before


def further_import(loaded: str, code: str) -> str:
    return duration(min(started(f"{loaded}; {code}") for _ in range(2)) - min(started(loaded) for _ in range(2)))


def by_scipy(objective: Objective, start: Tensor, iterations: int) -> Tensor:
    def flat(position: Any) -> tuple[float, Any]:
        value, gradient = objective(torch.from_numpy(position).float().view_as(start))
        return value, gradient.double().numpy().ravel()

    options = {"maxiter": iterations, "maxcor": 8}
    found = optimize.minimize(flat, start.numpy().ravel(), jac=True, method="L-BFGS-B", options=options)
    return torch.from_numpy(found.x).float().view_as(start)


def by_torch(objective: Objective, start: Tensor, iterations: int) -> Tensor:
    def closure() -> float:
        value, position.grad = objective(position)
        return value

    position = start.clone()
    torch.optim.LBFGS([position], max_iter=iterations, history_size=8, line_search_fn="strong_wolfe").step(closure)
    return position


def solvers() -> Iterator[Row]:
    """All take the same number of iterations, on a head of birds100's size with a tenth of its labels."""
    rng, iterations = np.random.default_rng(0), 15
    labels = rng.integers(100, size=300)
    raw = rng.normal(size=(100, 384))[labels] + 3 * rng.normal(size=(300, 384))
    features, softmax = Projection.fit(raw)(raw), LeafSoftmax(Hierarchy.flat([*map(str, range(100))]))

    def fit(solver: Callable[..., Tensor]) -> Callable[[], Any]:
        def job() -> None:
            with patch.object(heads, "minimise", lambda objective, start, _: solver(objective, start, iterations)):
                heads.fit_head(softmax, features, labels, penalty=0.03)

        return job

    with patch.object(heads, "MAX_ITERATIONS", iterations):
        by_hand = fit(lambda objective, start, _: minimise(objective, start, 0))
        ours, scipys, torchs = medians(by_hand, fit(by_scipy), fit(by_torch), repeats=5)
    for name, seconds, code in (
        ("SciPy's L-BFGS-B", scipys, "import scipy.optimize"),
        ("`torch.optim.LBFGS`", torchs, "torch.optim.LBFGS([torch.zeros(1)])"),
    ):
        loading = further_import("import torch, scipy.sparse", code)
        yield Row("L-BFGS for a head", name, f"{duration(ours)} against {duration(seconds)}, and {loading} to load")


def embeddings() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(3000, 2048)).astype(np.float32)
    points = Projection.fit(wide)(wide)
    for name, library, ours, theirs in (
        ("Principal components", "`PCA`", lambda: Projection.fit(wide), lambda: PCA(384, random_state=0).fit(wide)),
        (
            "k-means, 400 centres",
            "`KMeans`",
            lambda: cluster_centres(points, 400, rng),
            lambda: KMeans(400, init="random", n_init=1, max_iter=4).fit(points),
        ),
    ):
        yield Row(name, f"scikit-learn's {library}", " against ".join(map(duration, medians(ours, theirs, repeats=3))))
    loading = further_import("import scipy.optimize", "import sklearn.cluster, sklearn.kernel_approximation")
    yield Row("k-means and Nyström's method", "scikit-learn", f"{loading} to load")


def rows() -> Iterator[Row]:
    yield from solvers()
    yield from embeddings()
    truth, predicted = np.random.default_rng(0).dirichlet(np.ones(10), (2, 2000))
    hard = truth.argmax(axis=1), predicted.argmax(axis=1)
    ours, theirs = medians(
        lambda: (soft_metrics(truth, predicted), cohens_kappa(*hard)),
        lambda: (f1_score(*hard, average="macro"), cohen_kappa_score(*hard)),
        repeats=9,
    )
    loading = further_import("import pandas, scipy.sparse", "import sklearn.metrics")
    result = f"{duration(ours)} against {duration(theirs)}, and {loading} to load"
    yield Row("All metrics of a budget run", "scikit-learn's F1 and kappa", result)
    yield Row("A step's options", "typer", f"{further_import('import numpy, argparse', 'import typer')} to load")


if __name__ == "__main__":
    torch.set_num_threads(1)
    print_table("Written by hand", rows())
