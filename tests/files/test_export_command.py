"""`everylabel export`: results go back into a tool's format, nothing else in it changes, and `convert` reads it."""

import csv
import json
import zipfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import everylabel
from everylabel import InputError
from everylabel.counts import records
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
    return sheet.label[sheet.score.isin([0.95, 1])].tolist()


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
        *[("m2", "e2", "blank", ""), ("m3", "e3", "human", ""), ("m4", "e3", "unknown", "")],
    ]
    assert {(row["classificationMethod"], row["observationLevel"]) for row in new[3:]} == {("machine", "media")}
    assert len({row["observationID"] for row in new}) == 8
    media = table(out / "media.csv")
    assert [row.pop("filePublic") for row in media] == ["", "", "", "false", "false"]  # those with a person
    assert media == table(tmp_path / "export/media.csv")
    for name in ("x.csv", "media/0.jpg"):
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


def test_ecotaxa_gets_no_column_whose_import_could_undo_a_validation(converted, model_that_says, tmp_path):
    converted({"objects.tsv": OBJECTS})
    model = model_that_says(tmp_path / "out", "Salpida", "egg", "egg", "Copepoda", "", "egg")
    export(tmp_path / "out", model, tmp_path / "back", format="ecotaxa-predictions")
    export(tmp_path / "out", model, tmp_path / "back")
    (path,) = (tmp_path / "back").glob("*.tsv")
    assert [line.split("\t") for line in path.read_text().splitlines()] == [
        ["object_id", "object_everylabel_category", "object_everylabel_confidence"],
        *[["[t]", "[t]", "[f]"], ["a", "Salpida", "0.95"], ["b", "egg<Copepoda", "0.95"]],
        *[["c", "egg<Copepoda", "0.95"], ["d", "Copepoda", "0.95"], ["e", "", ""], ["f", "egg<Copepoda", "0.95"]],
    ]
    assert ours(convert(path)) == ["Salpida", "egg", "egg", "Copepoda", "egg"]


@pytest.mark.parametrize(("said", "name", "ids"), [("egg", "egg<Copepoda", "7"), ("Copepoda", "Copepoda", None)])
def test_ecotaxa_gets_predictions_only_for_objects_that_no_person_has_classified(
    converted, model_that_says, tmp_path, said, name, ids
):
    converted({"objects.tsv": OBJECTS})
    export(tmp_path / "out", model_that_says(tmp_path / "out", said), tmp_path / "back", format="ecotaxa-predictions")
    others, predicted = (table(path, "\t")[1:] for path in sorted((tmp_path / "back").glob("*.tsv")))
    assert [row["object_id"] for row in others] == ["a", "b", "f"]
    assert not any("annotation" in column for column in others[0])
    columns = "object_id", "object_annotation_status", "object_annotation_category", "object_annotation_category_id"
    assert [tuple(map(row.get, columns)) for row in predicted] == [(key, "predicted", name, ids) for key in "cde"]


def test_a_new_ecotaxa_project_gets_each_name_as_it_is(put, model_that_says, tmp_path):
    survey = put("survey", {"hierarchy.csv": "=1+1\nsalpé\n", "labels.csv": "image,label\n=a.jpg,=1+1\nb.jpg,\n"})
    export(survey, model_that_says(survey, "salpé"), tmp_path / "back.tsv", format="ecotaxa")
    assert (tmp_path / "back.tsv").read_bytes().startswith(b"\xef\xbb\xbf")  # or EcoTaxa would read Latin-1
    rows = [list(row.values())[:4] for row in table(tmp_path / "back.tsv", "\t")[1:]]
    assert rows == [["=a", "=a.jpg", "=1+1", "validated"], ["b", "b.jpg", "salpé", "predicted"]]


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
    assert [task["annotations"][0].pop("ground_truth") for task in new] == [False, False]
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


