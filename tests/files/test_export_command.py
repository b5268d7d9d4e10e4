"""`everylabel export`: results go back into a tool's format, nothing else in it changes, and `convert` reads it."""

import csv
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import everylabel
from everylabel import InputError
from everylabel.exchange.convert import convert
from everylabel.exchange.export import export

PLAIN = {
    "hierarchy.csv": "child,parent\nfox,mammal\nhérisson,mammal\nempty,\nperson,\n",
    "labels.csv": "image,label\na.jpg,mammal\nb b.jpg,\nc.jpg,\nd.jpg,\n",
    **dict.fromkeys(["images/a.jpg", "images/b b.jpg", "images/c.jpg", "images/d.jpg"], ""),
}


def table(path, separator=","):
    with path.open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream, delimiter=separator))


def ours(result):
    sheet = result.suggestions[result.suggestions.source == "everylabel"]
    assert set(sheet.score) <= {0.95, 1}
    return sheet.label.tolist()


PACKAGE = {
    "datapackage.json": {
        "profile": "camtrap-dp-profile.json",
        "resources": [{"name": "observations", "path": "observations.csv", "bytes": 9}, {"name": "x", "path": "x.csv"}],
        "project": {"observationLevel": ["event"]},
        "taxonomic": [{"scientificName": "Sus scrofa L.", "family": "Suidae"}],
    },
    "media.csv": "mediaID,deploymentID,timestamp,filePath\r\n"
    + "".join(f"m{n},d,2024-05-01T12:00:0{n}+02:00,media/{n}.jpg\r\n" for n in range(5)),
    "observations.csv": """\
observationID,deploymentID,mediaID,eventID,eventStart,eventEnd,observationLevel,observationType,scientificName,observationComments
everylabel-m0,d,,e1,2024-05-01T10:00:00Z,2024-05-01T10:00:01Z,event,animal,Sus scrofa L.," =two, ""big"" "
o2,d,,e2,2024-05-01T10:00:02Z,2024-05-01T10:00:02Z,event,blank,,NA
o3,d,,e3,2024-05-01T10:00:03Z,2024-05-01T10:00:04Z,event,human,,
""",
    "x.csv": "a\n1\n",
    "media/0.jpg": "photograph",
}


def test_a_package_gains_machine_observations_and_keeps_everything_else(converted, model_that_says, tmp_path):
    before, _ = converted(PACKAGE)
    model = model_that_says(tmp_path / "out", "Sus scrofa", "Suidae", "blank", "human", "")
    for _ in range(2):
        account = export(tmp_path / "out", model, out := tmp_path / "back").account
    assert "1 image got no class" in account
    old, new = table(tmp_path / "export/observations.csv"), table(out / "observations.csv")
    assert [{name: row[name] for name in old[0]} for row in new[:3]] == old
    assert [(row["mediaID"], row["eventID"], row["observationType"], row["scientificName"]) for row in new[3:]] == [
        *[("m0", "e1", "animal", "Sus scrofa L."), ("m1", "e1", "animal", "Suidae")],
        *[("m2", "e2", "blank", ""), ("m3", "e3", "human", "")],
    ]
    assert {(row["classificationMethod"], row["observationLevel"]) for row in new[3:]} == {("machine", "media")}
    assert len({row["observationID"] for row in new}) == 7
    for name in ("media.csv", "x.csv", "media/0.jpg"):
        assert (out / name).read_bytes() == (tmp_path / "export" / name).read_bytes()
    descriptor = json.loads((out / "datapackage.json").read_text())
    assert descriptor["taxonomic"][1:] == [{"scientificName": "Suidae", "taxonRank": "family"}]
    assert descriptor["project"]["observationLevel"] == ["event", "media"]
    assert "bytes" not in descriptor["resources"][0]

    after = convert(out, tmp_path / "again")
    pd.testing.assert_frame_equal(after.labels, before.labels)
    assert ours(after) == ["Sus scrofa", "Suidae", "blank", "human"]
    export(tmp_path / "again", model_that_says(tmp_path / "again", "blank"), tmp_path / "third")
    assert [row["observationType"] for row in table(tmp_path / "third/observations.csv")[3:]] == ["blank"] * 5


OBJECTS = """\
object_id,objid,object_area,object_annotation_status,object_annotation_category,object_annotation_category_id,object_annotation_hierarchy,object_annotation_person_name
a,1,1.50,validated,egg<Copepoda,7,living>Copepoda>egg,Zoë
b,2,2,dubious,Salpida,8,living>Salpida,Ann
c,3,3,predicted,Salpida,8,living>Salpida,Ann
d,4,4,,,,,
e,5,5,predicted,Salpida,8,living>Salpida,
f,6,6,validated,Calanidae,9,living>Copepoda>Calanidae,Ann
""".replace(",", "\t")


