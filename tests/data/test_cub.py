"""A miniature of CUB_200_2011.tgz: the dataset's 200 class names (Wah et al.), with generated images."""

import csv
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from support.generated import write_awkward_images
from support.project import REPOSITORY
from support.studies import read_study

from everylabel import InputError
from everylabel.common.archives import as_folder
from everylabel.studies.datasets.formats import FORMATS
from everylabel.studies.datasets.formats.birds import CUB, order_and_family
from everylabel.studies.plan import Plan

CLASSES = Path(__file__).with_name("cub-classes.txt")
FOLDERS = dict(line.split() for line in CLASSES.read_text().splitlines())


@pytest.fixture
def archive(tmp_path):
    root = tmp_path / "CUB_200_2011"
    listed = [(number, f"{FOLDERS[number]}/bird_{shot}.jpg") for number in ("1", "118", "129") for shot in range(3)]
    write_awkward_images([root / "images" / file for _, file in listed])
    shutil.copy(CLASSES, root / "classes.txt")
    numbers, files = zip(*listed, strict=True)
    for stem, values in (("images", files), ("image_class_labels", numbers), ("train_test_split", "011" * 3)):
        (root / f"{stem}.txt").write_text("".join(f"{image} {value}\n" for image, value in enumerate(values, 1)))
    with tarfile.open(tmp_path / "CUB_200_2011.tgz", "w:gz") as tar:
        tar.add(root, root.name)
        tar.add(CLASSES, "attributes.txt")  # the real one also lies beside the folder
    return tmp_path / "CUB_200_2011.tgz"


def test_the_archive_gives_200_classes_at_depth_4_and_the_official_split(archive):
    with as_folder(archive) as folder:
        tree = CUB.read_hierarchy(root := FORMATS["cub"].folder.find_root(folder))
        train, test = CUB.read_samples(root, tree)
        assert train.images.checked().digest != test.images.checked().digest
    assert sorted(tree.leaves, key=int) == list(FOLDERS)
    assert set(tree.depth[tree.leaf_nodes]) == {4}
    assert [tree.names[label] for label in test.labels] == ["Black footed Albatross", "House Sparrow", "Song Sparrow"]
    assert train.labels.tolist() == test.labels.repeat(2).tolist()
    above = {tree.nodes[node] for node in tree.ancestors[test.labels[1:2]].indices}
    assert above == {"118", "Sparrow (Passeridae)", "Passeridae", "Passeriformes", "Aves"}


def test_the_study_downloads_the_public_archive_unless_it_is_at_hand(archive, monkeypatch):
    study = read_study(REPOSITORY / "config" / "cub200.yaml")
    assert list(study.datasets) == ["cub200"]
    monkeypatch.setenv("EVERYLABEL_DATA", str(archive.parent / "nothing"))
    assert Plan(study).datasets["cub200"].location.is_download
    monkeypatch.setenv("EVERYLABEL_DATA", str(archive.parent))
    assert not Plan(study).datasets["cub200"].location.is_download


def test_another_bird_is_refused():
    with pytest.raises(InputError, match='"Common Ostrich" is no class'):
        order_and_family("Common Ostrich")


def test_orders_and_families_are_ebirds_wherever_it_has_the_name(real_data):
    def letters(name):
        return re.sub(r"'s|[^a-z]", "", name.lower())

    with real_data("exports/checklists/ebird.csv").open(encoding="utf-8") as stream:
        ebird = {letters(row["common_name"]): (row["order"], row["family"]) for row in csv.DictReader(stream)}
    names = [name for folder in FOLDERS.values() if letters(name := folder[4:].replace("_", " ")) in ebird]
    assert len(names) >= 175
    assert {name: order_and_family(name) for name in names} == {name: ebird[letters(name)] for name in names}
