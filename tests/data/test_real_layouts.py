"""The real metadata of NABirds, ILSVRC2012 and Tiny ImageNet, with generated images."""

import os
import shutil
import tarfile

import numpy as np
import pytest
from scipy.io import savemat
from support.generated import write_awkward_images

from everylabel.common.archives import unpack
from everylabel.hierarchy.wordnet import hypernym_closure
from everylabel.methods.hex import legal_states
from everylabel.noise import apply_noise, expected_depths
from everylabel.studies.datasets.formats.birds import NABirds
from everylabel.studies.datasets.formats.imagenet import TinyImageNetSample
from everylabel.studies.datasets.locate import Dataset
from everylabel.studies.imprecise.settings import Experiment

pytestmark = pytest.mark.xdist_group("real layouts")
VALIDATION = [f"ILSVRC2012_val_{number:08d}" for number in range(1, 13)]


def read_as_the_workflow_does(name, path, cache):
    """Without the official checksums, which generated archives cannot have."""
    dataset = Dataset(name, Experiment(path=str(path)), cache)
    location, layout = dataset.location, dataset.format
    if location.archives:
        unpack([(file, type(own)(own.name, into=own.into)) for file, own in location.archives], cache)
    root = layout.folder.find_root(location.folder or cache)
    tree = layout.reader().read_hierarchy(root)
    train, test = layout.reader().read_samples(root, tree)
    assert train.images.checked().digest != test.images.checked().digest
    return tree, train, test


def pack(path, *members):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for member in members:
            archive.add(member, member.name)
    return path


@pytest.fixture(scope="module")
def birds(unpacked):
    return unpacked("nabirds-metadata.tar.gz") / "nabirds"


@pytest.fixture(scope="module")
def imagenet(unpacked):
    return unpacked("ilsvrc2012-metadata.tar.gz") / "ilsvrc2012"


def test_nabirds_has_its_known_size_and_shares_of_precise_labels(birds):
    tree = NABirds.read_hierarchy(birds)
    train, test = NABirds.read_samples(birds, tree)
    assert np.bincount(tree.depth).tolist() == [1, 22, 228, 495, 265]
    assert (len(tree.leaves), len(set(tree.names)), len(train.labels), len(test.labels)) == (555, 743, 23_929, 24_633)
    shares = {"geometric": {0.5: 9.30, 0.8: 45.96, 0.9: 69.17, 0.95: 83.54}}
    shares["poisson"] = {1: 4.89, 2: 23.10, 3: 46.21, 4: 66.19}
    for model, by_level in shares.items():
        for level, share in by_level.items():
            drawn = apply_noise(tree, np.tile(train.labels, 10), model, level)
            assert 100 * tree.is_leaf[drawn].mean() == pytest.approx(share, abs=0.3)
            drawn_depths = np.bincount(tree.depth[drawn]) / len(drawn)
            assert expected_depths(tree, train.labels, model, level) == pytest.approx(drawn_depths, abs=0.004)


@pytest.mark.parametrize("layout", ["folder", "archive"])
def test_nabirds_reads_from_a_folder_and_from_an_archive(birds, tmp_path, layout):
    copy = shutil.copytree(birds, tmp_path / "nabirds")
    kept = (copy / "images.txt").read_text().splitlines()[:12]
    (copy / "images.txt").write_text("\n".join(kept))
    write_awkward_images([copy / "images" / line.split()[1] for line in kept])
    path = copy if layout == "folder" else pack(tmp_path / "nabirds.tar.gz", copy)
    tree, train, test = read_as_the_workflow_does("nabirds", path, tmp_path / "cache")
    assert len(train.labels) + len(test.labels) == 12
    for part in (train, test):  # an image lies in a folder named after its class
        assert [int(tree.nodes[label]) for label in part.labels] == [int(name[:4]) for name in part.images.names]


