"""What the report and `fit` say about findings that are set by hand, so that the right words are known."""

import io
import os
import re
import shlex
import shutil
import subprocess
from base64 import b64decode
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from support.browser import BROWSERS, headless, resize

from everylabel import Hierarchy
from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations
from everylabel.features.image_set import ImageSet
from everylabel.inference.posterior import Posterior, SourceWeight
from everylabel.model.sheets import refined_table
from everylabel.report import wording
from everylabel.report.classes import IN_FOLDS, ON_TEST, Outcomes
from everylabel.report.findings import Findings
from everylabel.report.page import report_page
from everylabel.report.people import person_scores, scores_of_fit
from everylabel.survey import Survey
from everylabel.survey.sources import Sources

GULL, TERN, DUCK = "Lesser Black-backed Gull", "Sandwich Tern", "Red-breasted Merganser"
TREE = Hierarchy.from_edges([("Laridae", "Aves"), (GULL, "Laridae"), (TERN, "Laridae"), (DUCK, "Aves")])
TRUTH = [GULL, TERN, DUCK] * 40
AUDIT = {"drawn": 100, "answered": 60, "top1": 61.7, "top1_interval": [52.0, 70.0], "unit": "images"}
AUDIT |= {"waiting_images": 40, "skipped_images": 0, "unused_answers": 0}
AUDIT |= {"drawn_images": 100, "needed": 20, "contradicted_grid_answers": 0}


def findings(labels=TRUTH, wrong=(), said=TRUTH, scored=(), sequences="", **of_posterior):
    """`wrong` has the first labels' probabilities of being so, and `said` what a trial took each image for."""
    given, count = TREE.index(labels), len(labels)
    wrong = np.r_[wrong, np.zeros(count - len(wrong))]
    own = TREE.leaf_column[TREE.index(TRUTH)]
    columns, probabilities = (own[:, None] + np.arange(3)) % 3, np.c_[1 - wrong, wrong / 2, wrong / 2]
    posterior = Posterior(columns, probabilities, wrong, 0, np.full(3, 40.0), 0, given, bursts=np.arange(count))
    posterior = replace(posterior, **of_posterior)
    is_scored = TREE.is_leaf[given] & ~posterior.flagged
    tested, predicted = given[is_scored], TREE.index(said)[is_scored]
    accuracy = {"on": IN_FOLDS, "images": len(tested), "top1": 97.5, "top1_interval": [93, 99], "top5": 100}
    facts = {
        "training_images": count,
        "bursts": len(set(posterior.bursts)),
        "calibration_labels": len(tested),
        "flagged": int(posterior.flagged.sum()),
        "unlisted": int((posterior.unlisted > 0.5).sum()),
        "accuracy": accuracy | dict(scored) if len(tested) else None,
    }
    names = [f"photo{row}.jpg" for row in range(count)]
    images = ImageSet(Path("nowhere"), names)
    typed = pd.DataFrame({"image": names, "label": labels, "group": "", "sequence": sequences})
    return Findings(
        tree=TREE,
        survey=Survey(images, given, np.zeros(count, bool), typed, Annotations.of(TREE, given)),
        posterior=posterior,
        outcomes=Outcomes(tested, predicted, np.full(len(tested), 0.95), tested == predicted),
        facts=facts,
        refined=refined_table(TREE, typed, given, posterior, posterior.most_precise(TREE, 0.9)),
        sheets={
            "confusions.csv": pd.DataFrame({"class": [GULL], "taken_for": TERN, "times": 3.0, "share": 7.5}),
            "counts.csv": pd.DataFrame({"class": [GULL], "count": 40.0}),
        },
        answers=pd.DataFrame(columns=["image", "mode"]),
        changes=[],
        records=None,
        data=Path("my survey"),
        out=Path("my model"),
        features="features.npy",
    )


def having(found, audit=None, **sheets):
    sheets = {f"{stem}.csv": sheet for stem, sheet in sheets.items()}
    return replace(found, facts=found.facts | {"audit": audit}, sheets=found.sheets | sheets)


def read(found):
    page = re.sub("<style>.*</style>", "", report_page(found), flags=re.S)
    assert not re.search(r"\b(nan|None)\b", page)
    return " ".join(unescape(re.sub("<[^>]*>", " ", page)).split())


def printed(found):
    return wording.printed("fit_outcome", found=found)


