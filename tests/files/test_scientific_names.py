"""Homonyms, hybrids, subspecies, and the other forms in which zoologists and botanists write a name."""

import numpy as np
import pandas as pd
import pytest

from everylabel import Hierarchy
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher
from everylabel.survey.reading import match_labels

SPECIES = [
    *("Morus alba", "Morus rubra", "Morus indica", "Mentha ×piperita", "Mentha spicata", "Salix × rubens"),
    *("Salix xanthicola", "×Agropogon littoralis", "Isoëtes lacustris", "Coccinella 7-punctata", "Larus canus"),
    *("Larus fuscus", "Pelophylax esculentus", "Canis lupus", "Canis lupus familiaris"),
]
TREE = Hierarchy.from_edges((name, name.split()[0]) for name in SPECIES)
FORMS = {
    "Morus": [
        *("Morus alba × rubra", "Morus alba ×rubra", "Morus alba×rubra", "Morus alba xrubra", "Morus alba xindica"),
        *("Morus alba X M. rubra", "Morus alba ×Morus rubra", "Morus alba L. x rubra L.", "Morus alba hybrid"),
        *("Morus alba agg.", "Morus alba complex", "Morus alba species group", "Morus alba-group"),
        *("Morus sect. Morus", "Morus (Gomphomorus)", "Morus 'Illinois'"),
    ],
    "Morus alba": [
        *("Morus alba 'Pendula'", "Morus alba cv. Pendula", "Morus alba sensu lato", "Morus alba s. str."),
        *("Morus alba nothosubsp. tatarica", "Morus alba L. fo. pendula Dippel", "Morus alba sp. nov."),
        *("†Morus alba", "Morus (Morus) alba", "Morus alba af Klint, 1800", "Morus alba xanthocarpa"),
    ],
    "Mentha ×piperita": ["Mentha x piperita", "Mentha × piperita L.", "Mentha xpiperita", "Mentha piperita"],
    "Salix × rubens": ["Salix ×rubens", "Salix x rubens Schrank"],
    "Salix xanthicola": ["Salix xanthicola K.I.Chr."],
    "×Agropogon littoralis": ["x Agropogon littoralis (Sm.) C.E.Hubb.", "Agropogon littoralis"],
    "Isoëtes lacustris": ["Isoetes lacustris L."],
    "Coccinella 7-punctata": ["Coccinella 7-punctata Linnaeus, 1758"],
    "Larus fuscus": ["Larus f. graellsii", "L. f. graellsii", "Larus fuscus cf. graellsii", "Larus fuscus juv."],
    "Pelophylax esculentus": ["Pelophylax kl. esculentus"],
    "Canis lupus familiaris": ["Canis familiaris", "Canis lupus f. familiaris", "C. l. familiaris"],
    None: ["Morus alba × nigra", "Morus alba xnigra", "Mentha × gracilis"],
}


def test_each_form_means_its_node():
    wanted = {label: node for node, labels in FORMS.items() for label in labels}
    nodes = [None if node == UNKNOWN else TREE.nodes[node] for node in LabelMatcher(TREE).match(wanted)]
    assert dict(zip(wanted, nodes, strict=True)) == wanted


def observations(*taxa):
    """Each like "Animalia,Sulidae,Morus bassanus"."""
    header = "id,image_url,taxon_id,taxon_kingdom_name,taxon_family_name,scientific_name\n"
    return {"observations.csv": header + "".join(f"{n},{n}.jpg,{n},{taxon}\n" for n, taxon in enumerate(taxa))}


def above(tree, node):
    return set(np.array(tree.nodes)[tree.ancestors[tree.index([node])].indices])


