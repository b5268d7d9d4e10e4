"""What `everylabel export` writes, before the validators of those who made the formats.

They bring many dependencies, so no extra installs them:
`pip install megadetector-utils pyecotaxa label-studio-sdk frictionless`.
"""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import everylabel
from everylabel import Hierarchy
from everylabel.exchange.convert import convert
from everylabel.exchange.export import export

pytestmark = pytest.mark.slow
TIME = "%Y-%m-%dT%H:%M:%S%z"


@pytest.fixture
def exported(real_data, model_that_says, tmp_path):
    """A real export in some format, with every node of its hierarchy as the result for some image."""

    def exported(name, format):
        convert(real_data(f"exports/{name}"), survey := tmp_path / "survey")
        model = model_that_says(survey, *Hierarchy.read(survey / "hierarchy.csv").nodes)
        export(survey, model, tmp_path / "back", format=format)
        return tmp_path / "back"

    return exported


def test_megadetectors_validator(exported):
    validator = pytest.importorskip("megadetector.postprocessing.validate_batch_results")
    found = validator.validate_batch_results(str(exported("camtrap-dp", "megadetector") / "results.json"))
    assert (found["validation_results"]["errors"], found["validation_results"]["warnings"]) == ([], [])
    assert found["validation_results"]["detection_category_id_to_count"].keys() == {"1", "2", "3"}


@pytest.mark.parametrize(("name", "objects"), [("ecotaxa", 99), ("camtrap-dp", 383)])
def test_pyecotaxas_validator(exported, tmp_path, name, objects):
    pyecotaxa = pytest.importorskip("pyecotaxa.archive")
    with pyecotaxa.Archive(shutil.make_archive(tmp_path / "update", "zip", exported(name, "ecotaxa"))) as archive:
        archive.validate()
        assert [len(table) for _, table in archive.iter_tsv()] == [objects]


def test_label_studios_validator(exported):
    sdk = pytest.importorskip("label_studio_sdk.label_interface")
    folder = exported("ecotaxa", "label-studio")
    interface = sdk.LabelInterface((folder / "labeling_config.xml").read_text())
    interface.validate()
    predictions = [own for task in json.loads((folder / "tasks.json").read_text()) for own in task["predictions"]]
    assert len(predictions) > 90
    assert [error for own in predictions for error in interface.validate_prediction(own, return_errors=True)] == []


def camtrap_dp_faults(folder):
    """What Frictionless finds. A package names its schemas by their addresses, so their constraints stand here."""
    frictionless = pytest.importorskip("frictionless")
    package = json.loads((folder / "datapackage.json").read_text())

    def field(kind="string", **constraints):
        return {"type": kind, "constraints": constraints} | ({"format": TIME} if kind == "datetime" else {})

    key, text, time = field(required=True, unique=True), field(required=True), field("datetime", required=True)
    types = ["animal", "human", "vehicle", "blank", "unknown", "unclassified"]
    tables = {
        "deployments": {
            "deploymentID": key,
            "latitude": field("number", required=True, minimum=-90, maximum=90),
            "longitude": field("number", required=True, minimum=-180, maximum=180),
            "deploymentStart": time,
            "deploymentEnd": time,
        },
        "media": {
            "mediaID": key,
            "deploymentID": text,
            "timestamp": time,
            "filePath": field(required=True, pattern=r"^(?=^[^./~])(^((?!\.{2}).)*$).*$"),
            "filePublic": field("boolean", required=True),
            "fileMediatype": field(required=True, pattern="^(image|video|audio)/.*$"),
        },
        "observations": {
            "observationID": key,
            "deploymentID": text,
            "eventStart": time,
            "eventEnd": time,
            "observationLevel": field(required=True, enum=["media", "event"]),
            "observationType": field(required=True, enum=types),
            "scientificName": field(enum=[taxon["scientificName"] for taxon in package["taxonomic"]]),
            "count": field("integer", minimum=1),
            "classificationMethod": field(enum=["human", "machine"]),
            "classificationTimestamp": field("datetime"),
            "classificationProbability": field("number", minimum=0, maximum=1),
        },
    }
    keys = [("deploymentID", "deployments"), ("mediaID", "media")]
    references = [{"fields": key, "reference": {"resource": table, "fields": key}} for key, table in keys]
    for earlier, resource in enumerate(resources := package["resources"][:3]):
        header = (folder / resource["path"]).read_text().partition("\n")[0].split(",")
        fields = [{"name": name} | tables[resource["name"]].get(name, field()) for name in header]
        resource["schema"] = {"fields": fields, "foreignKeys": references[:earlier]}
    report = frictionless.Package({"resources": resources}, basepath=str(folder)).validate()
    assert report.tasks[2].stats["rows"] > 100
    return report.flatten(["rowNumber", "fieldName", "note"])


def test_frictionless_on_a_package_that_goes_back(exported):
    assert camtrap_dp_faults(exported("camtrap-dp", None)) == []


def test_frictionless_on_a_new_package(real_data, tmp_path):
    pytest.importorskip("frictionless")
    labels = convert(real_data("exports/wildlife-insights"), survey := tmp_path / "survey").labels
    classes = pd.factorize(labels.drop_duplicates("image").label)[0]
    np.save(survey / "features.npy", np.eye(classes.max() + 1, dtype=np.float32)[classes])
    everylabel.fit(survey, tmp_path / "model")
    export(survey, tmp_path / "model", tmp_path / "package", format="camtrap-dp")
    assert camtrap_dp_faults(tmp_path / "package") == []