def test_a_flat_export_gets_a_project_for_the_image_tag_that_is_assumed_or_named(converted, model_that_says, tmp_path):
    records = [
        {"img": f"{n}.jpg", "id": n, "kind": kind, "annotator": 1, "annotation_id": n} for n, kind in enumerate("ab", 1)
    ]
    converted({"min.json": records})
    for given, tag in ((None, "image"), ("photo", "photo")):
        account = export(
            tmp_path / "out", model_that_says(tmp_path / "out", "a"), tmp_path / "back", image_tag=given
        ).account
        assert f'taken to be "{tag}"' in account
        task = json.loads((tmp_path / "back/tasks.json").read_text())[0]
        assert task["annotations"][0]["ground_truth"] is False
        assert [own[0]["result"][0]["to_name"] for own in (task["annotations"], task["predictions"])] == [tag, tag]
        image, choices = ElementTree.parse(tmp_path / "back/labeling_config.xml").getroot()
        assert (image.attrib, choices.attrib) == ({"name": tag, "value": "$img"}, {"name": "kind", "toName": tag})


@pytest.mark.parametrize(("folder", "storage"), [("images/cam/", "survey/images"), ("", "survey")])
def test_label_studio_can_serve_the_local_files_from_the_storage_that_is_named(
    put, model_that_says, tmp_path, folder, storage
):
    survey = put("survey", {"hierarchy.csv": "a\nb\n", "labels.csv": "image,label\n1.jpg,a\n", f"{folder}1.jpg": ""})
    account = export(survey, model_that_says(survey, "a"), tmp_path / "back", format="label-studio").account
    root = (tmp_path / storage).parent  # it refuses a storage that is the document root itself
    assert f"DOCUMENT_ROOT={root}. Then add a source storage of local files on {tmp_path / storage} " in account
    (task,) = json.loads((tmp_path / "back/tasks.json").read_text())
    assert root / task["data"]["image"].removeprefix("/data/local-files/?d=") == survey / folder / "1.jpg"


def test_timelapse_gets_its_own_paths_and_no_unsure_image_as_a_blank(converted, model_that_says, tmp_path):
    rows = "File,RelativePath,Species\n1.JPG,a\\b,fox\n2.JPG,a,empty\n3.JPG,a,\n"
    converted({"data.csv": rows, "a/b/1.JPG": ""})
    export(tmp_path / "out", model_that_says(tmp_path / "out", "fox", "empty", ""), tmp_path / "back.json")
    images = json.loads((tmp_path / "back.json").read_text())["images"]
    assert {image["file"]: len(image["detections"]) for image in images} == {"a/b/1.JPG": 1, "a/2.JPG": 0, "a/3.JPG": 1}
    assert "classifications" not in images[2]["detections"][0]


def test_timelapses_first_class_is_not_named_like_a_category_of_the_detector(put, model_that_says, tmp_path):
    survey = put("survey", PLAIN)
    for said in (["person", "fox"], ["person"]):
        export(survey, model_that_says(survey, *said), tmp_path / "back.json", format="timelapse")
        document = json.loads((tmp_path / "back.json").read_text())
        names = document["classification_categories"]
        assert names["0"] not in document["detection_categories"].values()
        assert [names[image["detections"][0]["classifications"][0][0]] for image in document["images"]][
            : len(said)
        ] == said


@pytest.mark.parametrize(("beside", "files"), [([], ["1.jpg", "2.jpg"]), (["cam/1.jpg"], ["cam/1.jpg", "cam/2.jpg"])])
def test_speciesnets_boxes_come_back_under_paths_from_the_root_folder(
    converted, model_that_says, tmp_path, beside, files
):
    box = {"category": "1", "conf": 0.5, "bbox": [0.1, 0.2, 0.3, 0.4]}
    classes = [{"raw_classifications": {"classes": [f"id;;;;;;{name}"], "scores": [0.9]}} for name in ("fox", "owl")]
    entries = [{"filepath": f"C:\\traps\\cam\\{n}.jpg", "detections": [box | own]} for n, own in enumerate(classes, 1)]
    converted({"out.json": {"predictions": entries}, **dict.fromkeys(beside, "")})
    export(tmp_path / "out", model_that_says(tmp_path / "out", "fox"), tmp_path / "back.json")
    images = json.loads((tmp_path / "back.json").read_text())["images"]
    assert images == [{"file": file, "detections": [box | {"classifications": [["0", 0.95]]}]} for file in files]


