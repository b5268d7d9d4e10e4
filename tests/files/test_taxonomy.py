import logging

import openpyxl
import pytest

from everylabel import Hierarchy, InputError
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher
from everylabel.studies.datasets.formats.table import read_hierarchy

GULLS = {
    ("Laridae", "Charadriiformes"),
    ("Larus", "Laridae"),
    ("Sterna", "Laridae"),
    ("Larus fuscus", "Larus"),
    ("Larus canus", "Larus"),
    ("Sterna hirundo", "Sterna"),
}
HEADER = "order,family,genus,species\n"
TWO_ROWS = "Charadriiformes,Laridae,Larus,fuscus\nCharadriiformes,Laridae,Sterna,hirundo\n"
ROWS = [*TWO_ROWS.splitlines(), "Charadriiformes,Laridae,Larus,canus"]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "hierarchy.csv").write_text(text)
        return Hierarchy.read(tmp_path / "hierarchy.csv")

    return read


@pytest.mark.parametrize(
    "rows",
    [
        "Charadriiformes,Laridae,Larus,canus",
        "Charadriiformes,Laridae,Larus,Larus canus",
        "Charadriiformes,Laridae,Larus,L. canus",
        "Charadriiformes,,Larus,canus",
        "Charadriiformes,NA,larus,canus",
        ",,Larus,canus",
        "Charadriiformes,Laridae,,Larus canus",
        "Charadriiformes,Laridae,Larus,canus\nCharadriiformes,Laridae,Larus,sp.\nCharadriiformes,Laridae,,",
        "Charadriiformes,Laridae,Larus,canus\nCharadriiformes,Laridae,Larus,Larus spp.\n,Laridae,,Laridae sp.",
    ],
)
def test_ways_to_list_a_species_give_one_tree(read, rows):
    assert set(read(HEADER + TWO_ROWS + rows).edges()) == GULLS


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "Charadriiformes,Laridae,Larus,fuscus\n,,,canus\n,,Sterna,hirundo\n",
        "Author;Species;GENUS;Order;Family\nL., 1758;fuscus;Larus;Charadriiformes;Laridae\n"
        "L.;canus;Larus;Charadriiformes;Laridae\n;hirundo;Sterna;Charadriiformes;Laridae\n",
        "order,family,scientificName\n"
        + "".join(f"Charadriiformes,Laridae,{name}\n" for name in ("Larus fuscus", "Larus canus", "Sterna hirundo")),
        "child,parent\nCharadriiformes,NA\nLarus sp.,Larus\n" + "".join(f"{c},{p.lower()}\n" for c, p in sorted(GULLS)),
        "category,"
        + HEADER
        + "".join(f"{status},{row}\n" for status, row in zip(("LC", "EN", "LC"), ROWS, strict=True)),
        "child,parent\nsp.,Sterna\nCharadriiformes,Charadriiformes\n" + "".join(f"{c},{p}\n" for c, p in sorted(GULLS)),
    ],
    ids=["outline", "shuffled columns", "scientific names", "loosely typed parents", "Red List", "own parent"],
)
def test_layouts_give_one_tree(read, text):
    assert set(read(text).edges()) == GULLS


