"""paper-frozen on NABirds' real hierarchy and labels, with generated images and a tiny backbone of random weights."""

import shutil

import pandas as pd
import pytest
from support.generated import TINY_BACKBONE, write_awkward_images, write_weights
from support.project import Project

from everylabel.studies.records.verify import verify_record

pytestmark = pytest.mark.slow


def write_small_nabirds(metadata, folder):
    """Keeps one training and one test image of each of the 555 classes."""
    shutil.copytree(metadata, folder)
    images, split = (
        pd.read_csv(folder / name, sep=" ", names=["id", column])
        for name, column in (("images.txt", "file"), ("train_test_split.txt", "is_train"))
    )
    kept = images.merge(split).assign(label=lambda rows: rows.file.str[:4]).drop_duplicates(["label", "is_train"])
    kept[["id", "file"]].to_csv(folder / "images.txt", sep=" ", header=False, index=False)
    write_awkward_images([folder / "images" / file for file in kept.file])


def test_paper_frozen_makes_its_three_tables_beside_the_published_figures(unpacked, tmp_path):
    project = Project(tmp_path)
    write_small_nabirds(unpacked("nabirds-metadata.tar.gz") / "nabirds", tmp_path / "data" / "nabirds")
    write_weights(tmp_path / "tiny.safetensors")
    project.snakemake(
        *("--configfile", "config/paper-frozen.yaml", "--config", "seeds=[0]"),
        f"training={{backbone: {TINY_BACKBONE}, weights: tiny.safetensors, image_size: 32, dimensions: 8}}",
        "noise={geometric: [], poisson: [1], relabel: []}",
    )
    results = tmp_path / "results" / "paper-frozen"
    assert len(pd.read_csv(results / "runs.csv")) == 3 * 2 * 2  # methods, noise settings, inaccuracies
    assert sorted(path.stem for path in results.glob("tables/table*.md")) == ["table2", "table3", "table4"]
    assert "CHILLAX, published on NABirds | 42.9 ± 0.4" in (results / "tables" / "table2.md").read_text()
    assert verify_record(results).differences == []
