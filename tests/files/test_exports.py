"""Each tool's export, in invented miniatures of its documented layout, and the real ones by their counts."""

import io
import json
import re

import pandas as pd
import pytest

from everylabel import InputError
from everylabel.exchange.convert import convert


def rows(result, *columns):
    return list(result.labels[["image", "label", *columns]].itertuples(index=False, name=None))


MEDIA = "mediaID,deploymentID,timestamp,filePath,fileMediatype\n" + "".join(
    f"m{n},d1,2021-06-01T12:0{n}:00+02:00,{n}.jpg,{'video/mp4' if n == 7 else 'image/jpeg'}\n" for n in range(9)
)
OBSERVATIONS = """observationID,deploymentID,mediaID,eventStart,eventEnd,observationType,scientificName,classifiedBy
1,d1,m0,,,animal,Meles meles,Ann
2,d1,m0,,,animal,Meles meles,Ann
3,d1,m1,,,animal,Meles meles,Ann
4,d1,m1,,,animal,Sus scrofa,Bob
5,d1,m2,,,blank,,Ann
6,d1,m3,,,human,,Nan
7,d1,m4,,,animal,Mustelidae,Ann
8,d1,,2021-06-01T10:04:00Z,2021-06-01T10:07:00Z,vehicle,,Bob
9,d2,,2021-06-01T10:08:00Z,2021-06-01T10:09:00Z,blank,,Bob
10,d1,gone,,,blank,,Ann
11,d1,m5,,,unclassified,,
"""
PACKAGE = {
    "profile": "https://example.org/camtrap-dp-profile.json",
    "resources": [{"name": "media", "path": "media.csv"}],
    "taxonomic": [
        {"scientificName": "Meles meles", "family": "Mustelidae", "vernacularNames": {"eng": "badger"}},
        {"scientificName": "Mustelidae", "taxonRank": "family"},
    ],
}


def test_camtrap_dp(converted):
    result, tree = converted({"media.csv": MEDIA, "observations.csv": OBSERVATIONS, "datapackage.json": PACKAGE})
    assert rows(result, "annotator") == [
        *[("0.jpg", "Meles meles", "Ann"), ("2.jpg", "blank", "Ann"), ("3.jpg", "human", "Nan")],
        *[("4.jpg", "Mustelidae", "Ann"), ("5.jpg", "vehicle", "Bob"), ("6.jpg", "vehicle", "Bob"), ("8.jpg", "", "")],
    ]
    assert sorted(result.left_out.image) == ["1.jpg", "1.jpg", "7.jpg", "gone"]
    assert "2 rows of 1 image, since the image shows several species" in result.account
    assert set(tree.leaves) == {"Meles meles", "Mustelidae (other)", "blank", "human", "vehicle"}
    assert tree.index(["badger"]) == tree.index(["Meles meles"])


def test_a_models_boxes_do_not_hide_a_persons_event_and_taxa_without_a_rank_are_reported(converted):
    result, tree = converted({"media.csv": MEDIA, "observations.csv": """\
observationID,deploymentID,mediaID,eventStart,eventEnd,observationType,scientificName,classificationMethod
1,d1,m0,,,animal,,machine
2,d1,,2021-06-01T10:00:00Z,2021-06-01T10:00:00Z,animal,Sus scrofa,human
3,d1,,2021-06-01T10:00:00Z,2021-06-01T10:00:00Z,blank,,machine
4,d1,m1,,,animal,Mammalia,human
5,d1,m2,,,animal,Sus,human
"""})  # fmt: skip
    assert rows(result)[:3] == [("0.jpg", "Sus scrofa"), ("1.jpg", "Mammalia"), ("2.jpg", "Sus")]
    assert result.suggestions.to_numpy().tolist() == [["0.jpg", "animal", 1, "machine"]]
    assert "which taxa belong to Mammalia," in result.account
    assert (tree.known_ranks()["Sus"], tree.known_ranks().get("Mammalia")) == ("genus", None)