def test_a_workbook_with_a_title_merged_cells_and_a_sheet_of_notes(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet()
    for row in [["Checklist"], [], ["Order", "Family", "Genus", "Species"]]:
        sheet.append(row)
    for row in [("Laridae", "Larus", "fuscus"), (None, None, "canus"), (None, "Sterna", "hirundo")]:
        sheet.append(["Charadriiformes", *row])
    for cells in ("A1:D1", "B4:B6", "C4:C5"):
        sheet.merge_cells(cells)
    workbook.save(tmp_path / "hierarchy.xlsx")
    assert set(Hierarchy.read(tmp_path / "hierarchy.xlsx").edges()) == GULLS


def test_top_nodes_go_under_an_added_root_even_without_children(read):
    tree = read("child,parent\ncat,animal\ndog,animal\nempty frame,\n")
    assert set(tree.edges()) == {("cat", "animal"), ("dog", "animal"), ("animal", "(root)"), ("empty frame", "(root)")}


def test_ids_that_a_spreadsheet_turned_into_decimals_still_join(read):
    assert set(read("child,parent\n1,\n2,1.0\n3,1.0\n").edges()) == {("2", "1"), ("3", "1")}


def test_numbered_levels_go_by_their_number(read):
    tree = read("level 10,level 2\nhammer,tools\nsaw,tools\n")
    assert (tree.nodes[0], tree.leaves) == ("tools", ["hammer", "saw"])


def test_common_names_are_not_taken_for_epithets(read):
    tree = read("genus,species\nLarus,herring gull\nLarus,mew gull\nAnas,mallard\n")
    assert tree.leaves == ["herring gull", "mallard", "mew gull"]


def test_tautonyms_subspecies_and_morphospecies_are_classes(read):
    tree = read("genus,species,subspecies\nGorilla,gorilla,gorilla\nGorilla,gorilla,diehli\nGorilla,sp. 1,\n")
    assert set(tree.leaves) == {"Gorilla gorilla gorilla", "Gorilla gorilla diehli", "Gorilla sp. 1"}


def test_a_scientific_name_may_be_that_of_the_rows_genus_or_family(read):
    rows = "Laridae,,Laridae\nLaridae,Larus,Larus\nLaridae,Larus,Larus fuscus\nLaridae,Larus,Larus canus\n"
    edges = read("family,genus,scientificName\n" + rows).edges()
    assert set(edges) == {("Larus", "Laridae"), ("Larus fuscus", "Larus"), ("Larus canus", "Larus")}


def test_an_epithet_without_a_genus_is_pointed_out(read, caplog):
    with caplog.at_level(logging.INFO, logger="everylabel"):
        read(HEADER + TWO_ROWS)
        assert "no genus" not in caplog.text
        read(HEADER + TWO_ROWS + ",,,canus\n")
    assert 'Line 4: "canus" has no genus' in caplog.text


@pytest.mark.parametrize("mulberries", ["Morus", "Morus (Moraceae)"])
def test_a_homonym_is_two_nodes(read, mulberries):
    tree = read(f"family,genus,species\nSulidae,Morus,bassanus\nMoraceae,{mulberries},alba\n")
    assert ("Morus alba", "Morus (Moraceae)") in tree.edges()
    assert tree.nodes[tree.lowest_common_ancestor(*tree.index(["Morus alba", "Morus bassanus"]))[0]] == "(root)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("genus,species\nAnhinga,Anhinga\nAnhinga,Darter\nSula,Booby\n", r"line 2.*Anhinga \(species\)"),
        ("child,parent\n40,40\n41,40\n71,70\n72,70\n", 'line 2: "40" is its own parent'),
        ("id,parent_id,name\n1,2,hen\n2,1,egg\n", "line 2.*own ancestors"),
        ("child,parent\na,top\nb,top\na,a\n", "line 4.*its own parent"),
        ('child,parent,notes\na,top,"big\nb,top,\nc,top,\n', "line 2.*quotation mark"),
        ("make,model\nFord,Ka\n", "level 1, level 2"),
        (HEADER, "no rows"),
        (HEADER + "NA,NA,NA,NA\n", "two leaves"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_name_with_two_parents_is_one_class_and_the_user_is_told(tmp_path, caplog):
    (tmp_path / "hierarchy.csv").write_text("child,parent\nalba,Morus\nalba,Ardea\nnigra,Morus\n")
    with caplog.at_level(logging.WARNING):
        assert read_hierarchy(tmp_path).leaves == ["alba", "nigra"]
    assert 'rename one, as in "alba (Morus)"' in caplog.text


@pytest.mark.parametrize(
    ("label", "node"),
    [
        *[(label, "Larus") for label in ("Larus sp.", "larus SPP.", "Larus sp", "Larus_sp.", "Larus spec.")],
        *[(label, "Larus fuscus") for label in ("fuscus", "L. fuscus", "larus  Fuscus", "Larus_fuscus", "LBB Gull")],
        *[(label, "(root)") for label in ("", "NA", "?")],
        ("Laridae gen. sp.", "Laridae"),
        ("Ardea alba", "Ardea alba"),
        ("12.0", "12"),
        *[(label, None) for label in ("alba", "Larus sp. 2", "Larus marinus", "sp.", "Sterna sp.", "12.5")],
    ],
)
def test_what_a_label_means(read, label, node):
    tree = read("family,genus,species\nLaridae,Larus,fuscus\nLaridae,Gygis,alba\nArdeidae,Ardea,alba\n12,,\n")
    tree.other_names.append(("LBB Gull", "Larus fuscus"))
    (found,) = LabelMatcher(tree).match([label])
    assert (None if found == UNKNOWN else tree.nodes[found]) == node


def test_a_shared_epithet_is_explained(read):
    matcher = LabelMatcher(read("genus,species\nGygis,alba\nArdea,alba\n"))
    assert matcher.explain("alba", "the list").endswith('Write "Ardea alba" or "Gygis alba".')


def test_empty_frames_and_people_need_only_a_common_name(tmp_path):
    rows = "family,genus,species,common name\nCanidae,Vulpes,vulpes,fox\nSuidae,Sus,scrofa,boar\nFelidae,Lynx,lynx,\n"
    (tmp_path / "hierarchy.csv").write_text(rows + ",,,human\n,,,Empty\n,,,unknown animal\n")
    tree = Hierarchy.read(tmp_path / "hierarchy.csv")
    assert set(tree.leaves) == {"Vulpes vulpes", "Sus scrofa", "Lynx lynx", "human", "Empty"}
