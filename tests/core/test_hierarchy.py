import numpy as np
import pytest
from hypothesis import given
from support.dags import at_or_above, dags, depth_of

from everylabel import Hierarchy, InputError
from everylabel.hierarchy.wordnet import hypernym_closure


@given(dags())
def test_depths_ancestors_and_order_equal_a_walk_over_the_edges(tree):
    for index, node in enumerate(tree.nodes):
        assert tree.depth[index] == depth_of(tree, node)
        assert {tree.nodes[upper] for upper in tree.ancestors[[index]].indices} == at_or_above(tree, node)
        assert max(tree.index(at_or_above(tree, node))) == index


@given(dags())
def test_the_lowest_common_ancestor_is_a_deepest_common_one(tree):
    first, second = (axis.ravel() for axis in np.indices((len(tree), len(tree))))
    for one, other, found in zip(first, second, tree.lowest_common_ancestor(first, second), strict=True):
        common = at_or_above(tree, tree.nodes[one]) & at_or_above(tree, tree.nodes[other])
        assert tree.nodes[found] in common
        assert tree.depth[found] == max(tree.depth[tree.index(common)])


def test_the_order_of_the_edges_does_not_matter(pets):
    assert Hierarchy.from_edges(pets.edges()[::-1]).nodes == pets.nodes


def test_a_cycle_is_spelled_out():
    with pytest.raises(InputError, match=r'cycle: "(a" is a "b" is a "a|b" is a "a" is a "b)"'):
        Hierarchy.from_edges([("a", "b"), ("b", "a"), ("a", "root"), ("c", "root")])


def test_several_top_nodes_get_one_root():
    tree = Hierarchy.from_edges([("cat", "animal"), ("oak", "plant")])
    assert tree.depth[tree.index(["", "animal", "plant", "oak"])].tolist() == [0, 1, 1, 2]


def test_an_unknown_id_gets_the_nearest_one(pets):
    with pytest.raises(InputError, match='Did you mean "animal"'):
        pets.index(["anmal"])


def test_a_stored_hierarchy_comes_back_whole_and_a_later_format_is_refused(tmp_path):
    tree = Hierarchy.from_edges(
        [("1", "0"), ("2", "0")], {"1": "Mallard", "2": "Mallard"}, {"0": "genus"}, [("a", "2")]
    )
    tree.write(tmp_path / "tree.json")
    stored = Hierarchy.read(tmp_path / "tree.json")
    assert (stored, stored.names) == (tree, ["0", "Mallard", "Mallard"])
    assert (stored.ranks, stored.other_names) == (["genus", "", ""], [("a", "2")])
    (tmp_path / "later.json").write_text('{"version": 99}')
    with pytest.raises(InputError, match="format version 99"):
        Hierarchy.read(tmp_path / "later.json")


def test_too_many_levels_are_refused():
    with pytest.raises(InputError, match="limit is 100"):
        Hierarchy.from_edges([("other", "0"), *((str(level + 1), str(level)) for level in range(150))])


def test_a_dog_has_two_parents_in_wordnet():
    tree = hypernym_closure(["n02084071", "n02121620"])
    name = dict(zip(tree.nodes, tree.names, strict=True))
    assert {name[parent] for child, parent in tree.edges() if child == "n02084071"} == {"canine", "domestic animal"}
    assert tree.names[0] == "entity"
    with pytest.raises(InputError, match="not the id of a noun"):
        hypernym_closure(["n00000001"])