def package(media, observations):
    """From "id,second,captureMethod" and "mediaID,eventID,first second,last second,type,name,count"."""
    at = "2024-05-01T12:00:{:02}Z".format
    media = (f"{key},d,{at(int(second))},{key}.jpg,{how}\n" for key, second, how in (row.split(",") for row in media))
    seen = (
        f"o{number},d,{key},{event},{at(int(start))},{at(int(end))},{','.join(rest)}\n"
        for number, (key, event, start, end, *rest) in enumerate(row.split(",") for row in observations)
    )
    return {
        "media.csv": "mediaID,deploymentID,timestamp,filePath,captureMethod\n" + "".join(media),
        "observations.csv": "observationID,deploymentID,mediaID,eventID,eventStart,eventEnd,observationType,"
        "scientificName,count\n" + "".join(seen),
    }


def test_camtrap_dp_keeps_bursts_ids_times_and_counts(converted):
    media = "a,0,", "b,2,", "c,30,", "d,50,"
    seen = (
        "a,e1,0,0,animal,Sus scrofa,2",
        "a,e1,0,0,animal,Sus scrofa,3",
        ",e1,0,2,animal,Sus scrofa,9",
        ",e2,30,30,blank,,",
    )
    result, _ = converted(package(media, seen))
    assert rows(result, "group", "sequence", "count", "mediaID", "observationID") == [
        ("a.jpg", "Sus scrofa", "d", "e1", "5", "a", "o0|o1"),
        ("b.jpg", "Sus scrofa", "d", "e1", "9", "b", "o2"),
        ("c.jpg", "blank", "d", "e2", "", "c", "o3"),
        ("d.jpg", "", "d", "", "", "d", ""),
    ]
    assert result.labels.time[1] == "2024-05-01T12:00:02Z"


def test_a_time_lapse_frame_within_a_burst_takes_its_own_event_and_so_does_a_burst_between_two(converted):
    media = "a,0,timeLapse", "b,10,activityDetection", "c,12,timeLapse", "d,14,activityDetection", "e,20,timeLapse"
    result, _ = converted(package(media, [",lapse,0,20,blank,,", ",fox,10,14,animal,Vulpes vulpes,1"]))
    assert result.labels.sequence.tolist() == ["lapse", "fox"] * 2 + ["lapse"]
    assert result.labels.label.tolist() == ["blank", "Vulpes vulpes"] * 2 + ["blank"]


def test_a_time_that_a_spreadsheet_rewrote_is_refused(converted):
    media = MEDIA.replace("2021-06-01T12:05:00+02:00", "01/06/2021 12:05")
    with pytest.raises(InputError, match=r'media.csv, line 7: the time "01/06/2021 12:05"'):
        converted({"media.csv": media, "observations.csv": OBSERVATIONS})


IDENTIFIED = "is_blank,identified_by,class,order,family,genus,species,common_name"


def test_wildlife_insights_with_two_cameras_that_name_their_files_alike(converted):
    result, tree = converted({"images_17.csv": f"""deployment_id,image_id,filename,{IDENTIFIED}
north,a,1.JPG,0,Ann,Mammalia,Carnivora,Felidae,Lynx,rufus,Bobcat
south,b,1.JPG,1,Computer vision,,,,,,Blank
south,c,2.JPG,0,Ann,,,,,,Vehicle
south,d,3.JPG,0,Computer vision{",No CV Result" * 6}
south,e,4.JPG,0,Ann,,,,,,Animal
south,f,5.JPG,0,Ann,Mammalia,Primates,Hominidae,Homo,sapiens,Human-Camera Trapper
south,g,6.JPG,0,Ann,Mammalia,Primates,Hominidae,Homo,sapiens,Human
south,g,6.JPG,0,Ann,Mammalia,Carnivora,Canidae,Canis,familiaris,Domestic Dog
"""})  # fmt: skip
    assert result.labels.label.tolist() == ["Lynx rufus", "", "vehicle", "", "animal", "Homo sapiens"]
    assert result.suggestions.to_numpy().tolist() == [[result.labels.image[1], "blank", 1, "Wildlife Insights"]]
    assert result.labels.image.is_unique
    assert result.labels.group.tolist() == ["north", *["south"] * 5]
    assert "Canis familiaris" not in tree.nodes