@pytest.mark.parametrize("checklist", ["Araucariaceae,Agathis,montana", "Braconidae,Agathis,montana"])
def test_a_checklist_without_kingdoms_takes_no_namesake_from_another(converted, put, checklist):
    listing = put("list", {"a.csv": f"family,genus,species\n{checklist}\nMoraceae,Morus,alba\n"}) / "a.csv"
    taxa = "Plantae,Araucariaceae,Agathis montana", "Animalia,Braconidae,Agathis montana", ",Sulidae,Morus bassanus"
    result, tree = converted(observations(*taxa, "Plantae,Moraceae,Morus"), hierarchy=listing)
    families = [
        above(tree, label) & {"Araucariaceae", "Braconidae", "Sulidae", "Moraceae"} for label in result.labels.label
    ]
    assert families == [{"Araucariaceae"}, {"Braconidae"}, {"Sulidae"}, {"Moraceae"}]


def test_of_two_namesakes_in_a_checklist_the_exports_kingdom_chooses(converted, put):
    rows = "Plantae,Araucariaceae,Agathis,montana\nAnimalia,Braconidae,Agathis,montana\nPlantae,Moraceae,Morus,alba\n"
    listing = put("list", {"a.csv": "kingdom,family,genus,species\n" + rows}) / "a.csv"
    result, _ = converted(observations("Animalia,,Agathis montana", "Plantae,,Morus alba"), hierarchy=listing)
    assert result.labels.label[0] == "Agathis montana (Braconidae)"
    tree = Hierarchy.read(listing)
    assert tree.index(["Agathis montana (Agathis) 2"]) == tree.index(["Agathis montana (Braconidae)"])  # its old name


def test_an_exports_hybrids_are_one_class_and_its_doubts_are_coarse(converted):
    names = (
        "Morus alba",
        "Morus alba ×rubra",
        "Morus alba x rubra",
        "Morus cf. alba",
        "Morus alba/rubra",
        "Morus alba agg.",
    )
    result, tree = converted(observations(*(f",,{name}" for name in names)))
    assert result.labels.label.tolist() == ["Morus alba", *["Morus alba × rubra"] * 2, *["Morus"] * 3]
    assert set(tree.edges()) == {("Morus alba", "Morus"), ("Morus alba × rubra", "Morus")}


@pytest.mark.parametrize("checklist", [None, "genus,species\nCanis,lupus\nVulpes,vulpes\n"])
@pytest.mark.parametrize("subspecies", [["familiaris"], ["familiaris", "dingo"]])
def test_a_species_that_is_labelled_beside_its_subspecies_is_a_class_of_its_own(converted, put, checklist, subspecies):
    names = ["Canis lupus", "Vulpes vulpes", *(f"Canis lupus {name}" for name in subspecies)]
    listing = checklist and put("list", {"a.csv": checklist}) / "a.csv"
    result, tree = converted(observations(*(f",,{name}" for name in names)), hierarchy=listing)
    assert result.labels.label.tolist() == names
    assert set(tree.leaves) == set(names)


def test_a_table_of_votes_keeps_its_dogs_too_but_a_buck_is_no_subspecies(converted, put):
    rows = "Canis lupus,Canis\nRoe deer,deer\nRoe deer buck,Roe deer\nRoe deer doe,Roe deer\n"
    names = ["Canis lupus", "Canis lupus familiaris", "Roe deer", "Roe deer buck", "Roe deer doe"]
    votes = "image,label\n" + "".join(f"{number},{name}\n" for number, name in enumerate(names))
    result, tree = converted({"votes.csv": votes}, hierarchy=put("list", {"a.csv": "child,parent\n" + rows}) / "a.csv")
    assert result.labels.label.tolist() == names
    assert set(tree.leaves) == set(names) - {"Roe deer"}


def test_a_subspecies_that_a_checklist_lacks_counts_as_its_species_and_the_account_says_so(converted, put):
    listing = put("list", {"a.csv": "genus,species\nCanis,lupus\nVulpes,vulpes\n"}) / "a.csv"
    result, _ = converted(observations(",,Vulpes vulpes crucigera", ",,Canis lupus"), hierarchy=listing)
    assert result.labels.label.tolist() == ["Vulpes vulpes", "Canis lupus"]
    assert "Vulpes vulpes crucigera as Vulpes vulpes" in result.account


