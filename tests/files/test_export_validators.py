"""What `everylabel export` writes, before the validators of those who made the formats.

They bring many dependencies, so no extra installs them:
`pip install megadetector-utils pyecotaxa label-studio-sdk frictionless`.
"""

import json
import shutil

import pytest

from everylabel import Hierarchy
from everylabel.exchange.convert import convert
from everylabel.exchange.export import export

pytestmark = pytest.mark.slow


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


def test_frictionless_with_camtrap_dps_constraints(exported):
    """The package names its schemas by their addresses, so the constraints on the new rows are written out here."""
    frictionless = pytest.importorskip("frictionless")
    folder = exported("camtrap-dp", None)
    package = json.loads((folder / "datapackage.json").read_text())
    time = {"type": "datetime", "format": "%Y-%m-%dT%H:%M:%S%z"}
    types = ["animal", "human", "vehicle", "blank", "unknown", "unclassified"]
    fields = {
        "observationID": {"constraints": {"required": True, "unique": True}},
        **{name: time | {"constraints": {"required": True}} for name in ("eventStart", "eventEnd")},
        "observationLevel": {"constraints": {"required": True, "enum": ["media", "event"]}},
        "observationType": {"constraints": {"required": True, "enum": types}},
        "scientificName": {"constraints": {"enum": [taxon["scientificName"] for taxon in package["taxonomic"]]}},
        "classificationMethod": {"constraints": {"enum": ["human", "machine"]}},
        "classificationTimestamp": time,
        "classificationProbability": {"type": "number", "constraints": {"minimum": 0, "maximum": 1}},
    }
    for resource in package["resources"][:3]:
        header = (folder / resource["path"]).read_text().partition("\n")[0].split(",")
        resource["schema"] = {"fields": [{"name": name, "type": "string"} | fields.get(name, {}) for name in header]}
    package["resources"][2]["schema"]["foreignKeys"] = [
        {"fields": key, "reference": {"resource": table, "fields": key}}
        for key, table in (("deploymentID", "deployments"), ("mediaID", "media"))
    ]
    report = frictionless.Package({"resources": package["resources"][:3]}, basepath=str(folder)).validate()
    assert report.flatten(["rowNumber", "fieldName", "note"]) == []
    assert report.tasks[2].stats["rows"] > 549 + 300