def test_wildlife_insights_by_sequence(converted):
    sequences = f"deployment_id,sequence_id,{IDENTIFIED}\nn,s1,0,Ann,Aves,,,,,Bird\nn,s2,1,Ann,,,,,,\nn,s3,1,,,,,,,\n"
    images = "deployment_id,image_id,sequence_id,location\nn,a,s1,gs://b/a\nn,b,s1,gs://b/b\nn,c,s2,gs://b/c\n"
    result, _ = converted({"sequences.csv": sequences, "images.csv": images})
    assert rows(result) == [("gs://b/a", "Aves"), ("gs://b/b", "Aves"), ("gs://b/c", "blank")]
    assert result.left_out.source.tolist() == ["sequences.csv, line 4"]
    assert result.labels[["sequence", "image_id"]].to_numpy().tolist() == [["s1", "a"], ["s1", "b"], ["s2", "c"]]


def test_timelapse_has_its_folders_apart_a_row_per_species_and_episodes(converted):
    files = {"north/1.JPG": "", "north/2.JPG": "", "south/b/1.JPG": "", "south/b/2.JPG": ""}
    files["TimelapseData.csv"] = """RootFolder,File,RelativePath,DateTime,DeleteFlag,Species,Count,Episode
x,1.JPG,north,2024-05-01 12:00:00,false,fox,1,1:1|2
x,2.JPG,north,2024-05-01 12:00:01,false,fox,2,1:2|2
x,1.JPG,south\\b,2024-05-02 08:00:00,false,deer,1,2:1|1
x,2.JPG,south\\b,2024-05-02 09:00:00,false,deer,1,3:1|1
x,2.JPG,south\\b,2024-05-02 09:00:00,false,boar,1,3:1|1
"""
    result, _ = converted(files)
    assert rows(result, "sequence", "count") == [
        *[("images/north/1.JPG", "fox", "1", "1"), ("images/north/2.JPG", "fox", "1", "2")],
        ("images/south/b/1.JPG", "deer", "2", "1"),
    ]
    assert result.account.startswith("Timelapse")


def test_bursts_that_each_camera_counts_from_one_stay_apart(converted):
    result, _ = converted({"a.csv": "image,label,group,burst\na,fox,n,1\nb,fox,n,1\nc,owl,s,1\n"})
    assert result.labels.sequence.tolist() == ["n/1", "n/1", "s/1"]


def test_inaturalists_second_api_may_give_only_the_ids_of_taxa(converted):
    loon = {"id": 4, "name": "Gavia immer", "rank": "species", "ancestors": [{"id": 2}, {"id": 3}]}
    order = {"id": 2, "name": "Gaviiformes", "rank": "order"}
    said = [{"taxon": {"id": key}, "user": {"id": key}} for key in (4, 2, 99)]
    photos = [{"photo": {"url": f"https://example.org/photos/{number}/square.jpg"}} for number in range(3)]
    first = {"uuid": "u", "taxon": loon, "identifications": said, "observation_photos": photos[:2]}
    second = {"id": 7, "taxon": order, "identifications": [{"id": 5}], "observation_photos": photos[2:]}
    result, tree = converted({"page.json": {"results": [first, second]}})
    assert result.labels.label.tolist() == ["Gavia immer", "Gaviiformes"] * 2 + ["Gaviiformes"]
    assert result.labels.sequence.tolist() == ["u"] * 4 + ["7"]
    assert ("Gavia", "Gaviiformes") in tree.edges()
    assert "2 rows of 2 images, since the file has only the id of its taxon" in result.account


