"""Other models' outputs, invented in the layouts that their makers document, become suggestions.csv."""

import json

import pandas as pd
import pytest

from everylabel import Hierarchy, InputError
from everylabel.exchange.convert import convert

HIERARCHY = """child,parent,synonyms
Vulpes vulpes,Canidae,fox
Canis lupus,Canidae,
Canis lupus familiaris,Canidae,
roe deer,Cervidae,
red deer,Cervidae,
Morus alba,Moraceae,
empty,,
person,,
"""
SURVEY = {"hierarchy.csv": HIERARCHY, "labels.csv": "image;label\nnorth/1.jpg;fox\nsouth/1.jpg;\n2.jpg;\n"}
ID = "00000000-0000-0000-0000-000000000000"
FOX, DOG, COYOTE, JACKAL = (
    f"{ID};mammalia;carnivora;canidae;{name}"
    for name in (
        "vulpes;vulpes;red fox",
        "canis;familiaris;domestic dog",
        "canis;latrans;coyote",
        "canis;aureus;jackal",
    )
)
ROE = f"{ID};mammalia;artiodactyla;cervidae;capreolus;capreolus;roe deer"
HUMAN, BLANK = f"{ID};mammalia;primates;hominidae;homo;sapiens;human", f"{ID};;;;;;blank"
GANNET = f"{ID};aves;suliformes;sulidae;morus;alba;no real gannet"


@pytest.fixture
def added(put):
    """Adds an output to the survey, and gives all its suggestions by image."""

    def added(name, content):
        survey = put("survey", SURVEY)
        account = convert(put("outputs", {name: content}) / name, survey).account
        assert {
            path.name: path.read_text() for path in survey.iterdir() if path.stem not in ("suggestions", "boxes")
        } == SURVEY
        sheet = pd.read_csv(survey / "suggestions.csv")
        return {image: dict(zip(own.label, own.score, strict=True)) for image, own in sheet.groupby("image")}, account

    return added


def speciesnet(path, scores, final=None, *, per_box=False):
    raw, final = {"classes": list(scores), "scores": list(scores.values())}, final or next(iter(scores))
    box = {"category": "1", "conf": 0.9, "bbox": [0, 0, 1, 1]}
    if per_box:
        box |= {"raw_classifications": raw, "processed_classification": {"class": final, "score": 0.8}}
        return {"filepath": path, "detections": [box]}
    return {"filepath": path, "detections": [box], "classifications": raw, "prediction": final, "prediction_score": 0.8}


@pytest.mark.parametrize("per_box", [False, True])
def test_speciesnet(added, per_box):
    predictions = [
        speciesnet(
            r"D:\cards\north\1.JPG", {FOX: 0.5, DOG: 0.2, COYOTE: 0.125, JACKAL: 0.125, GANNET: 0.01}, per_box=per_box
        ),
        speciesnet("/cards/south/1.jpg", {ROE: 0.6, BLANK: 0.3}, per_box=per_box),
        speciesnet("2.jpg", {BLANK: 0.4}, HUMAN, per_box=per_box),
        speciesnet("west/1.jpg", {FOX: 1}, per_box=per_box),
        {"filepath": "3.jpg", "failures": ["DETECTOR", "CLASSIFIER"]},
    ]
    suggested, account = added("out.json", {"predictions": predictions})
    assert suggested == {
        "north/1.jpg": {"Vulpes vulpes": 0.5, "Canis lupus familiaris": 0.2, "Canidae": 0.25},
        "south/1.jpg": {"roe deer": 0.6, "empty": 0.3},
        "2.jpg": {"person": 0.8},
    }
    for part in ("Canis latrans as Canidae", "left out: Morus alba", '"west/1.jpg"', "could not process"):
        assert part in account


def megadetector(boxes, **more):
    images = [{"file": file, "detections": own} for file, own in boxes.items()]
    categories = {"1": "animal", "2": "person", "3": "vehicle"}
    names = {"classification_categories": {"0": "Fuchs", "1": "red deer"}}
    return (
        {"info": {"format_version": "1.6", "classifier": "mine"}, "detection_categories": categories, "images": images}
        | names
        | more
    )


