import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from support.dags import at_or_above, dags

from everylabel import Hierarchy, InputError
from everylabel.features.projection import Projection
from everylabel.methods import LABEL_METHODS, create_method, marginal
from everylabel.training import heads


def test_leaves_only_drops_an_inner_label_even_above_a_single_leaf():
    tree = Hierarchy.from_edges([("gull", "bird"), ("herring gull", "gull"), ("wren", "bird")])
    rows, targets = create_method("leaves_only", tree).prepare(tree.index(["gull", "wren", "bird", "herring gull"]))
    assert (rows.tolist(), [tree.leaves[target] for target in targets]) == ([1, 3], ["wren", "herring gull"])


def test_random_leaf_is_uniform_over_leaves_not_over_branches(pets):
    labels = pets.index(["thing", "animal", "cat"] * 6000)
    targets = create_method("random_leaf", pets).prepare(labels, seed=1)[1].reshape(-1, 3)
    shares = np.array([np.bincount(column, minlength=3) / 6000 for column in targets.T])
    assert pets.leaves == ["car", "cat", "dog"]
    assert shares == pytest.approx(np.array([[1 / 3] * 3, [0, 0.5, 0.5], [0, 1, 0]]), abs=0.02)


@given(dags(), st.booleans())
def test_marginal_is_the_log_of_the_mass_under_the_label(tree, is_too_large_for_a_table):
    logits = torch.randn(len(tree), len(tree.leaves), generator=torch.Generator().manual_seed(0), requires_grad=True)
    under = torch.tensor([[node in at_or_above(tree, leaf) for leaf in tree.leaves] for node in tree.nodes])
    expected = -(logits.softmax(dim=1) * under).sum(dim=1).log().mean()
    with pytest.MonkeyPatch.context() as patch:
        if is_too_large_for_a_table:
            patch.setattr(marginal, "MAX_TABLE_CELLS", 0)
        found = create_method("marginal", tree).loss(logits, torch.arange(len(tree)))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found, logits), torch.autograd.grad(expected, logits))


@pytest.mark.parametrize("name", LABEL_METHODS)
def test_every_method_learns_in_a_plain_training_loop(pets, name):
    truth = np.arange(90) % 3
    features = torch.eye(3)[truth] + 0.1 * torch.randn(90, 3, generator=torch.Generator().manual_seed(0))
    labels = np.where((np.arange(90) < 30) & (truth > 0), pets.index(["animal"]), pets.leaf_nodes[truth])
    method = create_method(name, pets)
    rows, targets = method.prepare(labels, features=features.numpy(), seed=0)
    weight = torch.zeros(3, method.num_outputs, requires_grad=True)
    for _ in range(50):
        weight.data -= torch.autograd.grad(method.loss(features[rows] @ weight, torch.as_tensor(targets)), weight)[0]
    probabilities = method.leaf_probabilities(features @ weight).detach()
    assert probabilities.argmax(dim=1).tolist() == truth.tolist()
    assert probabilities.sum(dim=1).tolist() == pytest.approx([1] * 90, abs=1e-5)


def test_an_unknown_method_or_option_gets_the_nearest(pets):
    with pytest.raises(InputError, match='Did you mean "chillax"'):
        create_method("chilax", pets)
    with pytest.raises(InputError, match='Did you mean "original"'):
        create_method("chillax", pets, mask="orignal")


@pytest.mark.parametrize(("in_batches", "tolerance"), [(False, 0.005), (True, 0.02)])
def test_a_head_converges_to_scikit_learns_solution(monkeypatch, in_batches, tolerance):
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=600)
    raw = rng.normal(size=(4, 12))[truth] + 1.5 * rng.normal(size=(600, 12))
    features = Projection.fit(raw)(raw)
    if in_batches:
        monkeypatch.setattr(heads, "MAX_FULL_BATCH_CELLS", 0)
    head = heads.fit_head(create_method("leaves_only", Hierarchy.flat("abcd")), features, truth, penalty=0.5)
    padded = np.c_[features, np.full(600, 0.1)]
    expected = LogisticRegression(C=2, fit_intercept=False, tol=1e-8).fit(padded, truth).predict_proba(padded)
    assert np.abs(head.logits(features).softmax(dim=1).numpy() - expected).mean() < tolerance