def test_inaturalists_json_has_each_current_identification(converted):
    genus = {"id": 2, "name": "Bombus", "rank": "genus", "ancestors": [{"id": 1, "name": "Apidae", "rank": "family"}]}
    species = [
        {"id": number, "name": f"Bombus {epithet}", "rank": "species", "ancestor_ids": [1, 2]}
        for number, epithet in ((3, "lucorum"), (4, "terrestris"))
    ]
    said = [("ann", species[0], False), ("ann", species[1], True), ("bob", genus, True), ("cy", species[0], True)]
    identifications = [{"user": {"login": who}, "taxon": taxon, "current": current} for who, taxon, current in said]
    photo = {"url": "https://example.org/photos/5/square.jpg?1"}
    observations = [{"id": 7, "photos": [photo], "identifications": identifications}, {"id": 8, "taxon": genus}]
    result, tree = converted({"page.json": {"results": observations}})
    assert set(result.labels.image) == {"https://example.org/photos/5/medium.jpg"}
    assert [row[1:] for row in rows(result, "annotator")] == [
        *[("Bombus terrestris", "ann"), ("Bombus", "bob"), ("Bombus lucorum", "cy")]
    ]
    assert tree.edges() == [("Bombus", "Apidae"), ("Bombus lucorum", "Bombus"), ("Bombus terrestris", "Bombus")]
    assert len(result.left_out) == 2


def test_inaturalists_csv_and_a_checklist_for_what_it_does_not_say(converted, tmp_path):
    names = "Apidae", "Bombus", "Bombus lucorum", "Apis mellifera carnica", "Vespa crabro"
    export = "id,image_url,scientific_name,iconic_taxon_name\n" + "".join(
        f"{n},https://example.org/{n}.jpg,{name},Insecta\n" for n, name in enumerate(names)
    )
    result, tree = converted({"observations-1.csv": export})
    assert result.labels.label.tolist() == list(names)
    assert "which taxa belong to Apidae" in result.account
    assert {("Apis mellifera carnica", "Apis mellifera"), ("Bombus (other)", "Bombus")} < set(tree.edges())

    (tmp_path / "bees.csv").write_text("family,genus\nApidae,Bombus\nApidae,Apis\n")
    result, tree = converted({}, hierarchy=tmp_path / "bees.csv")
    assert {("Apis", "Apidae"), ("Bombus", "Apidae"), ("Apidae", "Insecta"), ("Vespa", "Insecta")} < set(tree.edges())
    assert "which taxa belong" not in result.account


def test_inaturalists_complexes_and_subgenera_are_no_species_and_a_hybrid_is_one_node(converted):
    result, tree = converted({"observations.csv": """\
id,image_url,taxon_id,scientific_name,taxon_genus_name,taxon_species_name,taxon_hybrid_name
1,a,1,Bombus lucorum,Bombus,Bombus lucorum,
2,b,2,Bombus lucorum,Bombus,,
3,c,3,Pyrobombus,Bombus,,
4,d,4,Mentha × piperita,Mentha,,Mentha × piperita
"""})  # fmt: skip
    assert result.labels.label.tolist() == ["Bombus lucorum", "Bombus", "Bombus", "Mentha ×piperita"]
    assert set(tree.leaves) == {"Bombus lucorum", "Bombus (other)", "Mentha ×piperita"}


def classifications(*said, workflow=1):
    records = [
        (number, who, workflow, json.dumps(tasks), json.dumps({str(subject): {"#file": f"{subject}.jpg"}}), subject)
        for number, (who, subject, tasks) in enumerate(said)
    ]
    columns = ["classification_id", "user_name", "workflow_id", "annotations", "subject_data", "subject_ids"]
    return pd.DataFrame(records, columns=columns).to_csv(index=False)


def survey(*choices):
    return [{"task": "T1", "value": "Snow"}, {"task": "T0", "value": [{"choice": name} for name in choices]}]