def box(category, confidence, *classes):
    return {"category": category, "conf": confidence, "bbox": [0, 0, 0.5, 0.5], "classifications": list(classes)}


@pytest.mark.parametrize("description", [FOX, "animalia;chordata;mammalia;carnivora;canidae;vulpesvulpes"])
def test_megadetector_believes_only_boxes_that_reach_its_threshold(added, description):
    boxes = {
        "north/1.jpg": [box("1", 0.5, ["1", 0.9]), box("1", 0.9, ["0", 0.7], ["1", 0.25])],
        "south/1.jpg": [box("1", 0.125, ["0", 0.99])],
        "2.jpg": [box("2", 0.75)],
    }
    suggested, _ = added(
        "md.json", megadetector(boxes, classification_category_descriptions={"0": description, "1": ""})
    )
    assert suggested == {
        "north/1.jpg": {"Vulpes vulpes": 0.7, "red deer": 0.25},
        "south/1.jpg": {"empty": 0.875},
        "2.jpg": {"person": 0.75},
    }


BY_RANK = """file_name,kingdom,phylum,class,order,family,genus,species_epithet,species,common_name,score
2.jpg,Animalia,Chordata,Mammalia,Artiodactyla,Cervidae,Cervus,elaphus,Cervus elaphus,Red deer,0.75
2.jpg,Plantae,Tracheophyta,Magnoliopsida,Rosales,Moraceae,Morus,alba,Morus alba,,1e-05
"""


@pytest.mark.parametrize(
    ("text", "scores"),
    [
        (BY_RANK, {"red deer": 0.75, "Morus alba": 1e-5}),
        ("file_name,kingdom,phylum,class,order,family,score\n2.jpg,Animalia,,,,Cervidae,0.5\n", {"Cervidae": 0.5}),
        ("file_name;classification;score\n2.jpg;fox;0,5\n2.jpg;empty;7\n2.jpg;person;\n", {"Vulpes vulpes": 0.5}),
    ],
)
def test_pybioclip(added, text, scores):
    assert added("bioclip.csv", text)[0] == {"2.jpg": scores}


def test_a_source_replaces_only_its_own_rows_for_the_same_images(added, tmp_path):
    added("a.csv", BY_RANK)
    added("b.json", {"predictions": [speciesnet("2.jpg", {FOX: 0.5}), speciesnet("north/1.jpg", {FOX: 0.25})]})
    suggested, _ = added("b.json", {"predictions": [speciesnet("2.jpg", {ROE: 0.5})]})
    assert suggested["north/1.jpg"] == {"Vulpes vulpes": 0.25}
    assert set(suggested["2.jpg"]) == {"red deer", "Morus alba", "roe deer"}


def test_two_cameras_results_never_go_to_one_image(added):
    with pytest.raises(InputError, match="fits both an image and a class"):
        added("a.json", {"predictions": [speciesnet("a/2.jpg", {FOX: 1}), speciesnet("b/2.jpg", {ROE: 1})]})


def test_photographs_and_a_list_take_suggestions_too(put):
    survey = put("survey", {"hierarchy.csv": "fox\nred deer\n", "day 1/2.jpg": "", "out.csv": BY_RANK})
    assert convert(survey / "out.csv", survey).suggestions.to_numpy().tolist() == [
        ["day 1/2.jpg", "red deer", 0.75, "BioCLIP"]
    ]


def test_an_output_alone_becomes_a_survey_without_labels_with_its_own_classes_or_a_lists(converted, put):
    predictions = [speciesnet("a.jpg", {FOX: 0.5, COYOTE: 0.25}), speciesnet("b.jpg", {ROE: 0.5, FOX: 0.25})]
    result, tree = converted({"out.json": {"predictions": predictions}, "a.jpg": "", "b.jpg": ""})
    assert result.labels.to_numpy().tolist() == [["images/a.jpg", ""], ["images/b.jpg", ""]]
    assert set(tree.leaves) == {"Vulpes vulpes", "Capreolus capreolus"}
    listing = put("list", {"a.csv": HIERARCHY}) / "a.csv"
    result, tree = converted({}, hierarchy=listing)
    assert tree == Hierarchy.read(listing)
    assert result.suggestions.label.tolist() == ["Vulpes vulpes", "Canidae", "roe deer", "Vulpes vulpes"]


