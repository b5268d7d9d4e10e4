import numpy as np
import pytest

from everylabel.features.projection import Projection


def unit_rows(features):
    centred = features - features.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)


@pytest.mark.parametrize("width", [30, 300])
def test_it_keeps_nearly_the_variance_of_the_exact_components(width):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, width)) / np.arange(1, width + 1) @ np.linalg.qr(rng.normal(size=(width,) * 2))[0]
    projection = Projection.fit(features, 20)
    exact = np.linalg.svd(unit_rows(features), compute_uv=False)[:20] ** 2
    assert np.square(projection(features)).sum(axis=0) == pytest.approx(exact, rel=0.2)
    assert np.square(projection(features)).sum() == pytest.approx(exact.sum(), rel=0.01)
    assert projection.components.T @ projection.components == pytest.approx(np.eye(20), abs=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("rows", "distinct"), [(1, 1), (50, 1), (5, 5), (200, 4)])
def test_few_or_repeated_wide_rows_keep_their_angles(rows, distinct):
    features = np.random.default_rng(0).integers(-9, 9, size=(distinct, 1000))[np.arange(rows) % distinct]
    projected = Projection.fit(features)(features)
    expected = unit_rows(features) if distinct > 1 else np.zeros((rows, 1))
    assert projected @ projected.T == pytest.approx(expected @ expected.T, abs=1e-4)