def test_the_closure_of_ilsvrc_has_the_expected_edges_and_hex_states(imagenet):
    tree = hypernym_closure((imagenet / "wnids.txt").read_text().split())
    expected = (imagenet / "hypernym_closure.child-parent.txt").read_text().splitlines()
    assert set(tree.edges()) == {tuple(line.split()) for line in expected}
    assert (len(tree), len(tree.leaves), tree.depth.max(), legal_states(tree).shape[0]) == (1860, 1000, 17, 2515)


@pytest.mark.parametrize("layout", ["archives", "class folders", "kaggle"])
def test_every_ilsvrc_layout_gives_the_same_dataset(imagenet, tmp_path, layout):
    wnids = (imagenet / "wnids.txt").read_text().split()
    truth = [line.split()[-1] for line in (imagenet / "val_wnids.txt").read_text().splitlines()]
    root = tmp_path / "copy"
    images = root / "ILSVRC" / "Data" / "CLS-LOC" if layout == "kaggle" else root
    write_awkward_images(samples := [tmp_path / f"{number}.JPEG" for number in range(4)])
    for number, wnid in enumerate(wnids):
        (images / "train" / wnid).mkdir(parents=True)
        os.link(samples[number % 4], images / "train" / wnid / f"{wnid}_1.JPEG")
    folders = [f"val/{wnid}" if layout == "class folders" else "val" for wnid in truth]
    write_awkward_images([images / folder / f"{name}.JPEG" for folder, name in zip(folders, VALIDATION, strict=False)])
    if layout == "kaggle":
        rows = [f"{name},{wnid} 1 2 3 4 " for name, wnid in zip(VALIDATION, truth, strict=False)]
        (root / "LOC_val_solution.csv").write_text("\n".join(["ImageId,PredictionString", *rows[::-1]]))
    if layout == "archives":
        root = official_archives(root, tmp_path / "archives", wnids, truth)

    tree, train, test = read_as_the_workflow_does("ilsvrc2012", root, tmp_path / "cache")
    assert len(tree) == 1860
    assert [tree.nodes[label] for label in train.labels] == sorted(wnids)
    assert [tree.nodes[label] for label in test.labels] == truth[:12]
    assert [path.stem for path in test.images.paths()] == VALIDATION


def official_archives(copy, folder, wnids, truth):
    data = copy / "ILSVRC2012_devkit_t12" / "data"
    data.mkdir(parents=True)
    ids = {wnid: number for number, wnid in enumerate(wnids[::-1], start=1)}  # the real ids are not sorted either
    synsets = np.array([(id_, wnid) for wnid, id_ in ids.items()], [("ILSVRC2012_ID", object), ("WNID", object)])
    savemat(data / "meta.mat", {"synsets": synsets})
    (data / "ILSVRC2012_validation_ground_truth.txt").write_text("".join(f"{ids[wnid]}\n" for wnid in truth))
    per_class = [pack(copy / "tars" / f"{wnid}.tar", *(copy / "train" / wnid).iterdir()) for wnid in wnids]
    pack(folder / "ILSVRC2012_img_train.tar", *per_class)
    pack(folder / "ILSVRC2012_img_val.tar", *(copy / "val").iterdir())
    pack(folder / "ILSVRC2012_devkit_t12.tar.gz", data.parent)
    return folder


@pytest.mark.slow
def test_the_tiny_imagenet_sample_is_cut_again_from_a_fuller_copy(unpacked):
    root = unpacked("tiny-imagenet-sample.tar.gz") / "tiny-imagenet-200"
    tree = TinyImageNetSample.read_hierarchy(root)
    assert (len(tree), len(tree.edges()), tree.depth.max()) == (543, 566, 17)
    before = [part.images.names for part in TinyImageNetSample.read_samples(root, tree)]
    wnid = tree.leaves[0]
    (root / "train" / wnid / "images" / f"{wnid}_100.JPEG").touch()  # sorts before _11 as text
    with (root / "val" / "val_annotations.txt").open("a") as annotations:
        annotations.write(f"val_10000.JPEG\t{wnid}\t0\t0\t9\t9\n")
    assert [part.images.names for part in TinyImageNetSample.read_samples(root, tree)] == before
    assert [len(names) for names in before] == [12_000, 4000]