def with_mistakes():
    """The model takes 16 gulls and 24 ducks for terns."""
    said = np.array(TRUTH)
    said[0:48:3] = said[2:72:3] = TERN
    return findings(said=said)


def test_every_flagged_label_is_shown_in_order_and_none_is_offered_its_own_name():
    # At up to 0.65, each label is probably wrong and yet likelier than either rival.
    wrong = np.random.default_rng(0).permutation(np.linspace(0.51, 0.65, 30))
    shown = re.findall(r"<s>(.*?)</s>.*?<b>(.*?) <small.*?photo(\d+)", report_page(findings(wrong=wrong)), re.S)
    assert [int(row) for *_, row in shown] == np.argsort(-wrong).tolist()
    assert all(label != rival for label, rival, _ in shown)


def test_cards_table_and_advice_name_the_same_worst_classes():
    text, order = read(with_mistakes()), f"{DUCK}, {TERN}, {GULL}"  # at 40%, 50% and 60%
    assert f"(under 75% right): {order}." in text
    assert f"check the images of {order}." in text
    assert ", ".join(re.findall(f"({GULL}|{TERN}|{DUCK}) unreliable", text)) == order
    assert f"wrongly given to images of {DUCK} (24); {GULL} (16)." in text


def test_training_labels_are_told_by_the_names_that_they_use():
    assert "30 by name, 10 only as Laridae" in read(findings(["Laridae", "Laridae", DUCK] * 10 + TRUTH[30:]))


@pytest.mark.parametrize(
    ("data", "shown"), [("home/my survey", "../my survey"), ("home", ".."), ("disk/my survey", "SURVEY")]
)
def test_commands_name_no_folder_but_the_surveys_own(tmp_path, data, shown):
    page = report_page(replace(with_mistakes(), data=tmp_path / data, out=tmp_path / "home/my model"))
    commands = [shlex.split(unescape(own)) for own in re.findall('"command">(.*?)<', page)]
    assert commands[0] == ["everylabel", "review", shown, "--out", "."]
    assert commands[2] == ["everylabel", "fit", shown, "--out", ".", "--audit", "60"]
    assert not re.search(f"home|disk|{tmp_path.name}", page)


def test_a_photograph_may_show_a_person_by_any_label_suggestion_probability_or_frame_of_its_burst():
    edges = [("Homo sapiens", "mammal"), ("Hunter's hartebeest", "mammal"), ("lorry", "Vehicles"), ("van", "Vehicles")]
    tree = Hierarchy.from_edges(edges)
    animal, person, van = tree.index(["Hunter's hartebeest", "Homo sapiens", "van"])
    annotations = Annotations.of(tree, [animal] * 8).extended([0, 1], [person, van], ["Ada"] * 2)  # each one of two
    scores = sparse.csr_array(([0.3, 0.02], ([2, 6], [0, 0])), shape=(8, 1))
    of_person = np.array([0, 0, 0, 0.02, 0, 0.001, 0, 0])
    listed = tree.leaf_column[np.tile([animal, person], (8, 1))], np.c_[1 - of_person, of_person]
    posterior = Posterior(*listed, of_person, 0, np.ones(4), 0, bursts=np.array([0, 1, 2, 3, 3, 4, 5, 6]))
    names = [f"{row}.jpg" for row in range(8)]
    survey = Survey(None, None, None, None, annotations, (Suggestions("detector", ["human_on_foot"], scores),))
    images = pd.DataFrame({"image": names, "file": names, "burst": posterior.bursts})
    images["score"] = scores_of_fit(tree, survey, posterior)
    boxes = pd.DataFrame({"image": names[5:], "category": ["animal", "person", "person"], "score": [0.9, 0.05, 0.15]})
    scores = person_scores(tree, Sources(None, frames={"boxes": boxes}), images)
    assert scores.tolist() == [1, 1, 0.3, 0.02, 0.01, 0, 0, 0.15]


