"""Reads a survey: its images, then their labels, then where and when they were taken."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.annotations.flat import flat_hierarchy
from everylabel.annotations.majority import majority
from everylabel.annotations.table import Indices
from everylabel.common.errors import InputError, and_more
from everylabel.common.file_names import slashed
from everylabel.common.log import log
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher, match_labels
from everylabel.survey.boxes import individuals, main_boxes, read_boxes
from everylabel.survey.capture import CAPTURE, complete_capture
from everylabel.survey.deployments import read_deployments
from everylabel.survey.folders import are_sorted_by_class, read_folders, report_unknown_folders
from everylabel.survey.listing import Listing, list_survey
from everylabel.survey.paths import find_files, is_absolute
from everylabel.survey.sheets import as_annotations, one_spelling, per_image_columns
from everylabel.survey.sources import Sheet, Sources
from everylabel.survey.table import Survey
from everylabel.survey.times import typed_times
from everylabel.survey.vote_sheet import has_no_label
from everylabel.survey.voted_images import require_workable_classes

_NO_LABELS = Sheet(pd.DataFrame(columns=["image", "label"], dtype=object), Path("labels.csv"))


def read_survey(sources: Sources, tree: Hierarchy, *, skip_unknown: bool = False, with_exif: bool = True) -> Survey:
    """The survey with the labels of labels.csv and, for images without a row there, those of the folders.

    With `skip_unknown`, an image whose labels are all missing from `tree` is left out. Without `with_exif`, no
    photograph is opened, and only the tables give times.
    """
    sheet = sources.sheet("labels", ["image", "label"])
    labels = sheet if sheet and len(sheet.rows) else None
    lack = f"{sheet.path.name} has no rows below its header" if sheet else f"{sources.folder} has no labels.csv"
    if not labels and (votes := sources.path("votes")):
        raise InputError(f"{lack}. Give its {votes.name} to `everylabel votes`, or rename it to labels{votes.suffix}.")
    nodes = _nodes(sources, labels, tree, skip_unknown) if labels else np.zeros(0, np.int64)
    listing = list_survey(sources, labels)
    if listing.rows.empty:
        raise InputError(f"{lack}, and there are no images. Put the photographs into the folder, or into subfolders.")
    labels = labels or _NO_LABELS
    given = labels.rows.assign(row=listing.of_labels, node=nodes)
    stated = per_image_columns(Sheet(given, labels.path), listing, sources.listing, ["split", *CAPTURE])

    folders = _folders(listing, tree)
    without_row = folders.drop(index=given.row)
    report_unknown_folders(without_row, tree)
    by_folder = without_row[without_row.node > 0]
    known = pd.concat([given[nodes != UNKNOWN], by_folder.assign(row=by_folder.index)]).fillna("")
    survey = _assembled(tree, listing, Sheet(known, labels.path), stated, folders.camera, with_exif)
    survey.inferred["label"] = set(survey.metadata.image[by_folder.index])
    left_out = np.setdiff1d(given.row, known.row).astype(np.int64)
    return survey.select(np.delete(np.arange(len(stated)), left_out)) if len(left_out) else survey


def read_voted_survey(
    sources: Sources, tree: Hierarchy | None, *, with_files: bool = True, with_exif: bool = True
) -> tuple[Hierarchy, Survey]:
    """The survey with the votes of votes.csv, and `tree` or, without one, the flat classes that the votes name.

    Without `with_files`, neither photographs nor features are looked at.
    """
    rows, path = sources.votes()
    if with_files and isinstance(sources.features, Path) and not sources.listing:
        raise InputError(f"{sources.features.name} needs an images.csv beside it, whose column `image` names its rows.")
    listing = list_survey(sources, Sheet(rows, path), with_files=with_files)
    rows = rows.assign(row=listing.of_labels).drop(columns="time", errors="ignore")  # that is when the vote was cast
    stated = per_image_columns(Sheet(rows, path), listing, sources.listing, CAPTURE).assign(split="")
    votes = _counted_votes(rows, path)
    if votes.empty:
        raise InputError(f"{path.name} holds no vote.")
    if tree:
        nodes = _nodes(sources, Sheet(votes, path), tree, skip_unknown=False)
    else:
        positions, classes = pd.factorize(one_spelling(votes.label, "labels", path), sort=True)
        require_workable_classes(list(classes), max(len(votes), len(stated)), path.name)
        tree = flat_hierarchy(list(classes))
        nodes = tree.leaf_nodes[positions]
    cameras = _folders(listing, tree).camera
    known = Sheet(votes.assign(node=nodes), path)
    return tree, _assembled(tree, listing, known, stated, cameras, with_files and with_exif)


def with_field_data(sources: Sources, tree: Hierarchy, survey: Survey) -> Survey:
    """Adds boxes.csv, deployments.csv and mixed.csv. An image of the last leaves the rest, since no one class fits."""
    boxes, mixed = read_boxes(sources, survey.images, survey.names), read_mixed(sources, tree)
    metadata = survey.metadata.reset_index(drop=True).assign(individuals=individuals(boxes))
    row_of = {slashed(name): row for names in (survey.images.names, survey.names) for row, name in enumerate(names)}
    rows = mixed.image.map(slashed).map(row_of).dropna().astype(np.int64)
    for column in CAPTURE:
        mixed[column] = mixed[column].mask(mixed[column] == "", rows.map(metadata[column])).fillna("")
    deployments = read_deployments(sources, pd.concat([metadata.group, mixed.group]))
    survey = replace(
        survey, metadata=metadata, boxes=main_boxes(boxes, survey.images), deployments=deployments, mixed=mixed
    )
    return survey.select(np.delete(np.arange(len(metadata)), rows)) if len(rows) else survey


def stated_capture(folder: Path) -> pd.DataFrame:
    """What a folder's tables say of each image's group, sequence and time, by its file. For `predict`, which needs
    neither classes nor labels, and can do without a table that is faulty."""
    sources = Sources(folder)
    try:
        labels = sources.sheet("labels", ["image"]) or _NO_LABELS
        listing = list_survey(sources, labels, with_files=False)
        given = Sheet(labels.rows.assign(row=listing.of_labels), labels.path)
        stated = per_image_columns(given, listing, sources.listing, CAPTURE)
    except InputError as error:
        log.warning("%s So no bursts are taken from the tables of %s.", error, folder)
        return pd.DataFrame(columns=CAPTURE, dtype=object)
    stated = stated.set_axis(find_files(folder, listing.images.names))
    return stated[~stated.index.duplicated()]


def _nodes(sources: Sources, labels: Sheet, tree: Hierarchy, skip_unknown: bool) -> Indices:
    typed, hierarchy_file = labels.rows.label, sources.hierarchy_path
    return match_labels(tree, typed, labels_file=labels.path, hierarchy_file=hierarchy_file, skip_unknown=skip_unknown)


def _folders(listing: Listing, tree: Hierarchy) -> pd.DataFrame:
    """Each image's class and camera by its folders. Those of a whole path lie outside the survey, and give none."""
    is_outside = cache(is_absolute)
    folders = (file[: file.rfind("/") + 1] for file in listing.images.names)
    return read_folders(["" if is_outside(folder) else folder for folder in folders], tree)