def test_a_zooniverse_survey(converted):
    export = classifications(
        *[("ann", 1, survey("FOX")), ("bob", 1, survey("DOG")), ("cy", 1, survey("FOX", "DOG"))],
        *[("ann", 2, survey("FOX", "DOG")), ("bob", 2, survey("FOX"))],
        ("ann", 3, [*survey(), {"task": "T2", "value": ["Nothing here"]}]),
        ("bob", 1, survey("FOX")),
    )
    subjects = 'subject_id,locations\n3,"{""0"":""https://example.org/3.jpeg""}"\n'
    result, _ = converted({"classifications.csv": export, "subjects.csv": subjects})
    assert rows(result, "annotator") == [
        *[("1.jpg", "FOX", "ann"), ("1.jpg", "FOX", "bob"), ("https://example.org/3.jpeg", "Nothing here", "ann")]
    ]
    assert (len(result.left_out), result.merged.label.tolist()) == (5, ["DOG"])
    assert set(converted({}, question="t1")[0].labels.label) == {"Snow"}
    with pytest.raises(InputError, match='no question "T9"'):
        converted({}, question="T9")


def test_a_subject_with_several_addresses_is_a_burst(converted):
    addresses = {
        1: {"1": "b.jpeg", "0": "a.jpeg", "2": "sound.mp3"},
        2: {"0": "film.mp4", "1": "c.png"},
        3: {"0": "d.mp4"},
    }
    subjects = pd.DataFrame({"subject_id": list(addresses), "locations": map(json.dumps, addresses.values())})
    export = classifications(("ann", 1, survey("FOX")), ("ann", 2, survey("DOG")), ("ann", 3, survey("DOG")))
    result, _ = converted({"c.csv": export, "subjects.csv": subjects.to_csv(index=False)})
    assert rows(result, "sequence") == [("a.jpeg", "FOX", "1"), ("b.jpeg", "FOX", "1"), ("c.png", "DOG", "")]
    assert result.left_out.image.tolist() == ["d.mp4"]


def test_codes_that_change_between_versions_of_a_workflow_are_reported_and_can_be_joined(converted):
    codes = "GRFF", "LPHNT", "LN", "GIRAFFE", "ELEPHANT", "LEOPARD", "DEER", "DEERMOUSE"
    export = classifications(*(("ann", subject, survey(code)) for subject, code in enumerate(codes)))
    files = {"c.csv": pd.read_csv(io.StringIO(export)).assign(workflow_version=[1] * 3 + [2] * 5).to_csv(index=False)}
    assert re.findall(r"--join (\S+)", converted(files)[0].account) == ["GRFF=GIRAFFE", "LPHNT=ELEPHANT"]
    result, tree = converted(files, join={"grff": "GIRAFFE", "LPHNT": "ELEPHANT"})
    assert result.labels.label.tolist()[:5] == ["GIRAFFE", "ELEPHANT", "LN", "GIRAFFE", "ELEPHANT"]
    assert len(tree.leaves) == 6
    assert "Warning" not in result.account
    with pytest.raises(InputError, match=r'no label of the export is "GRF"\. Did you mean "GRFF"'):
        converted(files, join={"GRF": "GIRAFFE"})


def test_zooniverse_questions_and_menus(converted):
    def combined(answer, *menus):
        chosen = [{"select_label": "Kind", "option": True, "value": "3f", "label": name} for name in menus]
        return [{"task": "T2", "value": [{"task": "T0", "value": answer}, {"task": "T1", "value": chosen}]}]

    said = ("ann", 1, combined("![](a.png) Spiral", "disc", "barred")), ("ann", 2, combined("Smooth", "disc", "plain"))
    assert converted({"c.csv": classifications(*said)})[0].labels.label.tolist() == ["Spiral", "Smooth"]
    assert converted({}, question="T1")[1].edges() == [("barred", "disc"), ("plain", "disc")]


def asked(*answers, wording="What?"):
    return [{"task": f"T{number}", "task_label": wording, "value": value} for number, value in enumerate(answers)]


