"""Checklists as they are published, and labels as they are noted in the field."""

import ast
import json
import logging
from pathlib import Path

import pandas as pd
import pytest
from support.project import REPOSITORY

from everylabel import Hierarchy, InputError
from everylabel.hierarchy import taxonomy
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher

OWLS = """order,family,genus,species
Strigiformes,Strigidae,Strix,aluco
Strigiformes,Strigidae,Strix,nebulosa
Strigiformes,Strigidae,Asio,otus
Strigiformes,Strigidae,Asio,flammeus
Strigiformes,Tytonidae,Tyto,alba
Falconiformes,Falconidae,Falco,subbuteo
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="hierarchy.csv"):
        (tmp_path / name).write_text(text)
        return Hierarchy.read(tmp_path / name)

    return read


def meanings(tree, *labels):
    return [None if node == UNKNOWN else tree.nodes[node] for node in LabelMatcher(tree).match(labels)]


def test_ebirds_rows_that_are_no_species_are_only_names(read):
    tree = read("""CATEGORY,PRIMARY_COM_NAME,SCI_NAME,ORDER,FAMILY
species,Tawny Owl,Strix aluco,Strigiformes,Strigidae
issf,Tawny Owl (Eastern),Strix aluco [siberiae Group],Strigiformes,Strigidae
species,Long-eared Owl,Asio otus,Strigiformes,Strigidae
species,Short-eared Owl,Asio flammeus,Strigiformes,Strigidae
slash,Long-eared/Short-eared Owl,Asio otus/flammeus,Strigiformes,Strigidae
hybrid,Tawny x Long-eared Owl,Strix aluco x Asio otus,Strigiformes,Strigidae
form,Hill Owl (undescribed form),Strix [undescribed form],Strigiformes,Strigidae
spuh,small owl sp.,Strigiformes sp. (small owl sp.),Strigiformes,Strigidae
spuh,scops-owl sp.,Otus sp.,Strigiformes,Strigidae
""")
    assert tree.leaves == ["Asio flammeus", "Asio otus", "Strix aluco"]
    names = "Tawny Owl (Eastern)", "Long-eared/Short-eared Owl", "Tawny x Long-eared Owl", "small owl sp."
    assert meanings(tree, *names, "scops-owl sp.") == ["Strix aluco", "Asio", "Strigidae", "Strigiformes", "Strigidae"]
    assert tree.known_ranks()["Asio"] == "genus"


def test_uncertain_rows_are_known_without_a_category(read):
    rows = "Asio otus", "Asio flammeus", "Asio otus/flammeus", "Strigidae sp. (eared)", "Asio cf. otus"
    tree = read("family,scientific name\n" + "".join(f"Strigidae,{name}\n" for name in rows))
    assert set(tree.edges()) == {("Asio", "Strigidae"), ("Asio otus", "Asio"), ("Asio flammeus", "Asio")}


def test_darwin_core_with_authors_synonyms_subspecies_and_parents_by_id(read):
    tree = read("""taxonID,parentNameUsageID,acceptedNameUsageID,scientificName,taxonRank,taxonomicStatus,family,genus
1,,,Poaceae Barnhart,family,accepted,,
2,1,,Pooideae Benth.,subfamily,accepted,Poaceae,
3,2,3,Poa L.,genus,accepted,Poaceae,Poa
4,3,,Poa annua L.,species,accepted,Poaceae,Poa
5,3,,Poa pratensis L.,species,accepted,Poaceae,Poa
6,5,,Poa pratensis L. subsp. irrigata (Lindm.) H.Lindb.,subspecies,accepted,Poaceae,Poa
7,5,,Poa pratensis subsp. alpigena Hiitonen,subspecies,accepted,Poaceae,Poa
8,,4,Ochlopoa annua (L.) H.Scholz,species,heterotypic synonym,Poaceae,Ochlopoa
9,4,,Poa annua var. reptans Hausskn.,variety,accepted,Poaceae,Poa
10,,99,Festuca dubia de Wit,species,synonym,Poaceae,Festuca
""")
    assert set(tree.edges()) == {
        *[("Pooideae", "Poaceae"), ("Poa", "Pooideae"), ("Poa annua", "Poa"), ("Poa pratensis", "Poa")],
        *[("Poa pratensis irrigata", "Poa pratensis"), ("Poa pratensis alpigena", "Poa pratensis")],
    }
    labels = "Ochlopoa annua", "Poa annua var. reptans", "Poa pratensis ssp. irrigata", "Festuca dubia de Wit"
    assert meanings(tree, *labels) == ["Poa annua", "Poa annua", "Poa pratensis irrigata", "Poaceae"]
    assert tree.index(["Poa annua L."]) == tree.index(["Poa annua"])


def test_darwin_core_with_an_unranked_root_parents_by_name_and_any_author(read):
    tree = read("""scientificName,scientificNameAuthorship,parentNameUsage,taxonRank
