"""From frames to independent records, the cameras' effort, and the tables for camtrapR. All data is generated."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support.questions import next_sheet

import everylabel
from everylabel import Hierarchy, InputError
from everylabel.counts.records import COLUMNS, find_records
from everylabel.exchange.convert import convert
from everylabel.features.crops import Box
from everylabel.inference import Posterior
from everylabel.model.fit import FitOptions, fit
from everylabel.report.pictures import jpeg
from everylabel.survey.deployments import read_deployments
from everylabel.survey.sources import Sources

CLASSES = ["fox", "lynx", "empty", "human"]


def records_of(folder, frames, deployments=None, minutes=30):
    """A frame is its camera, its minutes since 1 May, and its candidates. A probability of 1 is a person's word."""
    rows = [
        (f"{number}.jpg", camera, str(pd.Timestamp("2025-05-01") + pd.Timedelta(minutes=minute)), name, chance)
        for number, (camera, minute, candidates) in enumerate(frames)
        for name, chance in (candidates or {"": np.nan}).items()
    ]
    sheet = pd.DataFrame([(*row, str(row[-1] == 1).lower(), np.nan) for row in rows], columns=COLUMNS)
    if deployments:
        (folder / "deployments.csv").write_text(deployments)
    return find_records(sheet, read_deployments(Sources(folder), sheet.group), minutes)


def test_a_record_lasts_while_no_gap_exceeds_the_minutes(tmp_path):
    frames = [("a", minute, {"fox": 0.9}) for minute in (0, 30, 60, 91)] + [("b", 5, {"fox": 0.9}), ("a", 75, {})]
    table = records_of(tmp_path, frames).table
    assert list(zip(table.camera, table.frames, strict=True)) == [("a", 3), ("a", 1), ("b", 1)]
    assert len(records_of(tmp_path, frames, minutes=31).table) == 2


def test_frames_decide_together_but_a_clear_second_species_stays(tmp_path):
    unsure = [("a", 0, {"fox": 0.5, "lynx": 0.4}), ("a", 1, {"lynx": 0.8, "fox": 0.1}), ("a", 2, {"badger": 0.95})]
    table = records_of(tmp_path, unsure).table
    assert table[["species", "frames", "probability", "image"]].to_numpy().tolist() == [
        ["badger", 1, 0.95, "2.jpg"],
        ["lynx", 2, 0.8, "1.jpg"],
    ]
    table = records_of(tmp_path, [*unsure, ("a", 3, {"fox": 1})]).table
    assert table[["species", "frames", "confirmed"]].to_numpy().tolist() == [["badger", 1, False], ["fox", 3, True]]


def test_without_deployments_the_effort_runs_from_the_first_frame_to_the_last(tmp_path):
    records = records_of(tmp_path, [("a", 0, {}), ("a", 2 * 1440, {})])
    assert (records.days, records.unstated_cameras, len(records.table)) == (2, ["a"], 0)


