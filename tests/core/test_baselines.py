"""Each baseline against its paper's equations, written out with loops over names."""

import re
from math import exp

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.dags import at_or_above, dags, depth_of, height_of, lca_height, parents_of
from support.project import REPOSITORY

from everylabel import InputError, Method
from everylabel.methods import create_method, soft_labels
from everylabel.methods.marginal import Marginal
from everylabel.noise.setting import NoiseSetting
from everylabel.noise.stored import NoisyLabels
from everylabel.training.frozen import FrozenRuns, train_frozen
from everylabel.training.predictions import Decider
from everylabel.training.settings import MethodSettings


def logits_for(tree, seed=0):
    """A row for each node, as the label."""
    generator = torch.Generator().manual_seed(seed)
    return (3 * torch.randn(len(tree), len(tree.leaves), generator=generator)).requires_grad_()


def columns_under(tree, node):
    return [column for column, leaf in enumerate(tree.leaves) if node in at_or_above(tree, leaf)]


def assert_same_loss(found, terms, *logits):
    expected = sum(terms) / len(terms)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found, logits), torch.autograd.grad(expected, logits))


@given(dags(), st.sampled_from([0.1, 0.6]))
def test_hxe_weighs_each_conditional_on_the_way_to_the_root(tree, alpha):
    logits, terms = logits_for(tree), []
    for node, p in zip(tree.nodes, logits.softmax(dim=1), strict=True):
        terms.append(0)
        while depth := depth_of(tree, node):
            nearest = [own for own in parents_of(tree, node) if depth_of(tree, own) == depth - 1]
            parent = max(nearest, key=tree.nodes.index)
            conditional = p[columns_under(tree, node)].sum() / p[columns_under(tree, parent)].sum()
            terms[-1], node = terms[-1] - exp(-alpha * depth) * conditional.log(), parent
    assert_same_loss(create_method("hxe", tree, alpha=alpha).loss(logits, torch.arange(len(tree))), terms, logits)


@given(dags(), st.booleans())
def test_soft_labels_fall_off_with_the_height_of_the_common_ancestor(tree, is_too_large_for_a_table):
    logits, terms, beta = logits_for(tree), [], 4
    for label, p in zip(tree.nodes, logits.softmax(dim=1), strict=True):
        classes = [(0, p[columns_under(tree, label)].sum())]  # each with its distance and its probability
        for column, leaf in enumerate(tree.leaves):
            if column not in columns_under(tree, label):
                classes.append((lca_height(tree, leaf, label) / height_of(tree, tree.nodes[0]), p[column]))
        total = sum(exp(-beta * distance) for distance, _ in classes)
        terms.append(-sum(exp(-beta * distance) / total * own.log() for distance, own in classes))
    with pytest.MonkeyPatch.context() as patch:
        if is_too_large_for_a_table:
            patch.setattr(soft_labels, "MAX_TABLE_CELLS", 0)
        found = create_method("soft_labels", tree, beta=beta).loss(logits, torch.arange(len(tree)))
    assert_same_loss(found, terms, logits)


@pytest.mark.parametrize(("name", "options"), [("hxe", {"alpha": 0}), ("soft_labels", {"beta": 1000})])
def test_at_its_limit_a_hierarchical_loss_is_the_marginal_even_for_extreme_logits(pets, name, options):
    logits, labels = torch.tensor([[100.0, -100, -90]] * 5, requires_grad=True), torch.arange(5)
    expected = create_method("marginal", pets).loss(logits, labels)
    assert_same_loss(create_method(name, pets, **options).loss(logits, labels), [expected], logits)


def test_proden_starts_uniform_and_moves_to_the_networks_belief_among_the_candidates(pets):
    proden = create_method("proden", pets)
    weights = torch.as_tensor(proden.prepare(pets.index(["thing", "animal", "dog"]))[1])
    assert pets.leaves == ["car", "cat", "dog"]
    assert weights.numpy() == pytest.approx(np.array([[1 / 3, 1 / 3, 1 / 3], [0, 0.5, 0.5], [0, 0, 1]]))
    logits = torch.tensor([[0.6, 0.3, 0.1]] * 3).log()
    assert proden.loss(logits, weights).item() == pytest.approx(-(weights * logits).sum().item() / 3)
    revised = proden.next_targets(logits, weights).numpy()
    assert revised == pytest.approx(np.array([[0.6, 0.3, 0.1], [0, 0.75, 0.25], [0, 0, 1]]))


def test_proden_can_return_to_a_candidate_that_it_had_ruled_out(pets):
    proden = create_method("proden", pets)
    weights = proden.next_targets(torch.tensor([[0.0, 500, 0]]), torch.tensor([[0, 0.5, 0.5]]))
    assert proden.next_targets(torch.tensor([[900.0, 0, 500]]), weights).argmax().item() == 2


