"""Layouts of votes, the account of rows, and the images of a converted folder."""

import io
import json
import shutil

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from everylabel import InputError, votes
from everylabel.exchange.convert import convert
from everylabel.model.fit import FitOptions, check
from everylabel.studies.datasets.formats.votes import read_voted_images

VOTES = [("a", "owl", "Nan"), ("a", "bat", "Na"), ("b", "bat", "Nan"), ("c", "owl", "Na"), ("c", "owl", "B")]


def table(header, row):
    return header + "\n" + "".join(row.format(*vote) + "\n" for vote in VOTES)


LAYOUTS = {
    "long": table("image,label,annotator", "{},{},{}"),
    "task and worker": table("Worker;Task;Label", "{2};{0};{1}"),
    "wide": "File name,Nan,Na,B,Notes,Camera type\na,owl,bat,,owl,x\nb,bat,NA,,,y\nc,,owl,owl,,y\n",
    "batch": table(
        "HITId,WorkerId,AssignmentStatus,Input.hint,Input.image_url,Answer.comment,Answer.category.label,Reject",
        "h{0},{2},Approved,look,{0},{{}},{1}",
    )
    + "hb,Cy,Rejected,look,b,hello,owl\n",
    "batch of lists": table("WorkerId,Input.url,Answer.age,Answer.kind.labels", '{2},{0},30,"[""{1}""]"'),
    "batch of buttons": "WorkerId,Input.url,Answer.owl.on,Answer.bat.bat\n"
    + "".join(f"{who},{image},{label == 'owl'},{label == 'bat'}\n" for image, label, who in VOTES),
    "with ids": table("annotation_id,image,choice,user", "7,{},{},{}"),
    "batch as JSON": table(
        "WorkerId,Input.url,Answer.taskAnswers", '{2},{0},"[{{""kind"":{{""{1}"":true,""fox"":false}}}}]"'
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_all_layouts_give_the_same_votes_converted_or_read_directly(tmp_path, layout):
    (tmp_path / "votes.csv").write_text(LAYOUTS[layout])
    assert list(convert(tmp_path).labels.itertuples(index=False, name=None)) == VOTES
    voted = read_voted_images(tmp_path)
    own = voted.votes
    found = zip(own.image, own.label, own.annotator, strict=True)
    assert [(voted.names[image], own.classes[label], own.annotators[who]) for image, label, who in found] == VOTES


@pytest.mark.parametrize(
    "text", ["image,owl,bat\na,3,0\nb,1,2\nc,0,3\nd,2,1\n", "image,what,who\na,owl,Ann\nb,bat,Ann\n"]
)
def test_other_tables_are_not_taken_for_a_column_per_annotator(tmp_path, text):
    (tmp_path / "votes.csv").write_text(text)
    with pytest.raises(InputError, match="has no column label"):
        read_voted_images(tmp_path)


def test_an_image_in_which_most_workers_saw_several_classes_is_left_out(tmp_path):
    lines = "A,a,owl|bat\nB,a,owl|bat\nC,a,owl\nA,b,owl|bat\nB,b,bat\nC,b,bat\n"
    (tmp_path / "batch.csv").write_text("WorkerId,Input.url,Answer.kind\n" + lines)
    assert convert(tmp_path).labels.image.tolist() == ["b", "b"]


def test_with_a_column_per_rank_the_lowest_is_the_label(tmp_path):
    (tmp_path / "a.csv").write_text("image,class,order,genus\na,Aves,1,Tyto\nb,Aves,2,Asio\nc,Aves,3,\n")
    result = convert(tmp_path)
    assert result.labels.label.tolist() == ["Tyto", "Asio", "Aves"]
    assert result.hierarchy.parent.tolist() == ["", "Aves", "Aves"]


def test_votes_reads_a_converted_folder(tmp_path):
    (tmp_path / "batch.csv").write_text(LAYOUTS["batch"])
    convert(tmp_path / "batch.csv", tmp_path / "out")
    (tmp_path / "batch.csv").rename(tmp_path / "votes.csv")
    converted, direct = (votes(folder).label.tolist() for folder in (tmp_path / "out", tmp_path))
    assert converted == direct
    assert converted[1:] == ["bat", "owl"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(*map(st.sampled_from, ("1234", ["Sus", "Lynx", "Unknown"], ["Ann", "Bob", ""]))), max_size=12)
)
def test_every_row_is_kept_merged_or_left_out_and_no_image_gets_one_of_several_species(tmp_path, said):
    said = [*said, ("0", "Meles", "Ann")]
    lines = "".join(f"d,{image},{genus},{genus},{who}\n" for image, genus, who in said)
    (tmp_path / "images.csv").write_text("deployment_id,image_id,genus,common_name,identified_by\n" + lines)
    result = convert(tmp_path)
    assert len(result.labels) + len(result.merged) + len(result.left_out) == len(said)
    genera = {image: {genus for other, genus, _ in said if other == image} - {"Unknown"} for image, *_ in said}
    kept = {image: next(iter(own), "") for image, own in genera.items() if len(own) < 2}
    assert dict(zip(result.labels.image, result.labels.label, strict=True)) == kept
    assert set(result.left_out.image) == set(genera) - set(kept)


def photograph(shade):
    content = io.BytesIO()
    Image.new("L", (8, 8), shade).save(content, "PNG")
    return content.getvalue()


@pytest.mark.parametrize("is_archive", [False, True])
def test_images_beside_the_export_are_ready_for_a_fit(tmp_path, is_archive):
    source = tmp_path / "export"
    (source / "night").mkdir(parents=True)
    (source / "votes.csv").write_text(LAYOUTS["long"])
    for shade, name in enumerate("abc"):
        (source / "night" / f"{name}.png").write_bytes(photograph(shade))
    source = shutil.make_archive(source, "zip", source) if is_archive else source
    for _ in range(2):
        assert convert(source, tmp_path / "out").images.image.tolist() == [f"images/night/{x}.png" for x in "abc"]
    check(tmp_path / "out", FitOptions())


def test_neither_the_export_nor_an_edited_result_is_replaced(tmp_path):
    (tmp_path / "labels.csv").write_text(LAYOUTS["long"])
    with pytest.raises(InputError, match="only read"):
        convert(tmp_path, tmp_path / "out")
    with pytest.raises(InputError, match="is your own"):
        convert(tmp_path / "labels.csv", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["labels.csv"]


def test_names_are_found_as_an_address_escapes_them_and_two_spellings_are_one_image(converted):
    names = "https://example.org/night/h%C3%A9ron+2.png?key=1", "night/a%20b.png", "night\\c.png", "C.PNG"
    votes = "image,label\n" + "".join(f"{name},{label}\n" for name, label in zip(names, "abab", strict=True))
    result, _ = converted({"votes.csv": votes, "night/héron 2.png": "", "night/a b.png": "", "night/c.png": ""})
    assert result.images.image.tolist() == [f"images/night/{name}.png" for name in ("héron 2", "a b", "c")]
    assert len(result.labels) == 4


def test_a_file_that_two_cameras_names_lead_to_is_that_of_neither(converted, tmp_path):
    result, _ = converted({"votes.csv": "image,label\nnorth/1.png,fox\nsouth/1.png,owl\n", "1.png": ""})
    assert result.images.image.tolist() == ["north/1.png", "south/1.png"]
    assert "lead to the one file 1.png" in result.account
    (tmp_path / "out/1.png").write_bytes(photograph(0))
    with pytest.raises(InputError, match=r'line 3: "south/1.png" and "north/1.png" both lead to the one file 1.png'):
        read_voted_images(tmp_path / "out")


def test_one_image_on_two_computers_is_one_image_with_a_warning(put, caplog):
    folder = put("survey", {"votes.csv": "image,label\nC:\\ann\\1.png,fox\n/bob/1.png,owl\n", "1.png": ""})
    assert read_voted_images(folder).images.names == ["1.png"]
    assert "both lead to the one file 1.png" in caplog.text


def test_a_packages_images_may_be_put_into_the_folder_under_their_original_names(converted, put):
    media = [("a", "north", "IMG_1.png"), ("b", "south", "IMG_1.png"), ("c", "south", "IMG_2.png")]
    files = {
        "media.csv": "mediaID,deploymentID,filePath,fileName\n"
        + "".join(f"{key},{site},https://example.org/{key}/file,{name}\n" for key, site, name in media),
        "observations.csv": "observationID,mediaID,observationType\n1,a,blank\n2,b,human\n3,c,blank\n",
    }
    assert "(such as north/IMG_1.png)" in converted(files)[0].account
    own = ["images/north/IMG_1.png", "images/south/IMG_1.png", "images/card 2/IMG_2.png"]
    assert read_voted_images(put("out", dict.fromkeys(own, ""))).images.names == own
    assert converted(files)[0].images.image.tolist() == own


def test_boxes_of_one_class_are_one_vote_and_their_corners_are_no_labels(tmp_path):
    boxes = {"a": ["cat", "Cat"], "b": ["cat"], "c": ["cat", "dog"]}
    answers = [json.dumps([{"left": n, "label": name} for n, name in enumerate(own)]) for own in boxes.values()]
    batch = {"WorkerId": "W", "AssignmentId": list("123"), "Input.url": list(boxes), "Answer.boxes": answers}
    pd.DataFrame(batch).to_csv(tmp_path / "batch.csv", index=False)
    labels = convert(tmp_path).labels
    assert (labels.image.tolist(), labels.AssignmentId.tolist(), labels.label.nunique()) == (["a", "b"], ["1", "2"], 1)


def test_spellings_of_a_class_become_the_usual_one_and_the_account_says_so(tmp_path):
    (tmp_path / "votes.csv").write_text("image,label\na,OWL.\nb,owl\nc,owl\nd,bat\n")
    result = convert(tmp_path)
    assert result.labels.label.tolist() == ["owl", "owl", "owl", "bat"]
    assert '"OWL." differs from "owl"' in result.account


def test_an_exports_headers_may_be_written_as_words(tmp_path):
    (tmp_path / "a.csv").write_text("Object ID;Object Annotation Category;Depth;Height\na;egg;1;1\nb;salp;2;2\n")
    assert convert(tmp_path).labels.label.tolist() == ["egg", "salp"]


def test_a_class_that_a_checklist_has_in_two_places_stays_in_both(converted):
    checklist = "child,parent\ndog,pet\ndog,canid\nwolf,canid\ncat,pet\nhamster,pet\npet,kept\npet,furry\n"
    _, tree = converted({"votes.csv": "image,label\n1,dog\n2,canid\n3,wolf\n4,cat\n", "hierarchy.csv": checklist})
    edges = {(child, parent) for child, parent in tree.edges() if parent != "(root)"}
    assert edges == {tuple(row.split(",")) for row in checklist.split()[1:]} - {("hamster", "pet")}


def test_timelapse_is_a_table_of_votes_with_relative_paths_and_no_mere_list_of_files(put):
    table = "RelativePath,Photo,Species\na,1.jpg,fox\na,1.jpg,deer\na,2.jpg,fox\nb,1.jpg,owl\n"
    result = convert(put("export", {"table.csv": table, "files.csv": "RelativePath,File\na,1.jpg\n"}))
    assert result.labels.image.tolist() == ["a/2.jpg", "b/1.jpg"]
    assert result.mixed.label.tolist() == ["fox", "deer"]