def test_zooniverse_workflows_share_a_question_that_is_worded_alike(converted):
    said = {1: asked("Fox"), 2: asked("Dog"), 3: asked("Snow", wording="Weather?")}
    result, _ = converted({f"{n}.csv": classifications(("ann", n, tasks), workflow=n) for n, tasks in said.items()})
    assert rows(result) == [("1.jpg", "Fox"), ("2.jpg", "Dog")]
    assert "answers to 1:T0 (Fox, Dog), not to 3:T0 (Snow)" in result.account


def test_a_follow_up_refines_its_question_and_a_tick_beside_an_answer_is_no_class(converted):
    said = asked("Bird", ["Snow"], "Owl"), asked("Bird", [], "Unknown"), asked("Empty"), asked(None, ["Snow"])
    export = classifications(*(("ann", subject, tasks) for subject, tasks in enumerate(said)))
    result, tree = converted({"c.csv": export}, question="T0,T2")
    assert result.labels.label.tolist() == ["Owl", "Bird", "Empty"]
    assert ("Owl", "Bird") in tree.edges()


def test_an_ecotaxa_backup_has_a_folder_per_sample_and_names_only_parents(converted, tmp_path):
    files = {}
    for sample, categories in {
        "a": ["Copepoda<Crustacea", "detritus"],
        "b": ["dead<Copepoda", "fiber<detritus"],
    }.items():
        (tmp_path / "export" / sample).mkdir(parents=True)
        lines = "".join(f"{n}\t{n}.png\t{sample}\t{name}\n" for n, name in enumerate(categories))
        files[f"{sample}/ecotaxa.tsv"] = "object_id\timg_file_name\tsample_id\tobject_annotation_category\n" + lines
        files |= {f"{sample}/{n}.png": "" for n in range(2)}
    result, tree = converted(files)
    assert rows(result)[::2] == [("images/a/0.png", "Copepoda"), ("images/b/0.png", "dead")]
    assert {("dead", "Copepoda"), ("Copepoda", "Crustacea"), ("detritus", "detritus (group)")} < set(tree.edges())


def test_ecotaxa(converted):
    result, tree = converted({"ecotaxa_a.tsv": """\
object_id,img_file_name,object_annotation_status,object_annotation_hierarchy,object_annotation_person_name
[t],[t],[t],[t],[t]
a,a.png,validated,not-living>detritus,Ann
a,a_mask.png,validated,not-living>detritus,Ann
b,b.png,validated,not-living>detritus>fiber,Ann
c,c.png,validated,living>Copepoda,Ann
d,d.png,validated,living>Copepoda>egg,Ann
e,e.png,validated,living>Actinopterygii>egg,Ann
f,f.png,predicted,living>Salpida,
""".replace(",", "\t")})  # fmt: skip
    assert result.labels.label.tolist() == [
        "detritus",
        "fiber",
        "Copepoda",
        "egg (Copepoda)",
        "egg (Actinopterygii)",
        "",
    ]
    labelled = {"detritus", "fiber", "Copepoda (other)", "egg (Copepoda)", "egg (Actinopterygii)"}
    assert set(tree.leaves) == {*labelled, "Salpida"}
    assert result.suggestions.to_numpy().tolist() == [["f.png", "Salpida", 1, "EcoTaxa"]]
    assert "only predicted" in result.account


def annotation(who, **value):
    return {"completed_by": who, "result": [{"from_name": "kind", "value": value}]}


def test_label_studios_choices(converted):
    skipped = {"completed_by": 3, "was_cancelled": True, "result": []}
    first = [annotation(1, choices=["owl"]), annotation({"id": 2, "email": "b@example.org"}, choices=["bat"]), skipped]
    tasks = [
        {"id": 1, "data": {"image": "/data/upload/3/0a1b2c3d-a.jpg"}, "annotations": first},
        {"id": 2, "data": {"image": "s3://b/c.jpg"}, "annotations": [annotation(1, choices=["owl", "bat"])]},
        {"id": 3, "data": {"image": "/data/local-files/?d=new/d%20e.jpg"}, "annotations": [], "predictions": first},
    ]
    result, _ = converted({"project.json": tasks, "a.jpg": ""})
    assert rows(result, "annotator") == [
        *[("images/a.jpg", "owl", "1"), ("images/a.jpg", "bat", "b@example.org"), ("new/d e.jpg", "", "")]
    ]
    assert len(result.left_out) == 3


