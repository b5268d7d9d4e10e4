"""Reads a survey: its images, then their labels, then where and when they were taken."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.annotations.flat import flat_hierarchy
from everylabel.annotations.majority import majority
from everylabel.common.cells import as_numbers, first_column, warn
from everylabel.common.file_names import slashed
from everylabel.common.messages import InputError, log
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher, match_labels
from everylabel.survey.boxes import individuals, main_boxes, read_boxes
from everylabel.survey.capture import CAPTURE, complete_capture
from everylabel.survey.deployments import read_deployments
from everylabel.survey.folders import are_sorted_by_class, read_folders, report_unknown_folders
from everylabel.survey.listing import Listing, list_survey
from everylabel.survey.paths import find_files, is_absolute
from everylabel.survey.sheets import as_annotations, one_spelling, per_image_columns
from everylabel.survey.sources import Sources
from everylabel.survey.table import Survey
from everylabel.survey.times import typed_times
from everylabel.survey.vote_sheet import has_no_label

# Of flat classes, which have a dense table of votes.
MAX_CLASSES = 2000
MAX_CELLS = 10**8  # classes × the greater of images and votes


def read_survey(sources: Sources, tree: Hierarchy, *, skip_unknown: bool = False, with_exif: bool = True) -> Survey:
    """The survey with the labels of labels.csv and, for images without a row there, those of the folders.

    With `skip_unknown`, an image whose labels are all missing from `tree` is left out. Without `with_exif`, no
    photograph is opened, and only the tables give times.
    """
    labels = sources.sheet("labels", ["image", "label"])
    name = labels.index.name
    lack = f"{name} has no rows below its header" if name else f"{sources.folder} has no labels.csv"
    if labels.empty and (votes := sources.path("votes")):
        raise InputError(f"{lack}. Give its {votes.name} to `everylabel votes`, or rename it to labels{votes.suffix}.")
    labels["node"] = match_labels(tree, labels.label, sources.hierarchy_path, skip_unknown=skip_unknown)
    listing = list_survey(sources, labels)
    if not listing.names:
        raise InputError(f"{lack}, and there are no images. Put the photographs into the folder, or into subfolders.")

    given, folders = listing.labels, _folders(listing, tree)
    without_row = folders.drop(index=given.row)
    report_unknown_folders(without_row, tree)
    by_folder = without_row[without_row.node > 0]
    known = pd.concat([given[given.node != UNKNOWN], by_folder.assign(row=by_folder.index)]).fillna("")
    survey = _assembled(tree, listing, known.rename_axis(name), ["split", *CAPTURE], folders.camera, with_exif)
    survey.inferred["label"] = set(survey.metadata.image[by_folder.index])
    return _without(survey, np.setdiff1d(given.row, known.row))


def read_voted_survey(
    sources: Sources, tree: Hierarchy | None, *, with_files: bool = True, with_exif: bool = True
) -> tuple[Hierarchy, Survey]:
    """The survey with the votes of votes.csv, and `tree` or, without one, the flat classes that the votes name.

    Without `with_files`, neither photographs nor features are looked at.
    """
    rows = sources.votes().drop(columns="time", errors="ignore")  # that is when the vote was cast
    if with_files and isinstance(sources.features, Path) and sources.listing.empty:
        raise InputError(f"{sources.features.name} needs an images.csv beside it, whose column `image` names its rows.")
    listing = list_survey(sources, rows, with_files=with_files)
    votes = _counted_votes(listing.labels)
    if tree:
        nodes = match_labels(tree, votes.label, sources.hierarchy_path)
    else:
        positions, classes = pd.factorize(one_spelling(votes.label), sort=True)
        require_workable_classes(list(classes), max(len(votes), len(listing.names)), str(votes.index.name))
        tree = flat_hierarchy(list(classes))
        nodes = tree.leaf_nodes[positions]
    cameras = _folders(listing, tree).camera
    return tree, _assembled(tree, listing, votes.assign(node=nodes), CAPTURE, cameras, with_files and with_exif)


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
    return _without(survey, rows.to_numpy())


def read_mixed(sources: Sources, tree: Hierarchy) -> pd.DataFrame:
    """mixed.csv has the images in which people saw several species. Gives a row per image and species, with `CAPTURE`
    and `individuals`. A species that is on no list keeps its name, since it may never have come alone."""
    rows = sources.sheet("mixed", ["image", "label"], [*CAPTURE, "count"]).astype(object)
    rows = rows[rows.label != ""]
    nodes = LabelMatcher(tree).match(rows.label)
    species = rows.label.mask(nodes > 0, np.array(tree.nodes, object)[nodes])
    rows = rows.assign(species=species, time=typed_times(rows), individuals=as_numbers(rows["count"]).round())
    return rows[["image", "species", *CAPTURE, "individuals"]]


def stated_capture(folder: Path) -> pd.DataFrame:
    """What a folder's tables say of each image's group, sequence and time, by its file. For `predict`, which needs
    neither classes nor labels, and can do without a table that is faulty."""
    sources = Sources(folder)
    try:
        listing = list_survey(sources, sources.sheet("labels", ["image"]), with_files=False)
        stated = per_image_columns(listing, CAPTURE)
    except InputError as error:
        log.warning("%s So no bursts are taken from the tables of %s.", error, folder)
        return pd.DataFrame(columns=CAPTURE, dtype=object)
    stated = stated.set_axis(find_files(folder, listing.images.names))
    return stated[~stated.index.duplicated()]


def require_workable_classes(classes: list[str], rows: int, file_name: str) -> None:
    """Refuses flat classes that leave nothing to tell apart, or too much. `rows` counts images or votes."""
    if not classes:
        raise InputError(f"{file_name} holds no vote.")
    if len(classes) == 1:
        raise InputError(f'{file_name}: every vote is "{classes[0]}". There must be at least two classes.')
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{file_name} has {len(classes):,} different labels, and the limit is {MAX_CLASSES:,}. "
            "Does the label column hold class names?"
        )
    if len(classes) * rows > MAX_CELLS:
        raise InputError(
            f"{file_name}: {rows:,} votes or images times {len(classes):,} classes is past the limit of "
            f"{MAX_CELLS:,}. Split the images into parts."
        )


def _folders(listing: Listing, tree: Hierarchy) -> pd.DataFrame:
    """Each image's class and camera by its folders. Those of a whole path lie outside the survey, and give none."""
    is_outside = cache(is_absolute)
    folders = (file[: file.rfind("/") + 1] for file in listing.images.names)
    return read_folders(["" if is_outside(folder) else folder for folder in folders], tree)