def _assembled(
    tree: Hierarchy, listing: Listing, known: Sheet, stated: pd.DataFrame, cameras: pd.Series, with_exif: bool
) -> Survey:
    """`known` has a row per label, with its image's number in `row` and its class in `node`."""
    annotations = as_annotations(known, len(stated), tree.nodes)
    labels = majority(tree, annotations)
    if cameras.any() and are_sorted_by_class(cameras, labels):
        log.info("Each folder holds one class, so they are not taken for cameras. A column `group` can name those.")
        cameras = pd.Series("", cameras.index, object)
    capture = complete_capture(listing.images, stated, cameras, with_exif=with_exif)
    last_label = known.rows.drop_duplicates("row", keep="last").set_index("row").label.reindex(stated.index)
    images = pd.DataFrame({"image": listing.rows.image.to_numpy(), "label": last_label.fillna("")})
    is_test, metadata = stated.split.to_numpy() == "test", images.join(capture).astype(object)
    inferred = {column: set(images.image[capture[column] != stated[column]]) for column in CAPTURE}
    survey = Survey(listing.images, labels, is_test, metadata, annotations, inferred=inferred)
    return survey.with_annotations(tree, annotations)


def _counted_votes(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    if "left_out" in rows:
        for reason, own in rows[rows.left_out != ""].groupby("left_out"):
            others = and_more(len(own), "such row")
            log.warning("warning: %s, line %d: no vote counts, since %s.%s", path.name, own.index[0], reason, others)
        rows = rows[rows.left_out == ""]
    is_blank = has_no_label(rows.label)
    if len(blank := rows.label[is_blank]):
        cells = ", ".join(f'"{cell}"' for cell in blank.unique())
        log.warning(
            "warning: %s, line %d: a row with the label %s counts as no vote.%s",
            *(path.name, blank.index[0], cells, and_more(len(blank), "such row")),
        )
    return rows[~is_blank]


def read_mixed(sources: Sources, tree: Hierarchy) -> pd.DataFrame:
    """mixed.csv has the images in which people saw several species. Gives a row per image and species, with `CAPTURE`
    and `individuals`. A species that is on no list keeps its name, since it may never have come alone."""
    rows, path = sources.sheet("mixed", ["image", "label"]) or (pd.DataFrame(), None)
    rows = rows.reindex(columns=["image", "label", *CAPTURE, "count"], fill_value="").astype(object)
    rows = rows[rows.label != ""]
    if path and len(rows):
        nodes = LabelMatcher(tree).match(rows.label)
        names = [tree.nodes[node] if node > 0 else typed for node, typed in zip(nodes, rows.label, strict=True)]
        rows = rows.assign(label=names, time=typed_times(Sheet(rows, path)))
    rows = rows.assign(individuals=pd.to_numeric(rows["count"], errors="coerce").round())
    return rows.drop(columns="count").rename(columns={"label": "species"})