@pytest.mark.parametrize("is_minimal", [False, True])
def test_label_studios_taxonomy(converted, is_minimal):
    answers = {"a.jpg": [["bird", "owl"]], "b.jpg": [["bird"], ["bird", "tit"]], "c.jpg": [["bird"]]}
    tasks = [
        {"image": image, "annotator": 1, "annotation_id": 1, "kind": [{"taxonomy": paths}]}
        if is_minimal
        else {"data": {"image": image}, "annotations": [annotation(1, taxonomy=paths)]}
        for image, paths in answers.items()
    ]
    result, tree = converted({"project.json": tasks})
    assert rows(result) == [("a.jpg", "owl"), ("b.jpg", "tit"), ("c.jpg", "bird")]
    assert tree.edges() == [("owl", "bird"), ("tit", "bird")]


@pytest.mark.parametrize(
    "files",
    [
        {
            "a.json": [{"image": "c", "id": 0}]
            + [{"image": x, "species": x, "id": 1, "kind": x * 2, "annotator": 1, "annotation_id": 1} for x in "ab"]
        },
        {"a.csv": "annotation_id,annotator,bay,id,image,kind,lead_time\n,,n,0,c,,\n1,1,n,1,a,aa,3\n2,1,n,2,b,bb,3\n"},
    ],
)
def test_label_studios_flat_exports_tell_answers_from_data(converted, files):
    assert rows(converted(files)[0]) == [("c", ""), ("a", "aa"), ("b", "bb")]


def flat(layout, records):
    """As Label Studio writes them: JSON-MIN has the answers after the id, and the CSV its columns in order."""
    whole = [
        data | {"id": task, **answers, "annotator": 1, "annotation_id": number, "lead_time": 1}
        for number, task, data, answers in records
    ]
    if layout == "json":
        return {"min.json": whole}
    cells = pd.DataFrame(whole).map(lambda cell: json.dumps(cell) if isinstance(cell, list | dict) else cell)
    return {"flat.csv": cells.sort_index(axis=1).to_csv(index=False)}


@pytest.mark.parametrize("layout", ["json", "csv"])
@pytest.mark.parametrize(
    ("answers", "labels"),
    [
        (["owl", "bat", "tit"], ["owl", "bat"]),
        ([["bird", "owl"], ["bird"], ["bird", "tit"]], ["owl", "bird"]),
        ([["owl", "owl"], "bat", "tit"], ["owl", "bat"]),  # a choice for each region
        ([[{"x": 1, "rectanglelabels": [name]}] * 2 for name in ("owl", "bat", "tit")], ["owl", "bat"]),
    ],
)
def test_a_flat_export_gives_each_annotators_newest_answer_and_no_data(converted, layout, answers, labels):
    first, second = ({"image": f"{name}.jpg", "camera": name, "site": name * 2} for name in "ab")
    records = [(3, 1, first), (4, 2, second), (1, 2, second)]  # the newest annotation of a task comes first
    result, _ = converted(
        flat(layout, [(*record, {"kind": own}) for record, own in zip(records, answers, strict=True)])
    )
    assert rows(result, "task_id", "annotation_id") == [("a.jpg", labels[0], "1", "3"), ("b.jpg", labels[1], "2", "4")]


def test_a_csv_that_does_not_show_which_column_holds_the_answers_is_refused(converted):
    files = flat("csv", [(n, n, {"image": f"{n}.jpg", "bait": "xy"[n]}, {"animal": "ab"[n]}) for n in range(2)])
    with pytest.raises(InputError, match='whether "animal" or "bait" holds the labels'):
        converted(files)
    assert converted(files, question="animal")[0].labels.label.tolist() == ["a", "b"]