def test_a_packages_machine_rows_are_suggestions_and_no_labels(converted):
    result, _ = converted({
        "media.csv": "mediaID,filePath\na,a.jpg\nb,b.jpg\n",
        "observations.csv": """\
observationID,mediaID,observationType,scientificName,classificationMethod,classifiedBy,classificationProbability
1,a,animal,Sus scrofa,human,Ann,
2,a,animal,Meles meles,machine,net,0.5
3,a,animal,Meles meles,machine,net,0.75
4,b,animal,Meles meles,machine,net,0.9
5,b,animal,Sus scrofa,machine,net,0.9
"""})  # fmt: skip
    assert result.labels[["image", "label"]].to_numpy().tolist() == [["a.jpg", "Sus scrofa"], ["b.jpg", ""]]
    assert result.suggestions.to_numpy().tolist() == [
        *[["a.jpg", "Meles meles", 0.75, "net"], ["b.jpg", "Meles meles", 0.5, "net"]],
        ["b.jpg", "Sus scrofa", 0.5, "net"],
    ]


def test_label_studios_predictions_are_suggestions(converted):
    def said(name, **more):
        return [{"result": [{"from_name": "kind", "value": {"choices": [name]}}], **more}]

    tasks = [
        {
            "data": {"image": "a.jpg"},
            "annotations": said("owl"),
            "predictions": said("bat", score=0.25, model_version="v2"),
        },
        {"data": {"image": "b.jpg"}, "annotations": [], "predictions": [17]},
    ]
    result, _ = converted({"project.json": tasks})
    assert result.labels.label.tolist() == ["owl", ""]
    assert result.suggestions.to_numpy().tolist() == [["a.jpg", "bat", 0.25, "v2"]]


def test_a_genus_is_neither_another_species_epithet_nor_one_species_common_name(converted, put):
    listing = put(
        "list",
        {
            "a.csv": "child,parent\nTragelaphus oryx,Tragelaphus\nTragelaphus,Bovidae\n"
            "Bos,Bovidae\nlynx,Felidae\nocelot,Felidae\n"
        },
    )
    gemsbok, bobcat = f"{ID};mammalia;;bovidae;oryx;gazella;gemsbok", f"{ID};mammalia;;felidae;lynx;rufus;bobcat"
    predictions = [speciesnet("a.jpg", {gemsbok: 0.9}), speciesnet("b.jpg", {bobcat: 0.9})]
    result, _ = converted({"out.json": {"predictions": predictions}}, hierarchy=listing / "a.csv")
    assert result.suggestions.label.tolist() == ["Bovidae", "Felidae"]
    votes = put("votes", {"a.csv": "image,label\na,Oryx\nb,oryx\nc,Bos\n"})
    assert "Tragelaphus oryx" not in set(convert(votes, hierarchy=listing / "a.csv").labels.label)


@pytest.mark.parametrize("per_box", [False, True])
def test_what_the_geofence_rules_out_is_suggested_for_no_image_of_that_region(converted, per_box):
    geofenced = speciesnet("a.jpg", {COYOTE: 0.7}, f"{ID};mammalia;carnivora;canidae;;;canine family", per_box=per_box)
    source = "classifier+geofence+rollup_to_family"
    geofenced |= {} if per_box else {"prediction_source": source}
    geofenced["detections"][0].get("processed_classification", {})["source"] = source
    second, abroad = (speciesnet(name, {FOX: 0.6, COYOTE: 0.3}, per_box=per_box) for name in ("b.jpg", "c.jpg"))
    entries = [
        entry | {"country": country} for entry, country in ((second, "DEU"), (geofenced, "DEU"), (abroad, "USA"))
    ]
    entries.append(speciesnet("d.jpg", {COYOTE: 0.9}, per_box=per_box) | {"country": "USA"})
    result, _ = converted({"out.json": {"predictions": entries}})
    assert result.suggestions.groupby("image").label.agg(list).to_dict() == {
        **{"a.jpg": ["Canidae"], "b.jpg": ["Vulpes vulpes"]},
        **{"c.jpg": ["Vulpes vulpes", "Canis latrans"], "d.jpg": ["Canis latrans"]},
    }


