import numpy as np
import pytest

from everylabel import HierarchicalClassifier, InputError
from everylabel.features.image_set import check_features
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


@pytest.mark.parametrize("fill", [1e4, -9999, 1e6, 1e30, 9.97e36, -3.4e38])
def test_a_fill_value_harms_no_other_image(fill, caplog):
    clean = np.random.default_rng(0).normal(size=(60, 16)).astype(np.float32)
    filled = np.vstack([clean, clean[:1]])
    filled[-1, 3] = fill
    points, expected = Projection.fit(check_features(filled))(filled), Projection.fit(clean)(clean)
    assert points[:-1] @ points[:-1].T == pytest.approx(expected @ expected.T, abs=1e-4)
    assert np.isfinite(points).all()
    assert "fill values" in caplog.text


@pytest.mark.parametrize("scale", [1e-20, 1e20, 1e30])
def test_the_scale_of_features_does_not_matter(scale):
    plain = np.random.default_rng(0).normal(size=(60, 16))
    points, expected = (Projection.fit(own)(own) for own in (plain * scale, plain))
    assert points @ points.T == pytest.approx(expected @ expected.T, abs=1e-4)


def test_numbers_beyond_single_precision_are_refused_with_their_row():
    with pytest.raises(InputError, match=r"row 1 .* beyond"):
        check_features(np.array([[1.0], [1e50]]))


@pytest.mark.parametrize("centres", [(-10, 0, 10), (10, 20, 30), (0, 10, 100)])
def test_clusters_on_a_single_feature_are_classified(pets, centres):
    labels = np.repeat(pets.leaves, 30)
    feature = (np.repeat(centres, 30) + np.random.default_rng(0).normal(size=90) / 2)[:, None]
    assert HierarchicalClassifier(pets).fit(feature, labels).predict(feature).tolist() == labels.tolist()
