"""COCO Camera Traps, camtrapR, CVAT, DeepFaune, AddaxAI and plain tables, invented in the layouts that they write."""

import io

import pandas as pd
import pytest

from everylabel import InputError
from everylabel.exchange.convert import convert


def rows(sheet, *columns):
    return sheet[["image", "label", *columns]].to_numpy().tolist()


def test_coco_has_sites_bursts_counts_and_scores(converted):
    images = [
        {"id": n, "file_name": f"c{n // 2}/{n % 2}.jpg", "location": n // 2, "seq_id": f"s{n // 2}"} for n in range(6)
    ]
    said = [(0, 1, {"bbox": [0, 0, 1, 1]}), ("0", "1", {"bbox": [1, 1, 1, 1]}), (1, 0, {}), (2, 1, {}), (2, 2, {})]
    said += [(3, 2, {"score": 0.5}), (4, 3, {}), (9, 1, {})]
    categories = [{"id": n, "name": name} for n, name in enumerate(["empty", "fox", "badger", "unknown"])]
    categories[1]["supercategory"] = categories[2]["supercategory"] = "mammal"
    annotations = [{"image_id": image, "category_id": category, **more} for image, category, more in said]
    result, tree = converted({"a.json": {"images": images, "annotations": annotations, "categories": categories}})
    assert rows(result.labels, "group", "sequence", "count") == [
        *[["c0/0.jpg", "fox", "0", "s0", "2"], ["c0/1.jpg", "empty", "0", "s0", ""], ["c1/1.jpg", "", "1", "s1", ""]],
        *[["c2/0.jpg", "", "2", "s2", ""], ["c2/1.jpg", "", "2", "s2", ""]],
    ]
    assert rows(result.suggestions, "score") == [["c1/1.jpg", "badger", 0.5]]
    assert set(result.left_out.image) == {"c1/0.jpg", "9"}
    assert ("fox", "mammal") in tree.edges()


RECORDS = """\
"","Station","Species","DateTimeOriginal","Date","Time","delta.time.secs","Directory","FileName","n_images","metadata_Sex"
"1","A","fox","2025-05-01 03:10:00",2025-05-01,"03:10:00",0,"C:/traps/A/fox","IMG_0001.JPG",1,NA
"2","B","badger","2025-05-02 04:10:00",2025-05-02,"04:10:00",0,"C:/traps/B/badger","IMG_0001.JPG",3,"male"
"""


def test_camtrapr_keeps_stations_apart_and_finds_the_files_of_another_computer(put, tmp_path):
    folder = put("traps", {"records.csv": RECORDS, "A/fox/IMG_0001.JPG": "a", "B/badger/IMG_0001.JPG": "b"})
    result = convert(folder / "records.csv", tmp_path / "out")
    assert rows(result.labels, "group", "time") == [
        ["images/A/fox/IMG_0001.JPG", "fox", "A", "2025-05-01 03:10:00"],
        ["images/B/badger/IMG_0001.JPG", "badger", "B", "2025-05-02 04:10:00"],
    ]
    assert "not used: metadata_Sex." in result.account
    assert "only its first is named" in result.account


def cvat(*images):
    elements = (f'<image id="{n}" name="{n}.jpg">{marks}</image>' for n, marks in enumerate(images))
    return {"annotations.xml": f"<annotations><version>1.1</version><meta/>{''.join(elements)}</annotations>"}


def test_cvat_has_tags_shapes_and_a_models_boxes(converted):
    night = '<tag label="night" source="manual"/>'
    files = cvat(
        f'{night}<box label="fox" source="manual"/><polygon label="fox" source="semi-auto"/>',
        f'{night}<box label="owl" source="file"/><box label="bat" source="auto"/>',
        '<tag label="empty"/><box label="fox" source="auto"/>',
        "",
    )
    result, _ = converted(files)
    assert rows(result.labels, "count") == [
        ["0.jpg", "fox", "2"],
        ["1.jpg", "owl", "1"],
        ["2.jpg", "empty", ""],
        ["3.jpg", "", ""],
    ]
    assert rows(result.suggestions) == [["1.jpg", "bat"], ["2.jpg", "fox"]]


def test_cvats_species_may_be_an_attribute(converted):
    box = '<box label="animal"><attribute name="sex">{}</attribute><attribute name="species">{}</attribute></box>'
    files = cvat(box.format("male", "fox"), box.format("female", "owl"))
    assert converted(files)[0].labels.label.tolist() == ["fox", "owl"]
    assert converted(files, question="sex")[0].labels.label.tolist() == ["male", "female"]


DEEPFAUNE = """\
filename,date,seqnum,predictionbase,scorebase,prediction,score,top1,count,humancount
D:\\cam\\1.JPG,2025:05:01 03:10:00,1,indéfini,0.5,renard,0.9,renard,1,0
D:\\cam\\2.JPG,2025:05:01 04:10:00,2,indéfini,0.4,indéfini,0.4,blaireau,1,0
D:\\cam\\3.JPG,NA,3,vide,1.0,vide,1.0,vide,0,0
D:\\cam\\4.MP4,NA,4,loup,1.0,loup,1.0,loup,1,0
"""


def test_deepfaunes_guesses_are_suggestions_and_its_bursts_are_kept(converted):
    result, tree = converted({"results.csv": DEEPFAUNE})
    assert result.labels[["label", "sequence", "time"]].to_numpy().tolist() == [
        *[["", "1", "2025-05-01 03:10:00"], ["", "2", "2025-05-01 04:10:00"], ["", "3", ""]]
    ]
    assert result.suggestions[["label", "score"]].to_numpy().tolist() == [
        ["renard", 0.9],
        ["blaireau", 0.4],
        ["empty", 1],
    ]
    assert set(tree.leaves) == {"renard", "blaireau", "empty"}


ADDAXAI = {
    "results_detections.csv": """absolute_path,relative_path,data_type,label,confidence,human_verified
C:/traps,a/1.jpg,img,fox,NA,True
C:/traps,a/1.jpg,img,fox,NA,True
C:/traps,b/1.jpg,img,badger,0.75,False
""",
    "results_files.csv": """absolute_path,relative_path,data_type,n_detections,max_confidence,human_verified
C:/traps,a/1.jpg,img,2,NA,True
C:/traps,b/1.jpg,img,1,0.75,False
C:/traps,b/2.jpg,img,0,0.125,False
""",
}
LATER_ADDAXAI = {
    "files.csv": """file_id,relative_path,absolute_path,observation_type,detection_confidence,\
classification_label,classification_confidence,is_verified
1,1.jpg,C:/traps/a/1.jpg,animal,0.9,fox,1.0,TRUE
2,1.jpg,C:/traps/b/1.jpg,animal,0.9,badger,0.75,FALSE
3,2.jpg,C:/traps/b/2.jpg,blank,,,,FALSE
""",
    "detections.csv": """detection_id,file_id,detection_category,detection_confidence,\
classification_label,classification_confidence,is_verified
1,1,animal,0.9,fox,1.0,TRUE
2,1,animal,0.8,fox,1.0,TRUE
3,2,animal,0.9,badger,0.75,FALSE
""",
}


@pytest.mark.parametrize("as_workbook", [False, True])
@pytest.mark.parametrize(("tables", "blank"), [(ADDAXAI, 0.875), (LATER_ADDAXAI, 1)], ids=["earlier", "later"])
def test_only_what_a_person_verified_in_addaxai_is_a_label(put, tmp_path, tables, blank, as_workbook):
    source = tmp_path / "results.xlsx" if as_workbook else put("export", tables)
    if as_workbook:
        with pd.ExcelWriter(source) as workbook:
            for name, text in tables.items():
                pd.read_csv(io.StringIO(text)).to_excel(workbook, sheet_name=name, index=False)
    result = convert(source)
    assert rows(result.labels, "count") == [
        ["C:/traps/a/1.jpg", "fox", "2"],
        ["C:/traps/b/1.jpg", "", ""],
        ["C:/traps/b/2.jpg", "", ""],
    ]
    assert rows(result.suggestions, "score") == [
        ["C:/traps/b/1.jpg", "badger", 0.75],
        ["C:/traps/b/2.jpg", "blank", blank],
    ]


@pytest.mark.parametrize("column", ["Folder", "Directory", "Station", "camera_id", "Site", "group"])
@pytest.mark.parametrize("votes", [("species", "fox", "owl"), ("Ann,Bob", "fox,fox", "owl,owl")], ids=["long", "wide"])
def test_a_plain_table_keeps_two_cameras_files_of_one_name_apart(converted, column, votes):
    header, first, second = votes
    result, _ = converted({"a.csv": f"{column},file,{header}\nnorth,1.JPG,{first}\nsouth,1.JPG,{second}\n"})
    assert rows(result.labels.drop_duplicates("image")) == [["north/1.JPG", "fox"], ["south/1.JPG", "owl"]]


def test_each_column_of_a_plain_table_is_used_or_named(converted):
    text = "image,species,Date,Time,split,Species 2,Sure\n"
    text += "a.jpg,fox,2025-05-01,03:10,test,hare,no\nb.jpg,owl,,,train,,\nc.AVI,bat,,,,,\n"
    result, _ = converted({"a.csv": text})
    assert rows(result.labels, "time", "split") == [
        ["a.jpg", "fox", "2025-05-01 03:10", "test"],
        ["b.jpg", "owl", "", "train"],
    ]
    assert "these columns are not used: Species 2, Sure." in result.account
    assert "it is a video" in result.account


@pytest.mark.parametrize("header", ["image,label,score", "file,prediction,confidence", "image,class,top1_prob"])
def test_a_plain_table_with_scores_holds_suggestions(converted, header):
    result, _ = converted({"net.csv": f"{header}\na,fox,0.5\nb,owl,1\n"})
    assert set(result.labels.label) == {""}
    assert rows(result.suggestions, "score", "source") == [["a", "fox", 0.5, "net"], ["b", "owl", 1, "net"]]
    assert f'With the scores "{header.split(",")[-1]}", these are suggestions' in result.account


@pytest.mark.parametrize("header", ["top1,top2,x", "ai_species,Predicted,x", "resnet,model,resnet_score"])
def test_a_models_columns_are_no_annotators(converted, header):
    with pytest.raises(InputError, match=r"a model's column, and results belong in suggestions\.csv"):
        converted({"a.csv": f"image,{header}\na,fox,fox,0.5\nb,owl,fox,0.6\n"})
    result, _ = converted({"a.csv": f"image,Ann,Bob,{header}\na,fox,fox,fox,fox,0.5\nb,owl,owl,owl,fox,0.6\n"})
    assert set(result.labels.annotator) == {"Ann", "Bob"}


def test_zooniverses_subject_is_its_uploaded_file_and_not_an_address_before_it(converted):
    row = '{0},"[{{""task"":""T0"",""value"":""{1}""}}]","{{""{0}"":{{""from"":""https://a.example/9.jpg"",""name"":""{0}.jpg""}}}}"\n'
    text = "subject_ids,annotations,subject_data\n" + row.format(1, "oak") + row.format(2, "ash")
    result, _ = converted({"a.csv": text, "1.jpg": "", "2.jpg": ""})
    assert rows(result.labels) == [["images/1.jpg", "oak"], ["images/2.jpg", "ash"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", {"version": 3, "shapes": 7}, "is no export of .*COCO"),
        ("a.xml", "<annotation><object/></annotation>", "is no export of .*CVAT"),
        ("a.xml", "<annotations><track/></annotations>", "CVAT for images"),
        ("a.xml", "<annotations><image name='a'>", "not whole XML"),
        ("a.ddb", "SQLite format 3", r"no tar or zip archive, and its name ends in none of \.csv"),
        ("a.zip", "PK", "not a whole tar or zip archive"),
        ("a.json", {"images": 1, "annotations": [], "categories": []}, "not as COCO Camera Traps writes it"),
        ("detections.csv", LATER_ADDAXAI["detections.csv"], "names no images"),
    ],
)
def test_a_file_that_cannot_be_read_gets_a_message_that_is_true_of_it(put, name, content, message):
    with pytest.raises(InputError, match=message):
        convert(put("export", {name: content}) / name)


def with_one_box(tool):
    """A fox from (20, 10) to (120, 60), in a.jpg of 200 by 100 pixels."""
    if tool == "coco":
        image = {"id": 1, "file_name": "a.jpg", "width": 200, "height": 100}
        annotation = {"image_id": 1, "category_id": 1, "bbox": [20, 10, 100, 50]}
        return {"a.json": {"images": [image], "annotations": [annotation], "categories": [{"id": 1, "name": "fox"}]}}
    if tool == "cvat":
        box = '<box label="fox" xtl="20" ytl="10" xbr="120" ybr="60"/>'
        return {"a.xml": f'<annotations><image name="a.jpg" width="200" height="100">{box}</image></annotations>'}
    if tool == "label studio":
        value = {"x": 10, "y": 10, "width": 50, "height": 50, "rectanglelabels": ["fox"]}
        return {"a.json": [{"data": {"image": "a.jpg"}, "annotations": [{"result": [{"value": value}]}]}]}
    if tool == "addaxai":
        header = "relative_path,label,confidence,human_verified,bbox_left,bbox_top,bbox_right,bbox_bottom,file_height"
        return {"a.csv": f"{header},file_width\na.jpg,fox,1,False,20,10,120,60,100,200\n"}
    header = "observationID,mediaID,observationType,scientificName,bboxX,bboxY,bboxWidth,bboxHeight"
    return {
        "media.csv": "mediaID,filePath\nm,a.jpg\n",
        "observations.csv": f"{header}\n1,m,animal,Vulpes,.1,.1,.5,.5\n",
    }


@pytest.mark.parametrize("tool", ["coco", "cvat", "label studio", "addaxai", "camtrap"])
def test_each_tools_boxes_become_shares_of_the_image(converted, tmp_path, tool):
    for _ in range(2):
        converted(with_one_box(tool))
    (row,) = pd.read_csv(tmp_path / "out/boxes.csv").drop(columns="source").to_numpy().tolist()
    assert row == ["a.jpg", 0.1, 0.1, 0.5, 0.5, "animal", 1]


def test_boxes_on_only_some_of_the_labelled_images_are_not_used(converted, tmp_path):
    files = with_one_box("camtrap")
    files["media.csv"] += "n,b.jpg\n"
    files["observations.csv"] += "2,n,animal,Meles,,,,\n"
    assert "boxes are not used" in converted(files)[0].account
    assert not (tmp_path / "out/boxes.csv").exists()


def with_deployments(tool, start="2025-04-30", latitude="51.5"):
    """An export with images of the camera north, up to its last day, and none of south."""
    if tool == "camtrap-dp":
        return {
            "media.csv": "mediaID,deploymentID,timestamp,filePath\nm,north,2025-05-09T08:00:00+02:00,1.jpg\n",
            "observations.csv": "observationID,mediaID,observationType,scientificName\no,m,animal,Vulpes vulpes\n",
            "deployments.csv": "deploymentID,latitude,longitude,deploymentStart,deploymentEnd\n"
            + "".join(f"{name},{latitude},4,{start}T00:00:00+02:00,2025-05-09T00:00:00+02:00\n" for name in CAMERAS),
        }
    if tool == "wildlife-insights":
        return {
            "images.csv": "deployment_id,image_id,filename,common_name\nnorth,1,1.jpg,Fox\n",
            "deployments.csv": "deployment_id,placename,longitude,latitude,start_date,end_date,camera_id\n"
            + "".join(f"{name},wood,4,{latitude},{start} 00:00:00,2025-05-09 00:00:00,7\n" for name in CAMERAS),
        }
    return {
        "files.csv": "file_id,deployment_id,relative_path,observation_type,classification_label,is_verified\n"
        "1,north,1.jpg,animal,fox,TRUE\n",
        "deployments.csv": "deployment_id,site_name,latitude,longitude,deployment_start,deployment_end,trap_nights\n"
        + "".join(f"{name},wood,{latitude},4,{start},2025-05-09,9\n" for name in CAMERAS),
    }


CAMERAS = ("north", "south")


@pytest.mark.parametrize("tool", ["camtrap-dp", "wildlife-insights", "addaxai"])
def test_an_export_brings_the_deployments_of_the_cameras_that_have_images(converted, tmp_path, tool):
    result, _ = converted(with_deployments(tool))
    expected = "camera,start,end,latitude,longitude\nnorth,2025-04-30,2025-05-09,51.5,4.0\n"  # with all of 9 May
    assert (tmp_path / "out/deployments.csv").read_text() == expected
    assert "Left out: 1 of which the survey has no image" in result.account

    result, _ = converted(with_deployments(tool, latitude="5712345"))
    assert "deployments.csv, line 2: the latitude" in result.account
    assert not (tmp_path / "out/deployments.csv").exists()  # it would stop the fit


def test_converting_again_renews_our_deployments_and_keeps_the_users(converted, tmp_path):
    converted(with_deployments("camtrap-dp"))
    converted(with_deployments("camtrap-dp", start="2025-04-01"))
    table = tmp_path / "out/deployments.csv"
    assert "2025-04-01" in table.read_text()
    table.write_text(own := "camera,clock_correction\nnorth,-1\n")
    result, _ = converted(with_deployments("camtrap-dp"))
    assert (table.read_text(), "keeps your own" in result.account) == (own, True)