def test_a_box_that_no_detector_found_has_the_models_probability_and_name(converted, model_that_says, tmp_path):
    weak = {"category": "1", "conf": 0.18, "bbox": [0.6, 0.6, 0.1, 0.1]}
    images = [{"file": "a.jpg", "detections": [weak]}, {"file": "b.jpg", "detections": [weak | {"conf": "0.9"}]}]
    converted({"md.json": {"info": {"detector": "MDV5A"}, "detection_categories": {"1": "animal"}, "images": images}})
    export(tmp_path / "out", model_that_says(tmp_path / "out", "animal"), tmp_path / "back.json")
    document = json.loads((tmp_path / "back.json").read_text())
    assert document["info"]["detector"] == "MDV5A + everylabel"
    assert [(box["conf"], box.get("detector")) for box in document["images"][0]["detections"]] == [
        (0.18, None),
        (0.95, "everylabel"),
    ]


def marked_as_people(path, format):
    """For each image. In MegaDetector's format, one that nothing has judged is a failure."""
    if format == "ecotaxa":
        return [bool(row["object_everylabel_person"]) for row in table(path / "ecotaxa_results.tsv", "\t")[1:]]
    if format == "label-studio":
        return [task["data"].get("may_show_person", False) for task in json.loads((path / "tasks.json").read_text())]
    images = json.loads((path / "results.json").read_text())["images"]
    return ["failure" in image or any(box["category"] in "23" for box in image["detections"]) for image in images]


@pytest.mark.parametrize("format", ["ecotaxa", "label-studio", "megadetector"])
def test_every_image_is_written_and_marked_if_anything_sees_a_person_in_it(put, model_that_says, tmp_path, format):
    files = {
        "hierarchy.csv": "child,parent\nfox,mammal\nhiker,people\nhunter,people\npeople,mammal\nempty,\n",
        "labels.csv": "image,label\n0,fox\n1,fox\n1,fox\n1,hunter\n2,\n3,\n4,\n5,\n6,\n7,\n",
        "suggestions.csv": "image,label,score\n0,human,0.05\n5,human,0.3\n",
        "boxes.csv": "image,x,y,width,height,category,score\n6,0,0,1,1,person,0.4\n7,0,0,1,1,animal,0.9\n",
    }
    said = "fox", "fox", "hiker", "mammal", "", "fox", "empty", "empty"
    model = model_that_says(survey := put("survey", files), *said, person_score=[0, 0, 0.95, 0.3, 0.02, 0, 0, 0])
    put(
        "survey", {"labels.csv": files["labels.csv"] + "8,\n"}
    )  # it had no part in the fit, so nothing rules a person out
    exported = export(survey, model, tmp_path / "back", format=format)
    assert "1 image of the survey had no part in the fit" in exported.account
    assert marked_as_people(tmp_path / "back", format) == [False, True, True, True, True, True, True, False, True]
    assert len(exported.results) == 9