@pytest.mark.parametrize(
    "text",
    [
        "camera,start,end,clock_correction\na,2025-04-29,2025-05-09,-1.5\n",
        "My cameras\n\nStation;Setup_date;Retrieval_date;Clock correction\nA;29/04/2025;09/05/2025;-1:30\n",
        "deploymentID,deploymentStart,deploymentEnd,clock_correction\n"
        'a,2025-04-29T12:00:00+02:00,2025-05-09T12:00:00+02:00,"-1,5"\n',
    ],
)
def test_deployments_give_the_effort_correct_the_clock_and_leave_out_other_frames(tmp_path, text):
    records = records_of(tmp_path, [("a", 60, {"fox": 1}), ("a", 20 * 1440, {"fox": 1})], text)
    assert (records.days, records.unstated_cameras, records.outside) == (10, [], 1)
    assert records.table.start.tolist() == [pd.Timestamp("2025-04-30 23:30")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("nrth,2025-05-01,2025-05-09,", 'line 2: no image.*Did you mean "north"'),
        ("north,2025-05-09,2025-05-01,", "end lies before"),
        ("north,01/05/2025,09/05/2025,", "cannot be read as a time"),
        ("north,2025-05-01,2025-05-09,\nnorth,2025-05-08,2025-05-12,", "line 3.*another row"),
        ("north,2025-05-01,2025-05-09,5712345", "decimal degrees"),
    ],
)
def test_faulty_deployments_are_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        records_of(tmp_path, [("north", 0, {})], f"camera,start,end,latitude\n{rows}\n")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Two cameras with 16 visits each, six hours apart, of two frames. Only the first camera's are labelled."""
    folder, rng = tmp_path_factory.mktemp("records"), np.random.default_rng(0)
    (survey := folder / "survey").mkdir()
    rows = [
        (f"{camera}/{visit}-{frame}.jpg", CLASSES[visit % 4], camera, pd.Timedelta(hours=6 * visit, minutes=frame))
        for camera in ("north", "south")
        for visit in range(16)
        for frame in range(2)
    ]
    frames = pd.DataFrame(rows, columns=["image", "label", "group", "time"])
    features = 6 * np.eye(16)[frames.label.map(CLASSES.index)] + rng.normal(size=(len(frames), 16))
    np.save(survey / "features.npy", features.astype(np.float32))
    frames["time"] += pd.Timestamp("2025-05-01")
    frames.assign(label=frames.label.where(frames.group == "north")).to_csv(survey / "labels.csv", index=False)
    (survey / "hierarchy.csv").write_text("child,parent\nfox,animal\nlynx,animal\nanimal,all\nempty,all\nhuman,all\n")
    boxes = ["animal,0.9", "animal,0.8", "animal,0.05", "person,0.05"]
    (survey / "boxes.csv").write_text(
        "image,x,y,width,height,category,score\n" + "".join(f"north/0-1.jpg,0,0,0.2,0.2,{box}\n" for box in boxes)
    )
    (survey / "deployments.csv").write_text(
        "camera,start,end,latitude,longitude,utc_offset\nnorth,2025-04-30,2025-05-10,51,4,2\n"
        "south,2025-04-30,2025-05-06,50,5,2\nsouth,2025-05-08,2025-05-12,50,5,2\n"
    )
    (folder / "model").mkdir()
    (folder / "model/answers.csv").write_text("image,label\nsouth/1-0.jpg,lynx\n")
    everylabel.fit(survey, folder / "model", next_images=3, next_for="Lynx")
    return survey, folder / "model"


def test_the_tables_for_camtrapr(fitted, tmp_path):
    everylabel.export(*fitted, tmp_path, format="camtrapR")
    table, cameras = pd.read_csv(tmp_path / "record_table.csv"), pd.read_csv(tmp_path / "camera_table.csv")
    assert " ".join(table.columns[:12]) == (
        "Station Species DateTimeOriginal Date Time delta.time.secs delta.time.mins delta.time.hours delta.time.days "
        "Directory FileName n_images"
    )
    by_species = table.groupby(["Station", "Species"]).confirmed.agg(["size", "sum"])
    assert by_species.to_numpy().tolist() == [[4, 4], [4, 4], [4, 0], [4, 1]]
    assert table["delta.time.mins"][:2].tolist() == [0, 24 * 60 - 1]
    assert table.individuals.fillna(0).tolist() == [2] + [0] * 15
    assert cameras.loc[1, ["Setup_date", "Problem1_from", "Problem1_to", "Retrieval_date"]].tolist() == [
        f"2025-{day} 12:00:00" for day in ("04-30", "05-06", "05-08", "05-12")
    ]
    everylabel.export(*fitted, tmp_path, format="camtrapr", minutes=24 * 60)
    assert len(pd.read_csv(tmp_path / "record_table.csv")) == 4


def test_the_report_gives_rates_and_hours(fitted):
    page = (fitted[1] / "report.html").read_text()
    assert "20.0 camera days" in page and "first frame to the last" not in page
    assert page.count('<td class="number">40.0</td>') == 2  # eight records of each animal
    assert "8 records from 0:00" in page and "8 records from 6:00" in page


def test_for_asks_once_about_each_unconfirmed_event_and_answers_are_marked(fitted):
    asked, refined = (pd.read_csv(fitted[1] / name) for name in ("next.csv", "refined.csv"))
    assert sorted(asked.image.str[:-6]) == ["south/13", "south/5", "south/9"]
    assert refined.image[refined.reviewed].tolist() == ["south/1-0.jpg"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"next_for": "lynx"}, "Give that too"),
        ({"next_for": "lnyx", "next_images": 3}, "lynx"),
        ({"minutes": -1}, "--minutes is -1, but should be greater than or equal to 0"),
    ],
)
def test_faulty_options_are_refused(fitted, options, message):
    with pytest.raises(InputError, match=message):
        everylabel.fit(fitted[0], **options)


