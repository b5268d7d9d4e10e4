import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestCentroid

from everylabel import Hierarchy, InputError
from everylabel.features.projection import Projection
from everylabel.methods import create_method
from everylabel.noise import apply_noise
from everylabel.noise.models import cut_to_depth
from everylabel.studies.datasets.formats.digits import NAMES, SHAPES
from everylabel.training.frozen import train_frozen


def accuracy(name, tree, features, labels, truth):
    """Trained on the even rows, scored on the odd ones."""
    projected = Projection.fit(features[::2])(features)
    head, _ = train_frozen(create_method(name, tree), projected[::2], labels[::2])
    return np.mean(tree.leaf_nodes[head.logits(projected[1::2]).argmax(dim=1)] == truth[1::2])


def test_it_beats_marginal_on_coarse_and_wrong_labels_of_real_digits():
    digits = load_digits()
    tree = Hierarchy.from_edges([(child, parent) for parent, children in SHAPES.items() for child in children])
    truth = tree.index([NAMES[digit] for digit in digits.target])
    labels = apply_noise(tree, truth, "poisson", 1, inaccuracy=0.1)
    refine, marginal = (accuracy(name, tree, digits.data, labels, truth) for name in ("refine", "marginal"))
    assert refine > marginal + 0.05


def test_rare_leaves_are_found_more_often_than_by_marginal(tree, clusters):
    features, truth = clusters(tree, 60, distance=0.4, width=100)
    # Every other leaf keeps 3 of its 30 training rows. The rest become copies of the first image.
    dropped = (tree.leaf_column[truth] % 2 == 1) & (np.arange(len(truth)) % 60 >= 6) & (np.arange(len(truth)) % 2 == 0)
    features[dropped], truth[dropped] = features[0], truth[0]
    refine, marginal = (accuracy(name, tree, features, truth, truth) for name in ("refine", "marginal"))
    assert refine > marginal + 0.02


def test_with_constant_features_the_loss_is_that_of_marginal(tree):
    # Every leaf gets the same labels, since uneven counts would say which leaves are common.
    paths = np.column_stack([tree.leaf_nodes, *(cut_to_depth(tree, tree.leaf_nodes, depth) for depth in range(3))])
    labels = np.repeat(paths.ravel(), 5)
    refine = create_method("refine", tree)
    _, targets = refine.prepare(labels, features=np.ones((len(labels), 5)))
    logits = torch.randn(len(labels), 24, generator=torch.Generator().manual_seed(0), requires_grad=True)
    ours, theirs = (
        torch.autograd.grad(method.loss(logits, torch.as_tensor(wanted)), logits)[0]
        for method, wanted in ((refine, targets), (create_method("marginal", tree), labels))
    )
    assert (ours - theirs).norm() < 0.05 * theirs.norm()


def test_with_clear_features_the_loss_is_the_cross_entropy_of_the_true_leaves(tree, clusters):
    features, truth = clusters(tree, distance=3, width=900)
    refine = create_method("refine", tree)
    rows, targets = refine.prepare(apply_noise(tree, truth, "poisson", 2, inaccuracy=0.1), features=features)
    assert np.array_equal(rows, np.arange(len(truth)))
    assert refine.refinement.flagged.any()
    batch = torch.arange(0, len(truth), 7)
    logits = 3 * torch.randn(len(batch), 24, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.cross_entropy(logits, torch.as_tensor(tree.leaf_column[truth])[batch])
    # A leaf with ten precise labels keeps a doubt of 1.4%, however clear the features are.
    assert refine.loss(logits, torch.as_tensor(targets)[batch]).item() == pytest.approx(expected.item(), rel=0.02)


def test_without_features_it_says_what_it_needs(pets):
    with pytest.raises(InputError, match=r"prepare\(labels, features="):
        create_method("refine", pets).prepare([0, 1])


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_the_loss_is_the_same_on_a_gpu(tree, clusters):
    features, truth = clusters(tree, np.arange(2, 26))
    refine = create_method("refine", tree).cuda()
    targets = torch.as_tensor(refine.prepare(apply_noise(tree, truth, "poisson", 2), features=features)[1])
    logits = torch.randn(len(truth), 24)
    on_gpu = refine.loss(logits.cuda(), targets.cuda()).item()
    assert on_gpu == pytest.approx(refine.cpu().loss(logits, targets).item(), rel=1e-4)


def test_the_penalty_grows_where_the_features_confuse_many_images(tree, clusters):
    refine, penalties = create_method("refine", tree), []
    for distance in (0.3, 3):
        features, truth = clusters(tree, 60, distance=distance)
        refine.prepare(truth, features=features)
        right = cross_val_score(NearestCentroid(), features, truth, cv=10).mean()
        assert refine.refinement.overlap == pytest.approx(1 - right, abs=0.05)
        penalties.append(refine.penalty)
    assert penalties == [0.3, 0.01]