def test_ecotaxa_gets_predictions_only_for_objects_that_no_person_has_classified(converted, model_that_says, tmp_path):
    before, _ = converted({"objects.tsv": OBJECTS})
    model = model_that_says(tmp_path / "out", "Salpida", "egg", "egg", "Copepoda", "", "egg")
    assert "imports no such columns: objid" in export(tmp_path / "out", model, tmp_path / "back").account
    path = tmp_path / "back/ecotaxa_objects.tsv"
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    types, *rows = table(path, "\t")
    assert (types["object_id"], types["object_area"]) == ("[t]", "[f]")
    assert [list(row.values())[1:5] for row in rows] == [
        *[["1.50", "validated", "egg<Copepoda", "7"], ["2", "dubious", "Salpida", "8"]],
        *[["3", "predicted", "egg<Copepoda", "7"], ["4", "predicted", "Copepoda", ""]],
        *[["5", "predicted", "Salpida", "8"], ["6", "validated", "Calanidae", "9"]],
    ]
    assert [row["object_annotation_person_name"] for row in rows] == ["Zoë", "Ann", "", "", "", "Ann"]
    assert rows[0]["object_everylabel_category"] == "Salpida"
    after = convert(path)
    pd.testing.assert_frame_equal(after.labels, before.labels)
    assert ours(after) == ["egg", "Copepoda"]


@pytest.mark.parametrize(
    ("kind", "values", "said", "written"),
    [
        ("choices", ["owl", "bat"], "bat", ["bat"]),
        ("choices", [["bird", "owl"], ["bat"]], "owl", [["bird", "owl"]]),
        ("taxonomy", [["bird", "owl"], ["bat"]], "bird", [["bird"]]),
        ("rectanglelabels", ["owl", "bat"], "owl", ["owl"]),
    ],
)
def test_label_studio_gets_predictions_for_its_own_control(
    converted, model_that_says, tmp_path, kind, values, said, written
):
    results = [{"from_name": "Kind", "to_name": "photo", "type": kind, "value": {kind: [value]}} for value in values]
    tasks = [
        {
            "id": n,
            "data": {"photo": f"{n}.jpg"},
            "meta": {"a": n},
            "annotations": [{"completed_by": 1, "result": [own]}],
        }
        for n, own in enumerate(results, start=1)
    ]
    before, _ = converted({"project.json": tasks})
    export(tmp_path / "out", model_that_says(tmp_path / "out", said), tmp_path / "back")
    new = json.loads((tmp_path / "back/tasks.json").read_text())
    (prediction,), _ = (task.pop("predictions") for task in new)
    assert new == tasks
    (result,) = prediction["result"]
    assert (result["from_name"], result["to_name"], result["value"][kind]) == ("Kind", "photo", written)
    assert json.loads((tmp_path / "back/predictions.json").read_text())[0] == {"task": 1, **prediction}
    after = convert(tmp_path / "back")
    pd.testing.assert_frame_equal(after.labels, before.labels)
    assert ours(after) == [said] * 2


def test_label_studios_csv_comes_back_as_whole_tasks(converted, model_that_says, tmp_path):
    rows = "2,7,n,1,a.jpg,owl,1\n1,8,n,1,a.jpg,bat,1\n,,s,2,b.jpg,,\n"
    before, _ = converted({"a.csv": "annotation_id,annotator,Bay,id,image,Kind,lead_time\n" + rows})
    export(tmp_path / "out", model_that_says(tmp_path / "out", "owl"), tmp_path / "tasks.json")
    first, second = json.loads((tmp_path / "tasks.json").read_text())
    assert (first["data"], len(first["annotations"]), second["id"]) == ({"Bay": "n", "image": "a.jpg"}, 2, 2)
    assert second["predictions"][0]["result"][0]["from_name"] == "Kind"
    pd.testing.assert_frame_equal(convert(tmp_path / "tasks.json").labels, before.labels)