@pytest.mark.parametrize("format", ["camtrap-dp", "camtrapr", "ecotaxa", "label-studio", "megadetector"])
def test_no_answer_comes_back_from_an_export_as_a_label_or_a_suggestion_that_a_fit_uses(fitted, tmp_path, format):
    everylabel.export(*fitted, tmp_path / "out", format=format)
    back = convert(tmp_path / "out", hierarchy=fitted[0] / "hierarchy.csv")
    assert back.labels.image.str.contains("south").any()
    assert not back.labels.label[back.labels.image.str.contains("south")].any()
    assert set(back.suggestions.source) == {"everylabel"}


def test_any_survey_with_deployments_is_a_camtrap_dp_package(fitted, tmp_path):
    everylabel.export(*fitted, tmp_path / "out", format="camtrap-dp")
    deployments, media, seen = (
        pd.read_csv(tmp_path / f"out/{name}.csv") for name in ("deployments", "media", "observations")
    )
    assert deployments.deploymentID.tolist() == ["north", "south #1", "south #2"]
    assert media.deploymentID.value_counts().to_dict() == {"north": 32, "south #1": 32}
    assert media.timestamp[1] == "2025-05-01T00:01:00+02:00"
    refined = pd.read_csv(fitted[1] / "refined.csv")
    assert (~media.filePublic).tolist() == (refined.person_score > 0).tolist()  # those that the report withholds
    assert (refined.person_score > 0.5).tolist() == [row // 2 % 4 == 3 for row in range(64)]
    assert seen.classificationMethod.value_counts().to_dict() == {"machine": 64, "human": 32}

    survey = shutil.copytree(fitted[0], tmp_path / "survey", ignore=shutil.ignore_patterns("deployments.csv"))
    with pytest.raises(InputError, match=r"deployments\.csv"):
        everylabel.export(survey, fitted[1], tmp_path / "none", format="camtrap-dp")


def test_an_image_with_several_species_counts_for_each(fitted, tmp_path):
    seen = [("a", "fox"), ("b", "lynx"), ("c", "fox"), ("c", "hare"), ("c", "human")]
    rows = "".join(f"north,{species},2025-05-09 10:00:00,north,{file}.jpg\n" for file, species in seen)
    (tmp_path / "table.csv").write_text(f"Station,Species,DateTimeOriginal,Directory,FileName\n{rows}")
    convert(tmp_path / "table.csv", tmp_path / "converted")
    shutil.copy(tmp_path / "converted/mixed.csv", survey := shutil.copytree(fitted[0], tmp_path / "survey"))
    assert "north/c.jpg" not in set(everylabel.fit(survey, tmp_path / "model").image)
    everylabel.export(survey, tmp_path / "model", tmp_path / "out", format="camtrapr")
    table = pd.read_csv(tmp_path / "out/record_table.csv").query("FileName == 'c.jpg' and confirmed")
    assert table.Species.tolist() == ["fox", "hare"]
    everylabel.fit(fitted[0], tmp_path / "before")
    for name in ("counts.csv", "counts_by_group.csv"):
        before, after = (
            pd.read_csv(tmp_path / model / name).groupby("class")["count"].sum() for model in ("before", "model")
        )
        added = after.sub(before, fill_value=0).round(1)
        assert added[added != 0].to_dict() == {"all": 1, "animal": 1, "fox": 1, "hare": 1, "human": 1}


def test_a_mixed_frame_of_the_survey_counts_once_for_each_species_and_its_burst_is_one_event(fitted, tmp_path):
    """Both frames of the first visit are of a fox, and a lynx joins it in the second."""
    survey = shutil.copytree(fitted[0], tmp_path / "survey")
    labels = pd.read_csv(survey / "labels.csv")
    labels["time"] = labels.time.str.replace("01:00$", "00:01", regex=True)  # a second apart, not a minute
    labels.to_csv(survey / "labels.csv", index=False)
    everylabel.fit(survey, tmp_path / "before")
    (survey / "mixed.csv").write_text("image,label\nnorth/0-1.jpg,Fox\nnorth/0-1.jpg,lynx\n")
    assert "north/0-1.jpg" not in set(everylabel.fit(survey, tmp_path / "after").image)
    before, after = (pd.read_csv(tmp_path / name / "counts.csv", index_col="class") for name in ("before", "after"))
    for column in ("count", "events"):
        added = (after[column] - before[column])[["all", "animal", "fox", "lynx"]]
        assert added.tolist() == pytest.approx([0, 0, 0, 1], abs=0.25)


def test_a_picture_shows_its_box_and_hides_nothing_within_it(tmp_path):
    Image.new("RGB", (400, 200)).save(tmp_path / "night.png")
    red = np.array(Image.open(io.BytesIO(jpeg(tmp_path / "night.png", 400, Box(0.5, 0.25, 0.25, 0.5)))))[..., 0]
    rows, columns = np.nonzero(red > 128)
    assert [columns.min(), rows.min(), columns.max(), rows.max()] == pytest.approx([200, 50, 300, 150], abs=4)
    assert red[50:150, 200:300].max() < 64


@pytest.mark.parametrize(("common", "is_asked"), [(["human", "vehicle"], True), (["deer", "boar"], False)])
def test_doubt_about_a_rare_animal_comes_before_more_doubt_about_people(common, is_asked):
    """Fifty images are one of two common classes, and nine surely a fox. The last is probably a lynx."""
    tree = Hierarchy.from_edges((leaf, "all") for leaf in (*common, "fox", "lynx"))
    column = {leaf: tree.leaves.index(leaf) for leaf in tree.leaves}
    others = [column[leaf] for leaf in common]
    columns = np.array([others] * 50 + [[column["fox"], column["lynx"]]] * 9 + [[column["lynx"], column["fox"]]])
    chances = np.array([[0.6, 0.4]] * 50 + [[1, 0]] * 9 + [[0.7, 0.3]], np.float32)
    labels = tree.index([*common, "fox", "lynx"] + ["all"] * 56)
    sizes = np.bincount(columns.ravel(), chances.ravel())
    posterior = Posterior(columns, chances, np.zeros(60, np.float32), sizes=sizes, given=labels)
    features = np.random.default_rng(0).normal(size=(60, 64))
    asked = next_sheet(tree, list(range(60)), labels, features, posterior, 3).image.tolist()
    assert (59 in asked) == is_asked


def test_the_report_withholds_the_burst_of_a_mixed_frame_that_shows_a_person(fitted, tmp_path):
    survey = shutil.copytree(fitted[0], tmp_path / "survey")
    labels = pd.read_csv(survey / "labels.csv")
    labels.assign(sequence=labels.image.str[:-6]).to_csv(survey / "labels.csv", index=False)
    (survey / "mixed.csv").write_text("image,label\nnorth/0-1.jpg,fox\nnorth/0-1.jpg,human\n")
    found = fit(survey, tmp_path / "model", FitOptions())
    is_withheld = dict(zip(found.refined.image, found.may_show_a_person, strict=True))
    assert (is_withheld["north/0-0.jpg"], is_withheld["north/4-0.jpg"]) == (True, False)  # both show a fox


def test_an_export_tells_of_a_card_that_no_fit_has_seen_and_adds_no_images_to_the_survey(fitted, tmp_path, caplog):
    survey = shutil.copytree(fitted[0], tmp_path / "survey")
    everylabel.export(survey, fitted[1], survey / "records", format="camtrapr")
    assert "no part in the fit" not in caplog.text
    (survey / "features.npy").unlink()
    for name in ["north/card 2/1.jpg", *pd.read_csv(survey / "labels.csv").image]:
        (survey / name).parent.mkdir(parents=True, exist_ok=True)
        (survey / name).touch()
    everylabel.export(survey, fitted[1], survey / "records", format="camtrapr")
    assert '"north/card 2/1.jpg" had no part in the fit' in caplog.text
    with pytest.raises(InputError, match="count each image twice"):
        everylabel.export(survey, fitted[1], survey / "package", format="camtrap-dp")
