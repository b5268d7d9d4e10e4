"""A Camtrap DP package and camtrapR's tables for a survey with awkward names. All data is generated."""

import re

import numpy as np
import pandas as pd
import pytest

import everylabel
from everylabel.hierarchy.conventions import kind_of

CLASSES = ["Vulpes vulpes", "non-human primate", "cyclist", "car"]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """One camera with twelve deployments, whose files lie outside the survey."""
    (survey := tmp_path_factory.mktemp("awkward") / "survey").mkdir()
    labels = [
        (f"../card/{n}.jpg", CLASSES[n % 4], "a__b", f"2025-05-{n // 4 + 1:02} {n % 4 + 2}:00") for n in range(48)
    ]
    pd.DataFrame(labels, columns=["image", "label", "group", "time"]).to_csv(survey / "labels.csv", index=False)
    np.save(survey / "features.npy", np.tile(np.eye(4, dtype=np.float32), (12, 1)))
    (survey / "hierarchy.csv").write_text("\n".join(CLASSES))
    days = "".join(f"a__b,2025-05-{day:02} 01:00,2025-05-{day:02} 20:00,51,4\n" for day in range(1, 13))
    (survey / "deployments.csv").write_text(f"camera,start,end,latitude,longitude\n{days}")
    both = "".join(f"both.jpg,{species},a__b,2025-05-01 12:00\n" for species in ("Vulpes vulpes", "Lepus europaeus"))
    (survey / "mixed.csv").write_text(f"image,label,group,time\n{both}")
    everylabel.fit(survey, survey.parent / "model")
    return survey, survey.parent / "model"


def test_a_new_package_has_lawful_paths_true_types_and_the_images_with_several_species(fitted, tmp_path):
    everylabel.export(*fitted, tmp_path, format="camtrap-dp")
    media, seen = (pd.read_csv(tmp_path / f"{name}.csv", keep_default_na=False) for name in ("media", "observations"))
    assert media.filePath.nunique() == 49
    assert not media.filePath.str.contains(r"^[./~]|\.\.").any()  # the standard's pattern
    by_people = seen[seen.classificationMethod == "human"]
    assert by_people.value_counts(["observationType", "scientificName"]).to_dict() == {
        ("animal", "Vulpes vulpes"): 13,
        ("animal", "Lepus europaeus"): 1,
        ("animal", "non-human primate"): 12,
        ("human", ""): 12,
        ("vehicle", ""): 12,
    }
    assert seen.observationID.is_unique


def test_camtrapr_finds_every_break_and_accepts_the_stations(fitted, tmp_path):
    everylabel.export(*fitted, tmp_path, format="camtrapr")
    cameras, records = (pd.read_csv(tmp_path / f"{name}_table.csv") for name in ("camera", "record"))
    for end in ("from", "to"):  # as `cameraOperation` looks for them
        assert sum(bool(re.search(rf"Problem\d\S{end}", column)) for column in cameras) == 11
    assert {*cameras.Station, *records.Station} == {"a--b"}


def test_a_class_is_of_the_kind_of_its_own_name_or_of_a_usual_one_above_it():
    paths = [("human", "jogger"), ("animal", "Homo"), ("Wildlife and people", "fox"), ("Hunter's hartebeest",)]
    assert [kind_of(*path) for path in paths] == ["person", "person", "animal", "animal"]