def test_no_gallery_embeds_a_photograph_that_may_show_a_person(tmp_path):
    clusters = np.r_[[0, 0, -1] * 2, np.full(114, -1)]
    labels = ["Laridae", "Laridae", DUCK] * 4 + TRUTH[12:]
    found = findings(labels, wrong=[0] * 12 + [0.9] * 8, unlisted=0.9 * (clusters == 0), unlisted_clusters=clusters)
    is_person = np.arange(120) % 2
    for name, shade in zip(found.survey.names, 255 * is_person, strict=True):
        Image.new("L", (4, 4), int(shade)).save(tmp_path / name)
    survey = replace(found.survey, images=ImageSet(tmp_path, found.survey.names))

    def shades(scores=0):
        page = report_page(replace(found, survey=survey, refined=found.refined.assign(person_score=scores)))
        pictures = re.findall('base64,([^"]*)', page)
        return [Image.open(io.BytesIO(b64decode(own))).convert("L").getpixel((0, 0)) > 127 for own in pictures]

    assert sum(shades()) > 10
    assert len(shades(0.01 * is_person)) > 10
    assert not any(shades(0.01 * is_person))


def test_an_accuracy_says_which_labels_it_leaves_out():
    found = findings(wrong=[1] * 6, scored={"left_out_as_wrong": 6, "agreement": 92.6, "misjudged_labels": 0.1})
    for text in (read(found), printed(found)):
        assert re.search(r"97\.5%.*leaves out 6 labels.*right after all, it is 92\.6%", text, re.S)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"scored": {"misjudged_labels": 12, "agreement": 70}}, "do not show which is right"),
        ({"scored": {"never_named": 40}}, "without any precise label"),
        ({"labels": [GULL, "Laridae", "Aves"] * 40}, "always saying that would score 100%"),
    ],
    ids=["labels that cannot be judged", "too few precise labels", "one class"],
)
def test_an_accuracy_that_cannot_be_known_gives_way_to_the_reason(changes, reason):
    found = replace(findings(**changes), changes=["Accuracy: not measured before, 97.5% on 120 labels now"])
    for text in (read(found), printed(found)):
        assert "cannot be known" in text
        assert reason in text
        assert "97.5" not in text
        assert "of those are right" not in text


def test_a_class_whose_labels_are_mostly_in_doubt_gets_no_figures_from_the_rest():
    found = findings(wrong=[1, 0, 0] * 25)
    gull, tern = (found.classes.set_index("class").loc[name] for name in (GULL, TERN))
    assert (gull.verdict, gull.tested, tern.verdict) == ("labels in doubt", 15, "reliable")
    assert gull.filter(regex="recall|precision").isna().all()
    assert "Cannot be known" in read(found)
    assert f"in doubt to measure these classes: {GULL}." in printed(found)
    assert findings(wrong=[1, 0, 0] * 25, scored={"on": ON_TEST}).classes.recall.notna().all()


