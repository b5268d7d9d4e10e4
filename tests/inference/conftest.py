import numpy as np
import pytest

from everylabel import Hierarchy


@pytest.fixture(scope="session")
def tree():
    """Two families of three genera of four species: 24 leaves, which is more than a soft label lists."""
    edges = [(f"species {i:02}", f"genus {i // 4}") for i in range(24)]
    edges += [(f"genus {i}", f"family {i // 3}") for i in range(6)]
    return Hierarchy.from_edges([*edges, ("family 0", "root"), ("family 1", "root")])


@pytest.fixture(scope="session")
def clusters():
    """Gives generated features, a Gaussian cloud per leaf, and their leaves as node indices."""

    def draw(tree, sizes=30, *, distance=1.0, width=32):
        rng = np.random.default_rng(0)
        columns = np.repeat(np.arange(len(tree.leaves)), sizes)
        centres = distance * rng.normal(size=(len(tree.leaves), width))
        return (centres[columns] + rng.normal(size=(len(columns), width))).astype(np.float32), tree.leaf_nodes[columns]

    return draw
