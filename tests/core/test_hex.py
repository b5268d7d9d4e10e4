from itertools import combinations, compress, product
from math import exp, log

import pytest
import torch
from hypothesis import given
from support.dags import at_or_above, dags

from everylabel import Hierarchy, InputError
from everylabel.methods import create_method
from everylabel.methods.hex import legal_states


def brute_force_states(tree):
    above = {node: at_or_above(tree, node) for node in tree.nodes}
    subsets = (set(compress(tree.nodes, bits)) for bits in product([0, 1], repeat=len(tree)))
    return [
        state
        for state in subsets
        if all(above[node] <= state for node in state)
        and all(any({one, other} <= line for line in above.values()) for one, other in combinations(state, 2))
    ]


@given(dags(max_nodes=9))
def test_hex_equals_enumerating_every_subset(tree):
    logits = torch.randn(1, len(tree), dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    score = dict(zip(tree.nodes, logits[0].tolist(), strict=True))
    weights = [(state, exp(sum(score[node] for node in state))) for state in brute_force_states(tree)]
    total = sum(weight for _, weight in weights)
    marginal = {node: sum(weight for state, weight in weights if node in state) / total for node in tree.nodes}

    method = create_method("hex", tree)
    assert legal_states(tree).shape[0] == len(weights)
    for index, node in enumerate(tree.nodes):
        assert method.loss(logits, torch.tensor([index])).item() == pytest.approx(-log(marginal[node]))
    leaves = [marginal[leaf] for leaf in tree.leaves]
    assert method.leaf_probabilities(logits)[0].tolist() == pytest.approx([value / sum(leaves) for value in leaves])


def test_the_gradient_equals_finite_differences(pets):
    logits = torch.randn(5, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    assert torch.autograd.gradcheck(lambda values: create_method("hex", pets).loss(values, torch.arange(5)), logits)


def test_a_dag_whose_states_explode_is_refused():
    parents = [f"parent {number}" for number in range(40)]  # 2^40 subsets of them share the leaf
    tree = Hierarchy.from_edges([("other", "root"), *((p, "root") for p in parents), *(("leaf", p) for p in parents)])
    with pytest.raises(InputError, match="more than 50,000 legal states"):
        legal_states(tree)