def _assembled(
    tree: Hierarchy, listing: Listing, known: pd.DataFrame, columns: list[str], cameras: pd.Series, with_exif: bool
) -> Survey:
    """`known` has a row per label, with its class in `node`. `columns` are those that the tables may give an image."""
    stated = per_image_columns(listing, columns)
    annotations = as_annotations(known, len(stated), tree.nodes)
    labels = majority(tree, annotations)
    if cameras.any() and are_sorted_by_class(cameras, labels):
        log.info("Each folder holds one class, so they are not taken for cameras. A column `group` can name those.")
        cameras = pd.Series("", cameras.index, object)
    capture = complete_capture(listing.images, stated, cameras, with_exif=with_exif)
    last_label = known.drop_duplicates("row", keep="last").set_index("row").label.reindex(stated.index)
    metadata = pd.DataFrame({"image": listing.names, "label": last_label.fillna("")}).join(capture).astype(object)
    is_test = stated.split.to_numpy() == "test" if "split" in stated else np.zeros(len(stated), bool)
    inferred = {column: set(metadata.image[capture[column] != stated[column]]) for column in CAPTURE}
    survey = Survey(listing.images, labels, is_test, metadata, annotations, inferred=inferred)
    return survey.with_annotations(tree, annotations)


def _without(survey: Survey, rows: np.ndarray) -> Survey:
    return survey.select(np.delete(np.arange(len(survey.names)), rows)) if len(rows) else survey


def _counted_votes(rows: pd.DataFrame) -> pd.DataFrame:
    reasons = first_column(rows, ["leftout"])
    reasons = reasons.mask((reasons == "") & has_no_label(rows.label), 'the label is "' + rows.label + '"')
    for reason in sorted(set(reasons) - {""}):
        warn(reasons[reasons == reason], "no vote counts, since {}.")
    if reasons.all():
        raise InputError(f"{rows.index.name} holds no vote.")
    return rows[reasons == ""]