def test_fixmatch_adds_a_pseudo_label_only_for_a_coarse_image_that_is_sure(pets):
    labels = torch.from_numpy(pets.index(["cat", "animal", "animal"]))
    weak = torch.tensor([[0.05, 0.9, 0.05], [0.05, 0.1, 0.85], [0.05, 0.2, 0.75]]).log().requires_grad_()
    strong = torch.tensor([[0.3, 0.3, 0.4], [0.5, 0.3, 0.2], [0.1, 0.6, 0.3]]).log().requires_grad_()
    p, q = weak.softmax(dim=1), strong.softmax(dim=1)
    terms = [-p[0, 1].log(), -q[1, 1:].sum().log() - q[1, 2].log(), -q[2, 1:].sum().log()]
    assert_same_loss(create_method("fixmatch", pets).loss_of_views(weak, strong, labels), terms, weak, strong)


@given(dags())
def test_conditional_risk_minimisation_ranks_by_the_expected_height(tree):
    log_probabilities = logits_for(tree).detach().log_softmax(dim=1)
    run = Decider(tree, "crm").decide(log_probabilities.split(2))
    for p, ranking, confidence in zip(log_probabilities.exp().tolist(), run.ranking, run.confidence, strict=True):
        chances = dict(zip(tree.leaves, p, strict=True))
        risks = [sum(chances[true] * lca_height(tree, named, true) for true in chances) for named in tree.leaves]
        assert np.array(risks)[ranking] == pytest.approx(sorted(risks))
        assert confidence == pytest.approx(p[ranking[0]])


def test_the_least_risk_is_not_always_the_likeliest_leaf(pets):
    log_probabilities = torch.tensor([[0.4, 0.35, 0.25]]).log()  # car, cat, dog
    chosen = [Decider(pets, how).decide([log_probabilities]).ranking[0, 0] for how in ("likeliest", "crm")]
    assert [pets.leaves[column] for column in chosen] == ["car", "cat"]


TRUTH = np.arange(60) % 3
FEATURES = (np.eye(3)[TRUTH] + np.random.default_rng(0).normal(0, 0.1, (60, 3))).astype(np.float32)


@pytest.mark.parametrize("weights", [None, np.linspace(1, 2, 60).round()])
def test_a_frozen_head_hands_proden_its_revised_targets(pets, weights):
    # With uniform targets throughout, the many labels "animal" would hold cats and dogs near one half each.
    labels = np.where((np.arange(60) >= 6) & (TRUTH > 0), pets.index(["animal"]), pets.leaf_nodes[TRUTH])
    head, _ = train_frozen(create_method("proden", pets), FEATURES, labels, weights=weights)
    assert head.logits(FEATURES).softmax(dim=1)[np.arange(60), TRUTH].mean() > 0.95


class WithShift(Marginal):
    """Its parameter has a known best value, 2."""

    def __init__(self, tree):
        super().__init__(tree)
        self.shift = torch.nn.Parameter(torch.zeros(()))

    def loss(self, logits, targets):
        return super().loss(logits, targets) + (self.shift - 2) ** 2


def test_a_frozen_head_trains_the_parameters_of_a_loss(pets):
    train_frozen(method := WithShift(pets), FEATURES, pets.leaf_nodes[TRUTH])
    assert method.shift.item() == pytest.approx(2, abs=0.01)
    runs = FrozenRuns(
        lambda _: WithShift(pets), MethodSettings(penalty=0.03), FEATURES, FEATURES, np.arange(len(TRUTH))
    )
    run = runs.run("pets", "own", NoiseSetting("none", 0, 0), NoisyLabels(pets.leaf_nodes[TRUTH]), seed=0)
    assert run.ranking[:, 0].tolist() == TRUTH.tolist()


def test_frozen_features_refuse_a_method_of_two_views(pets):
    fixmatch = create_method("fixmatch", pets)
    assert isinstance(fixmatch, Method)
    with pytest.raises(InputError, match=r"two views.*regime: finetune"):
        train_frozen(fixmatch, FEATURES, pets.leaf_nodes[TRUTH])


def test_the_manuals_method_learns(pets):
    blocks = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs" / "methods.md").read_text(), re.DOTALL)
    exec(next(block for block in blocks if "(Method)" in block), defined := {})
    method = defined["Spread"](pets, temperature=2)
    head, _ = train_frozen(method, FEATURES, pets.leaf_nodes[TRUTH])
    assert method.leaf_probabilities(head.logits(FEATURES)).argmax(dim=1).tolist() == TRUTH.tolist()