def test_bursts_are_told_by_their_origin_and_widen_the_intervals():
    bursts = np.r_[np.arange(100) // 5, 20 + np.arange(20)]
    found = findings(bursts=bursts, sequences=["named"] * 60 + [""] * 60)
    sentence = "in 20 bursts (12 known from their times or a column “sequence” and 8 found as near copies)"
    assert sentence in read(found)
    assert sentence in printed(found)
    assert (found.classes.recall_low < findings().classes.recall_low - 10).all()


def test_one_labelled_frame_in_each_burst_is_as_good_as_a_single_image():
    labels = [leaf if row % 4 == 0 else "Aves" for row, leaf in enumerate(TRUTH)]
    assert findings(labels, bursts=np.arange(120) // 4).scored == findings(labels).scored


@pytest.mark.parametrize(("mode", "caveats"), [("single", ["hard images"]), ("audit", []), ("", ["the easy ones"])])
def test_only_labels_that_are_no_random_sample_get_a_caveat(mode, caveats):
    found = findings(TRUTH[:30] + ["Aves"] * 90)
    found = replace(found, answers=pd.DataFrame({"image": found.survey.names[: 30 * bool(mode)], "mode": mode}))
    assert re.findall("hard images|the easy ones", printed(found)) == caveats


def test_a_survey_with_cameras_is_not_told_to_name_groups():
    found = findings()
    with_cameras = replace(found.survey, metadata=found.survey.metadata.assign(group="north"))
    with_cameras = replace(with_cameras, inferred={"group": set(with_cameras.names)})
    assert ["column “group”" in read(replace(found, survey=own)) for own in (found.survey, with_cameras)] == [1, 0]


def test_unlisted_clusters_are_shown_with_their_images():
    clusters = np.r_[[0, 0, -1] * 2, np.full(114, -1)]
    labels = ["Laridae", "Laridae", DUCK] * 2 + TRUTH[6:]
    text = read(findings(labels, unlisted=0.9 * (clusters == 0), unlisted_clusters=clusters))
    shown = re.search("unlisted Laridae 1 4 images(.*)Probably wrong labels", text)[1]
    assert sorted(re.findall(r"photo(\d+)", shown)) == [*"0134"]
    assert "the 1 cluster that may not be on your list" in text


def test_each_source_is_told_by_what_would_be_lost_without_it():
    sources = SourceWeight("class means", 9, 0.02), SourceWeight("Good", 1, np.log(2), True)
    found = findings(sources=(*sources, SourceWeight("Bad", 0, 0, True)), log_likelihood=np.log(0.8))
    assert re.search(r"-0\.223 .*from Good Helped much 2\.00 times.*a little 1\.02 times.*Bad .*ignored", read(found))
    assert "The evidence from Bad did not help" in printed(found)


def test_a_model_without_labels_is_said_to_be_unchecked():
    found = findings([""] * 120, sources=(SourceWeight("SpeciesNet", 1, None, True),))
    for text in (read(found), printed(found)):
        assert re.search("Nobody has checked this model.*SpeciesNet.*everylabel fit .* --next 60", text, re.S)
        assert "robably wrong" not in text


def test_an_audit_leads_and_checks_the_counts():
    counts = pd.DataFrame({"class": [GULL, TERN, "Laridae"], "count": [31.0, 47, 78], "low": np.nan, "high": np.nan})
    unchecked = having(findings(), counts=counts)
    assert re.search(f"--audit 60.*Counts unchecked.*{TERN} 47 {GULL} 31 ", read(unchecked))
    waiting = having(unchecked, audit=AUDIT | {"answered": 0, "top1": None, "top1_interval": None})
    assert re.search("right class for 98%.*checks nothing yet.*Answer the audit.*Counts unchecked", read(waiting))

    audited = having(unchecked, audit=AUDIT, counts=counts.assign(low=[22, 40, 70], high=[39, 58, 90]))
    text = read(audited)
    assert re.search(f"By your audit.* between 52% and 70% .*61\\.7%.*97\\.5%.*{TERN} 47 .40 to 58", text)
    assert "unchecked" not in text
    assert ("may publish them" in text, "may publish them" in read(waiting)) == (True, False)
    assert "3 of 3 classes" not in text  # the audit does not bear the labels out
    assert printed(audited).startswith("Audited accuracy: 61.7%")


@pytest.mark.slow
@pytest.mark.parametrize("name", BROWSERS)
def test_nothing_is_cut_off_on_any_screen_or_on_paper(tmp_path, name):
    counts = pd.DataFrame({"class": [DUCK], **dict.fromkeys(["count", "low", "high", "events"], 12345)})
    skills = {"votes": 12345, "estimated_accuracy": 90, "agreement": 90, "caution": 10, "trusted": "true", "times": 12}
    people = pd.DataFrame({"annotator": ["Ada (grid review)"], "often_says": DUCK, "instead_of": GULL, **skills})
    found = findings(wrong=[1] * 30, said=[TERN] * 60 + TRUTH[60:], scored={"on": ON_TEST})
    found = having(found, audit=AUDIT, counts=counts.assign(events_low=1000, events_high=23456), annotators=people)
    (tmp_path / "report.html").write_text(report_page(found), encoding="utf-8")
    overflowing = """return [document.documentElement, ...document.querySelectorAll('.scroll, .columns > *')]
        .filter(box => box.scrollWidth > box.clientWidth).map(box => box.textContent.slice(0, 80))"""
    with headless(name) as browser:
        browser.get((tmp_path / "report.html").as_uri())
        for width in (1280, 1070, 900, 740, 710, 680, 580, 360):
            resize(browser, width)
            assert browser.execute_script(overflowing) == [], width
        (tmp_path / "report.pdf").write_bytes(b64decode(browser.print_page()))

    if not (shutil.which("pdftotext") or os.environ.get("REQUIRE_BROWSER")):
        pytest.skip("needs pdftotext to read the printed pages")
    printed = subprocess.run(["pdftotext", "-raw", tmp_path / "report.pdf", "-"], capture_output=True, check=True)
    on_paper = " ".join(printed.stdout.decode().split())
    assert f"Mistaken for {TERN}" in on_paper  # the last cell of the widest table
    assert "23,456" in on_paper
    assert {int(row) for row in re.findall(r"photo(\d+)", on_paper)} == set(range(30))  # most are folded on a screen