@pytest.mark.parametrize(
    ("name", "description", "label"),
    [
        ("dogs", f"{JACKAL}|{FOX}", "Canidae"),  # merged by a script
        ("Fuchs", f"{FOX}|{FOX}", "Vulpes vulpes"),
        ("canis species", "guid;mammalia;carnivora;canidae;canis;;canis species", "Canidae"),  # made up by one
        ("red deer", "fake_guid;mammalia;artiodactyla;cervidae;cervus;elaphus;elk", "red deer"),  # the user's own name
        ("Fuchs", "mammalia;carnivora;canidae;vulpes;vulpes", "Vulpes vulpes"),
        ("blank", f"{BLANK}|{ID};;;;;;vehicle", "empty"),
    ],
)
def test_megadetectors_descriptions_after_its_scripts_have_changed_them(added, name, description, label):
    names = {"classification_categories": {"0": name}, "classification_category_descriptions": {"0": description}}
    document = megadetector({"2.jpg": [box("1", 0.9, ["0", 0.5], ["0", 0.25])]}, **names)  # two classes became one
    assert added("md.json", document)[0] == {"2.jpg": {label: 0.75}}


def test_results_in_two_cameras_folders_stay_apart_and_each_file_is_parsed_once(converted, monkeypatch):
    parsed, loads = [], json.loads
    monkeypatch.setattr(json, "loads", lambda text: parsed.append(text) or loads(text))
    files = {f"{camera}/md.json": megadetector({"1.jpg": [box("1", 0.9, [key, 0.5])]}) for camera, key in ("a0", "b1")}
    result, _ = converted(files)
    assert result.suggestions[["image", "label"]].to_numpy().tolist() == [["a/1.jpg", "Fuchs"], ["b/1.jpg", "red deer"]]
    assert sum("detections" in str(text) for text in parsed) == 2


def test_a_detectors_boxes_join_the_survey_and_replace_only_its_own(added, put, tmp_path):
    def boxes():
        return pd.read_csv(tmp_path / "survey/boxes.csv")[["image", "width", "category"]].fillna("").to_numpy().tolist()

    put("survey", {"boxes.csv": "image,x,y,width,height\n2.jpg,0,0,0.25,0.25\n"})
    added("md.json", megadetector({"2.jpg": [box("2", 0.9), box("1", 0.1)], "north/1.jpg": [box("1", 0.9, ["1", 1])]}))
    assert boxes() == [["2.jpg", 0.25, ""], ["2.jpg", 0.5, "person"], ["north/1.jpg", 0.5, "animal"]]
    added("md.json", megadetector({"2.jpg": [], "south/1.jpg": [box("3", 0.9)]}))
    assert boxes() == [["2.jpg", 0.25, ""], ["north/1.jpg", 0.5, "animal"], ["south/1.jpg", 0.5, "vehicle"]]


def test_confidences_may_be_text_and_categories_numbers(added):
    boxes = {"north/1.jpg": [box(1, "0.9", [1, "0.75"])], "south/1.jpg": [box("1", "0.125")], "2.jpg": [box(2, "high")]}
    suggested, account = added("md.json", megadetector(boxes))
    assert suggested == {"north/1.jpg": {"red deer": 0.75}, "south/1.jpg": {"empty": 0.875}}
    assert "1 row, since its score is no probability" in account


@pytest.mark.parametrize(
    ("boxes", "cause"), [([{"category": "1"}], "'conf' is missing"), ([3], "a field holds the wrong kind of value")]
)
def test_faulty_json_is_described_without_pythons_words(added, boxes, cause):
    with pytest.raises(InputError, match=f"not as MegaDetector writes it: {cause}. Export"):
        added("md.json", megadetector({"2.jpg": boxes}))


def test_a_prediction_that_ends_in_unknown_suggests_the_class_above(converted):
    def said(*path, **more):
        return [{"result": [{"from_name": "kind", "value": {"taxonomy": [path]}}], **more}]

    task = {"id": 1, "data": {"image": "a.jpg"}, "annotations": said("bird", "owl")}
    result, _ = converted({"project.json": [task | {"predictions": said("bird", "unknown", score=0.25)}]})
    assert result.suggestions[["label", "score"]].to_numpy().tolist() == [["bird", 0.25]]