def test_a_ticked_parent_is_the_label_only_with_all_its_children(converted):
    bird, owl, tit, jay = ["bird"], *(["bird", name] for name in ("owl", "tit", "jay"))
    ticked = {"a": [bird, owl, tit, jay], "b": [bird, owl], "c": [bird, owl, tit]}
    tasks = [
        {"data": {"image": image}, "annotations": [annotation(1, choices=paths)]} for image, paths in ticked.items()
    ]
    result, _ = converted({"project.json": tasks})
    assert rows(result) == [("a", "bird"), ("b", "owl")]
    assert set(result.left_out.image) == {"c"}


def test_a_darwin_core_archive_is_a_checklist_whatever_else_it_holds(converted):
    taxa = "taxonID\tscientificName\tclass\turl\n1\tSus scrofa\tMammalia\tx\n2\tTyto alba\tAves\ty\n"
    files = {"meta.xml": "", "taxon.txt": taxa, "distribution.txt": "id\tlocality\tstatus\n1\tBE\tnative\n"}
    assert converted(files)[1].leaves == ["Sus scrofa", "Tyto alba"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": "make,model\nFord,Ka\n"}, "is no export of .*Camtrap DP"),
        ({"a.json": '[{"data": {"image": "a.jpg"}, "annotations": ['}, "line 1: this is not whole JSON"),
        ({"a.json": [{"data": {"image": "a.jpg"}, "annotations": [3]}]}, "not as Label Studio writes it"),
        ({"media.csv": MEDIA}, "lacks its observations.csv"),
        ({"a.tsv": "object_id\tobject_annotation_status\na\tpredicted\n"}, "(?s)No label .* only predicted"),
    ],
)
def test_what_cannot_be_converted_is_refused_and_nothing_is_written(converted, tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        converted(files)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "images", "left_out", "counts"),
    [
        ("camtrap-dp", 423 - 40, 40, {"blank": 112, "Homo sapiens": 33, "vehicle": 20, "Anas platyrhynchos": 117}),
        ("wildlife-insights", 5253, 0, {"blank": 893, "Didelphidae": 213, "Didelphis marsupialis": 199}),
        ("ecotaxa", 99, 0, {"detritus": 31, "fiber": 2, "badfocus (artefact)": 22}),
        ("inaturalist/observations.csv", 47, 0, {"Calopteryx maculata": 9, "Argia": 3}),
        ("inaturalist/observations.json", 2, 0, {"Dirona picta": 2 * 4}),
        ("zooniverse", 1536 - 1, 1, {"NOTHINGHERE": 125, "TURKEY": 89}),
    ],
)
def test_real_exports_agree_with_their_counts(real_data, name, images, left_out, counts):
    result = convert(real_data(f"exports/{name}"))
    assert (len(result.images), result.left_out.image.nunique()) == (images, left_out)
    assert result.labels.label.value_counts()[list(counts)].to_dict() == counts


def test_ecotaxas_times_survive_being_saved_as_numbers(converted):
    header = "object_id\tobject_date\tobject_time\tobject_annotation_category\n"
    result, _ = converted({"ecotaxa.tsv": f"{header}a\t20130927.0\t81700.0\tCopepoda\n"})
    assert result.labels.time.tolist() == ["2013-09-27T08:17:00"]


def test_counts_that_pandas_has_saved_with_a_point_are_still_added(converted):
    result, _ = converted(package(["a,0,"], ["a,e,0,0,animal,Sus scrofa,2.0", "a,e,0,0,animal,Sus scrofa,3.0"]))
    assert result.labels["count"].tolist() == ["5"]


def test_a_packages_descriptor_is_found_in_any_letter_case(converted):
    _, tree = converted({"media.csv": MEDIA, "observations.csv": OBSERVATIONS, "DATAPACKAGE.JSON": PACKAGE})
    assert ("Meles", "Mustelidae") in tree.edges()