@pytest.mark.parametrize(
    ("format", "labels"),
    [
        ("megadetector", ["hérisson", "blank", "person"]),
        ("Label Studio", ["hérisson", "empty", "person"]),
        ("ecotaxa", ["empty", "person"]),
    ],
)
def test_any_survey_can_be_written_in_a_format_that_is_named(put, model_that_says, tmp_path, format, labels):
    model = model_that_says(survey := put("survey", PLAIN), "hérisson", "empty", "person", "")
    export(survey, model, tmp_path / "back", format=format)
    assert ours(convert(tmp_path / "back")) == labels
    assert (
        export(survey, model, tmp_path / "back", format=format, best_leaf=True).results.confidence.tolist() == [0.5] * 4
    )


def test_timelapse_gets_its_own_paths_and_no_unsure_image_as_a_blank(converted, model_that_says, tmp_path):
    rows = "File,RelativePath,Species\n1.JPG,a\\b,fox\n2.JPG,a,empty\n3.JPG,a,\n"
    converted({"data.csv": rows, "a/b/1.JPG": ""})
    export(tmp_path / "out", model_that_says(tmp_path / "out", "fox", "empty", ""), tmp_path / "back.json")
    images = json.loads((tmp_path / "back.json").read_text())["images"]
    assert {image["file"]: len(image["detections"]) for image in images} == {"a/b/1.JPG": 1, "a/2.JPG": 0}


def test_a_detectors_boxes_and_an_earlier_classifiers_classes_survive(converted, model_that_says, tmp_path):
    box = {"category": "1", "conf": 0.5, "bbox": [0.1, 0.2, 0.3, 0.4]}
    images = [{"file": f"{n}.jpg", "detections": [box | {"classifications": [[str(n), 0.75]]}]} for n in range(2)]
    names = {"detection_categories": {"1": "animal"}, "classification_categories": {"0": "fox", "1": "owl"}}
    converted(
        {"md.json": {"info": {"format_version": "1.6"}, **names, "images": [*images, {"file": "x", "failure": "!"}]}}
    )
    export(tmp_path / "out", model_that_says(tmp_path / "out", "owl"), tmp_path / "back")
    first, _, failed = json.loads((tmp_path / "back/md.json").read_text())["images"]
    assert first["detections"] == [box | {"classifications": [["1", 0.95]], "previous_classifications": [["0", 0.75]]}]
    assert failed == {"file": "x", "failure": "!"}


def test_what_cannot_be_written_is_refused_and_no_file_of_the_users_is_replaced(
    converted, put, model_that_says, tmp_path
):
    converted(PACKAGE)
    model, survey = model_that_says(tmp_path / "out", "blank"), put("survey", PLAIN)
    with pytest.raises(InputError, match="is your own"):
        export(tmp_path / "out", model, tmp_path / "export")
    with pytest.raises(InputError, match="has none of the images"):
        export(survey, model, tmp_path / "back", format="ecotaxa")
    model = model_that_says(survey, "fox")
    for format, message in {
        None: "Choose --format",
        "camtrap-dp": "places and times",
        "ecotax": "Did you mean",
    }.items():
        with pytest.raises(InputError, match=message):
            export(survey, model, tmp_path / "back", format=format)
    assert not (tmp_path / "back").exists()
    zipfile.ZipFile(put("mine", {}) / "original.zip", "w").close()
    with pytest.raises(InputError, match="is your own"):
        convert(tmp_path / "export", tmp_path / "mine")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "file", "separator"), [("camtrap-dp", "observations.csv", ","), ("ecotaxa", "ecotaxa_export.tsv", "\t")]
)
def test_real_exports_make_the_round_trip_through_a_fit(real_data, tmp_path, name, file, separator):
    """The exports come without their images, so the features are invented: a cluster for each label."""
    source, survey = real_data(f"exports/{name}"), tmp_path / "survey"
    before = convert(source, survey)
    clusters = pd.factorize(before.labels.drop_duplicates("image").label)[0]
    np.save(
        survey / "features.npy", 8 * np.eye(16)[clusters] + np.random.default_rng(0).normal(size=(len(clusters), 16))
    )
    everylabel.fit(survey, tmp_path / "model")
    results = everylabel.export(survey, tmp_path / "model", tmp_path / "back")
    assert (results.label != "").mean() > 0.8

    old, new = table(source / file, separator), table(tmp_path / "back" / file, separator)
    new = new[1:] if name == "ecotaxa" else new[: len(old)]
    assert [{column: row[column] for column in old[0]} for row in new] == old
    after = convert(tmp_path / "back", tmp_path / "again")
    pd.testing.assert_frame_equal(after.labels, before.labels)
    if name == "camtrap-dp":
        suggested = after.suggestions[after.suggestions.source == "everylabel"]
        assert suggested.label.tolist() == results.label[results.label != ""].tolist()