@pytest.mark.parametrize("format", ["label-studio", "megadetector"])
def test_an_earlier_releases_results_are_marked_by_their_doubt_and_their_bursts(put, model_that_says, tmp_path, format):
    labels = "image,label,sequence\n0,,a\n1,,a\n2,,b\n3,,c\n4,,d\n"
    survey = put("survey", {"hierarchy.csv": "species\nfox\nhuman\ncar\n", "labels.csv": labels})
    model = model_that_says(survey, "human", *["fox"] * 3, "", confidence=[1, 1, 0.95, 0.995, 1], person_score="")
    export(survey, model, tmp_path / "back", format=format)
    assert marked_as_people(tmp_path / "back", format) == [True, True, True, False, True]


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
        "camtrap-dp": "no image had a time",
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
    if name == "ecotaxa":
        assert [row["object_id"] for row in new[1:]] == [row["object_id"] for row in old]
    else:
        assert [{column: row[column] for column in old[0]} for row in new[: len(old)]] == old
        after = convert(tmp_path / "back", tmp_path / "again")
        pd.testing.assert_frame_equal(after.labels, before.labels)
        suggested = after.suggestions[after.suggestions.source == "everylabel"]
        assert suggested.label.tolist() == results.label[results.label != ""].tolist()


def test_timelapse_gets_the_surveys_own_boxes(put, model_that_says, tmp_path):
    survey = put("survey", PLAIN | {"boxes.csv": "image,x,y,width,height,score\na.jpg,0.1,0.2,0.3,0.4,0.5\n"})
    export(survey, model_that_says(survey, "fox"), tmp_path / "back.json", format="timelapse")
    (box,) = json.loads((tmp_path / "back.json").read_text())["images"][0]["detections"]
    assert box == {"category": "1", "conf": 0.5, "bbox": [0.1, 0.2, 0.3, 0.4], "classifications": [["0", 0.95]]}


def test_a_path_with_its_accents_apart_as_on_a_mac_gets_its_result(converted, model_that_says, tmp_path):
    images = [{"file": (path := "he\u0301ron.jpg"), "detections": [{"category": "1", "conf": 0.9}]}]
    converted({"md.json": {"detection_categories": {"1": "animal"}, "images": images}})
    export(tmp_path / "out", model_that_says(tmp_path / "out", "animal"), tmp_path / "back.json")
    (image,) = json.loads((tmp_path / "back.json").read_text())["images"]
    assert (image["file"], image["detections"][0]["classifications"][0][1]) == (path, 0.95)


def test_a_path_with_its_accents_apart_has_its_observations_in_a_new_package(converted, model_that_says, tmp_path):
    entries = [{"id": 1, "file_name": "cafe\u0301.jpg"}, {"id": 2, "file_name": "b.jpg"}]
    categories = [{"id": 1, "name": "person"}, {"id": 2, "name": "fox"}]
    annotations = [{"image_id": number, "category_id": number} for number in (1, 2)]
    converted({"coco.json": {"images": entries, "categories": categories, "annotations": annotations}})
    (tmp_path / "out/deployments.csv").write_text("camera,start,end,lat,lon\ncamera,2025-05-01,2025-05-09,50,8\n")
    model = model_that_says(tmp_path / "out", "person", "fox")
    sightings = pd.DataFrame({"image": ["café.jpg", "b.jpg"], "time": "2025-05-02 10:00:00"})
    sightings.reindex(columns=records.COLUMNS).to_csv(model / "sightings.csv", index=False)
    export(tmp_path / "out", model, tmp_path / "back", format="camtrap-dp")
    assert [row["filePublic"] for row in table(tmp_path / "back/media.csv")] == ["false", "true"]
    assert [row["observationType"] for row in table(tmp_path / "back/observations.csv")] == ["human", "animal"] * 2


def test_a_person_is_hidden_even_if_the_media_id_has_its_accents_apart(converted, model_that_says, tmp_path):
    media = "mediaID,filePath,filePublic\ncafe\u0301,a.jpg,true\nb,b.jpg,true\n"
    seen = "observationID,mediaID,observationType\n1,cafe\u0301,human\n2,b,blank\n"
    converted({"media.csv": media, "observations.csv": seen})
    export(tmp_path / "out", model_that_says(tmp_path / "out", "human", "blank"), tmp_path / "back")
    assert [row["filePublic"] for row in table(tmp_path / "back/media.csv")] == ["false", "true"]
