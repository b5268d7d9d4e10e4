import numpy as np
import pytest

from everylabel.features.names import shared_scores


def share(points, classes):
    """With a model that gives each image's class 0.9."""
    probabilities = np.where(np.eye(3, dtype=bool)[classes], 0.9, 0.05).astype(np.float32)
    asked = set()
    found, count = shared_scores(points, lambda rows: asked.update(rows) or np.log(probabilities[rows]))
    assert found == pytest.approx(probabilities)
    assert count == len(asked)
    return asked


@pytest.fixture
def two_clusters():
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=600)
    return (np.eye(20)[classes] + 0.03 * rng.normal(size=(600, 20))).astype(np.float32), classes


def test_clear_clusters_need_few_scores(two_clusters):
    assert len(share(*two_clusters)) < 200


def test_the_only_image_of_a_class_is_scored_though_its_neighbours_agree(two_clusters):
    points, classes = two_clusters
    points[-1, 5] += 0.5
    classes[-1] = 2
    assert 599 in share(points, classes)


@pytest.mark.parametrize("count", [1, 2, 3, 32])
def test_of_a_few_images_all_are_scored(two_clusters, count):
    points, classes = two_clusters
    assert len(share(points[:count], classes[:count])) == count