@pytest.mark.parametrize(
    "text",
    [
        "genus,species,subspecies\nCanis,lupus,\nCanis,lupus,familiaris\n",
        "scientific name\nCanis lupus\nCanis lupus familiaris\n",
    ],
)
def test_a_list_that_someone_typed_with_wolf_and_dog_has_both(put, text):
    assert Hierarchy.read(put("list", {"a.csv": text}) / "a.csv").leaves == ["Canis lupus", "Canis lupus familiaris"]


@pytest.mark.parametrize(
    ("dog", "warning"),
    [
        ([], 'counts as "Canis lupus"'),
        ([("Canis lupus familiaris", "Canis lupus")], 'the only class under "Canis lupus"'),
    ],
)
def test_a_hierarchy_that_cannot_tell_labelled_dogs_from_wolves_is_reported(tmp_path, caplog, dog, warning):
    tree = Hierarchy.from_edges([("Canis lupus", "Canis"), ("Canis aureus", "Canis"), *dog])
    labels = pd.Series(["Canis lupus", "Canis lupus familiaris"])
    match_labels(tree, labels, tmp_path / "hierarchy.csv")
    assert warning in caplog.text


SUBGENERA = {
    "by id": """taxonID,parentNameUsageID,scientificName,taxonRank
1,,Calathus,genus
2,1,"Calathus (Lindrothius) Kurnakov, 1961",subgenus
3,1,"Calathus (Calathus) Bonelli, 1810",subgenus
4,2,Calathus (Lindrothius) caucasicus,species
5,2,Calathus robustus,species
6,3,Calathus (Calathus) fuscipes,species
""",
    "by the names of species": """scientificName
Calathus (Lindrothius)
Calathus (Calathus)
Calathus (Lindrothius) caucasicus
Calathus (Lindrothius) robustus
Calathus (Calathus) fuscipes
""",
    "by a column": """genus,subgenus,scientificName,taxonRank
Calathus,Lindrothius,"Calathus (Lindrothius) Kurnakov, 1961",subgenus
Calathus,,Calathus (Calathus),subgenus
Calathus,Lindrothius,Calathus caucasicus,species
Calathus,Calathus (Lindrothius),Calathus robustus,species
Calathus,Calathus,Calathus fuscipes,species
""",
    "as botanists write them": """taxonID,parentNameUsageID,scientificName,taxonRank
1,,Calathus,genus
2,1,Calathus subg. Lindrothius (P.Beauv.) Heer,subgenus
3,1,Calathus subg. Calathus,subgenus
4,2,Calathus caucasicus,species
5,2,Calathus robustus,species
6,3,Calathus fuscipes,species
""",
}


@pytest.mark.parametrize("layout", SUBGENERA)
def test_a_subgenus_is_a_node_above_its_species(tmp_path, layout):
    (tmp_path / "taxa.csv").write_text(SUBGENERA[layout])
    matcher = LabelMatcher(tree := Hierarchy.read(tmp_path / "taxa.csv"))

    def species(label):
        return {tree.leaves[leaf].split()[1] for leaf in tree.leaves_under[matcher.candidates(label)].indices}

    for label in ("Calathus (Lindrothius)", "Calathus subg. Lindrothius", "Lindrothius"):
        assert species(label) == {"caucasicus", "robustus"}
    assert species("Calathus (Calathus)") == {"fuscipes"}
    assert species("Calathus") == species("Calathus sp.") == {"caucasicus", "robustus", "fuscipes"}
    assert species("Calathus (Lindrothius) robustus") == {"robustus"}


def test_a_genus_is_never_read_as_another_species_epithet():
    tree = Hierarchy.from_edges([("Tragelaphus oryx", "Tragelaphus"), ("Tragelaphus", "Bovidae"), ("Bos", "Bovidae")])
    for label in ("Oryx", "ORYX", "Oryx sp.", "oryx sp.", "Oryx?", "Bovidae>Oryx", "Oryx Blainville, 1816"):
        assert LabelMatcher(tree).candidates(label) == []
    assert LabelMatcher(tree).candidates("oryx") == tree.index(["Tragelaphus oryx"]).tolist()
    assert LabelMatcher(tree, epithets=False).candidates("oryx") == []