Biota,,,unranked
Rosa L.,L.,Biota,genus
Rosa alba af Klint,af Klint,Rosa L.,species
Rosa canina dos Santos,,Rosa L.,species
""")
    assert set(tree.edges()) == {("Rosa", "Biota"), ("Rosa alba", "Rosa"), ("Rosa canina", "Rosa")}


@pytest.mark.parametrize(
    "text",
    [
        "scientific name,family\n{0},{0} (Owls)\nTyto alba,{0} (Owls)\nTyto capensis,{0} (Owls)\n".format("Tytonidae"),
        "Order,Genus,Species (Scientific)\nStrigiformes,Tyto,alba\nStrigiformes,Tyto,capensis\n",
        'scientificName\tnamePublishedIn\nTyto alba\t"Annus I\nTyto capensis\tQuart. J."\n',
    ],
)
def test_published_lists_have_a_leaf_per_species(read, text):
    assert read(text).leaves == ["Tyto alba", "Tyto capensis"]


def test_a_bare_binomial_finds_a_child_that_carries_its_author(read):
    tree = read('child,parent\n"Tyto alba (Scopoli, 1769)",Tyto\nTyto capensis Smith,Tyto\n')
    assert meanings(tree, "Tyto alba", "Tyto capensis") == tree.leaves


def test_classes_within_a_species_stay_apart(read):
    tree = read("genus,species\nTyto,Tyto alba (adult)\nTyto,Tyto alba (chick)\nTyto,Tyto capensis\n")
    assert set(tree.leaves) == {"Tyto alba (adult)", "Tyto alba (chick)", "Tyto capensis"}


def test_one_name_under_two_parents_is_two_nodes_and_a_label_must_say_which(read, caplog):
    tree = read("category,subcategory\nkitchen,knives\nkitchen,pans\nworkshop,knives\n")
    assert tree.leaves == ["knives (kitchen)", "knives (workshop)", "pans"]
    assert meanings(tree, "knives", "workshop > knives") == [None, "knives (workshop)"]
    assert '"knives" is in 2 places' in caplog.text


def test_a_leaf_named_like_its_parent_is_kept_and_is_what_its_name_means(read):
    tree = read("level 1,level 2\n10,10\n10,11\n20,20\n")
    assert set(tree.edges()) == {
        ("10", "10 (level 1)"),
        ("11", "10 (level 1)"),
        ("10 (level 1)", "(root)"),
        ("20", "(root)"),
    }


def test_a_row_filled_up_with_its_family_adds_no_leaf(read):
    assert read(OWLS + "Strigiformes,Strigidae,Strigidae,Strigidae\n") == read(OWLS)


@pytest.mark.parametrize("word", ["Unknown", "Incertae_sedis", "unassigned", "None", "Unknown Family", "indet.", "??"])
def test_a_placeholder_is_no_taxon(read, word):
    tree = read(f"order,family,genus\nApodiformes,{word},Apus\nPiciformes,{word},Picus\nPiciformes,{word},{word}\n")
    assert set(tree.nodes) == {"(root)", "Apodiformes", "Piciformes", "Apus", "Picus"}


@pytest.mark.parametrize(("root", "is_stray"), [("animal.", True), ("anmal", True), ("plant", False)])
def test_a_stray_second_root_is_reported(read, caplog, root, is_stray):
    with caplog.at_level(logging.WARNING):
        read(f"child,parent\nowl,animal\nbat,animal\nfox,{root}\n")
    assert (f'"{root}" has no parent' in caplog.text) == is_stray


def test_a_stray_second_root_is_reported_in_a_data_frame_too(caplog):
    frame = pd.DataFrame({"child": ["owl", "bat", "fox"], "parent": ["animal", "animal", "anmal"]})
    taxonomy.from_frame(frame, Path("The data frame"))
    assert 'The data frame: "anmal" has no parent' in caplog.text


@pytest.mark.parametrize(
    ("label", "node"),
    [
        *[(label, "Asio") for label in ("Asio otus/flammeus", "Asio cf. otus", "cf. Asio otus", "Asio otus?")],
        *[(label, "Asio") for label in ("Asio aff. capensis", "Strigidae>Asio", "Aves > Strigidae > Asio > sp.")],
        *[(label, "Asio") for label in ("Asio Brisson, 1760", "Asio sp. (flying)", "Asio otus x flammeus")],
        *[(label, "Strix aluco") for label in ("Strix aluco Linnaeus, 1758", "Strix aluco (L.)", "Strix>aluco")],
        *[(label, "Strix aluco") for label in ("Strix aluco sylvatica", "Strix aluco ssp. aluco", "Strix aluco ssp.")],
        *[(label, "Strigidae") for label in ("Strix aluco or Asio otus", "Strix/Asio sp.", "cf. Strix")],
        ("Tyto alba / Asio otus", "Strigiformes"),
        ("unknown", "(root)"),
        *[(label, None) for label in ("Tytonidae>Asio", "Asio otus/capensis", "Strix aluco and Asio otus")],
        *[(label, None) for label in ("Strix aluco Asio otus", "Strix aluco Tyto", "Asio capensis (Smith, 1834)")],
    ],
)
def test_field_notation(read, label, node):
    assert meanings(read(OWLS), label) == [node]


def test_common_names_are_shortened_by_slashes_and_have_no_subspecies():
    tree = Hierarchy.from_edges([("Red fox", "foxes"), ("Grey fox", "foxes"), ("Badger", "badgers")])
    assert meanings(tree, "Red/Grey fox", "Red fox squirrel") == ["foxes", None]


@pytest.mark.parametrize(
    "value",
    [
        {"version": 7, "name": "owls", "children": [{"name": "barn"}, {"name": "tawny", "children": []}]},
        {"LabelName": "owls", "Subcategory": [{"LabelName": "barn"}, {"LabelName": "tawny"}]},
        {"owls": ["barn", "tawny"]},
        {"owls": {"barn": {}, "tawny": None}},
        [{"id": 1, "name": "owls"}, *({"id": n, "name": x, "parent_id": 1} for n, x in ((2, "barn"), (3, "tawny")))],
        [{"name": "barn", "parent": "owls"}, {"name": "tawny", "parent": "owls"}],
        {"categories": [{"name": "barn", "supercategory": "owls"}, {"name": "tawny", "supercategory": "owls"}]},
    ],
)
def test_other_programs_json_is_read(read, value):
    assert read(json.dumps(value), "tree.json").edges() == [("barn", "owls"), ("tawny", "owls")]


@pytest.mark.parametrize("text", ['{"version": 9, "classes": 4}', '[{"x": 1}]', "[]", "3", '{"owls": ['])
def test_other_json_is_refused_without_advice_to_upgrade(read, text):
    with pytest.raises(InputError, match=r"^tree.json(?!.*[Uu]pgrade)"):
        read(text, "tree.json")


@pytest.mark.parametrize("header", ["child,parent", "level 2,level 1"])
def test_a_tree_past_the_limit_is_refused_before_it_is_built(read, monkeypatch, header):
    monkeypatch.setattr(taxonomy, "MAX_NODES", 20)
    with pytest.raises(InputError, match="more than 20 rows"):
        read(header + "".join(f"\nleaf {number},top" for number in range(21)))


def test_the_readers_of_taxonomies_do_not_import_the_graph():
    for name in ("taxonomy", "ranks", "checklists", "lineages", "names"):
        module = ast.parse((REPOSITORY / f"src/everylabel/hierarchy/{name}.py").read_text())
        sources = {node.module for node in ast.walk(module) if isinstance(node, ast.ImportFrom)}
        assert not sources & {"everylabel.hierarchy", "everylabel.hierarchy.graph"}


@pytest.mark.parametrize(("name", "species"), [("ebird.csv", 11_167), ("darwin-core.csv", 244)])
def test_real_checklists_have_a_leaf_per_species(real_data, name, species):
    assert len(Hierarchy.read(real_data(f"exports/checklists/{name}")).leaves) == species


def test_a_name_that_was_pasted_with_hard_spaces_is_kept_with_its_author(read):
    name = "Asio otus (Linnaeus, 1758)".replace(" ", "\xa0")
    tree = read(f'family,scientificName\nStrigidae,"{name}"\nStrigidae,Asio flammeus\n')
    assert tree.index([name]) == tree.index(["Asio otus"])
