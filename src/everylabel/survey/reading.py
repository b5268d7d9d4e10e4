"""Reads a survey: its images, then their labels, then where and when they were taken."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.annotations.majority import majority
from everylabel.annotations.table import UNNAMED, Annotations
from everylabel.common.cells import as_numbers, first_column, one_spelling, refuse, warn
from everylabel.common.file_names import slashed
from everylabel.common.messages import InputError, and_more, listed, log
from everylabel.common.spreadsheet import BLANKS, is_unnamed, name_key
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.graph import Indices
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher
from everylabel.hierarchy.names import parse_scientific
from everylabel.survey.capture import (
    CAPTURE,
    are_sorted_by_class,
    complete_capture,
    read_folders,
    report_unknown_folders,
    typed_times,
)
from everylabel.survey.deployments import read_deployments
from everylabel.survey.model_outputs import individuals, main_boxes, read_boxes
from everylabel.survey.paths import find_files, is_absolute
from everylabel.survey.sources import Listing, Sources, list_survey
from everylabel.survey.table import Survey
from everylabel.survey.vote_sheet import has_no_label

# Of flat classes, which have a dense table of votes.
MAX_CLASSES = 2000
MAX_CELLS = 10**8  # classes × the greater of images and votes
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_MOST_EXPLAINED = 5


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
    if with_files and isinstance(sources.features, Path) and sources.images_csv.empty:
        raise InputError(f"{sources.features.name} needs an images.csv beside it, whose column `image` names its rows.")
    listing = list_survey(sources, rows, with_files=with_files)
    votes = _counted_votes(listing.labels)
    if tree:
        nodes = match_labels(tree, votes.label, sources.hierarchy_path)
    else:
        positions, classes = pd.factorize(one_spelling(votes.label), sort=True)
        require_workable_classes(list(classes), max(len(votes), len(listing.names)), str(votes.index.name))
        tree = Hierarchy.flat(list(classes))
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
        stated = _per_image_columns(listing, CAPTURE)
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
    stated = _per_image_columns(listing, columns)
    annotations = _as_annotations(known, len(stated), tree.nodes)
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


def _as_annotations(labels: pd.DataFrame, image_count: int, classes: list[str]) -> Annotations:
    """The annotations in a sheet that has each image's number in `row`, and positions in `classes` in `node`."""
    annotator, annotators = None, pd.Index([])
    if names := [name for name in pd.unique(labels.get("annotator", pd.Series())) if not is_unnamed(name)]:
        labels = labels.assign(annotator=one_spelling(labels.annotator.where(labels.annotator.isin(names), "")))
        # One person's repeats are not independent.
        is_replaced = labels.duplicated(["row", "annotator"], keep="last") & (labels.annotator != "")
        fault = '"{0.annotator}" votes on "{0.image}" again further down. Only the last vote counts.'
        warn(labels[is_replaced], fault, "repeated vote")
        labels = labels[~is_replaced]
        annotator, annotators = pd.factorize(labels.annotator.replace("", UNNAMED), sort=True)
    image, label = labels.row.to_numpy(np.int64), labels.node.to_numpy(np.int64)
    return Annotations(image_count, classes, image, label, annotator, list(annotators))


def _per_image_columns(listing: Listing, columns: list[str]) -> pd.DataFrame:
    """What the labels and images.csv say of each image in these columns. A cell is empty where neither says."""
    count, stated = len(listing.names), {}
    for column in columns:
        own = [sheet for sheet in (listing.labels, listing.images_csv) if column in sheet]
        stated[column] = _times(own, count) if column == "time" else _per_image(column, own, count)
    return pd.DataFrame(stated, dtype=object)


def _per_image(column: str, sheets: list[pd.DataFrame], count: int) -> NDArray[np.object_]:
    """Each image's split, group or sequence, which any of its rows may give."""
    values, spellings = np.full(count, "", object), dict[str, str]()
    for sheet in sheets:
        keys = sheet[column].map(name_key)
        sheet, keys = sheet[~keys.isin(BLANKS)], keys[~keys.isin(BLANKS)]
        if column == "split":
            keys = keys.map(SPLITS)
            refuse(sheet.split[keys.isna()], 'the split is "{}", not train or test.')
        else:
            spellings = dict(zip(keys[::-1], sheet[column][::-1], strict=True)) | spellings
        is_first = ~sheet.row.duplicated().to_numpy() & (values[sheet.row] == "")
        values[sheet.row[is_first]] = keys[is_first]
        fault = f'"{{0.image}}" has the {column} "{{0.{column}}}" here, and another elsewhere. Give each image one.'
        refuse(sheet[values[sheet.row] != keys], fault)
    return np.array([spellings.get(key, key) for key in values], object)


def _times(sheets: list[pd.DataFrame], count: int) -> NDArray[np.object_]:
    """Each image's time. A table that gives one image several times tells when its labels were given."""
    times = np.full(count, "", object)
    for sheet in sheets:
        timed = sheet.assign(time=typed_times(sheet))
        timed = timed[timed.time != ""].drop_duplicates(["row", "time"])
        if len(again := timed.image[timed.row.duplicated()]):
            fault = "so the column time cannot say when the photographs were taken, and is not used."
            warn(again, '"{}" has another time further up, ' + fault)
        else:
            times[timed.row] = timed.time
    return times


def match_labels(tree: Hierarchy, labels: pd.Series, hierarchy_file: Path, *, skip_unknown: bool = False) -> Indices:
    """Node indices for a sheet's column. With `skip_unknown`, an unknown label is reported and gives `UNKNOWN`."""
    matcher = LabelMatcher(tree)
    nodes = matcher.match(labels)
    known = labels[nodes > 0]
    node_of = dict(zip(known, nodes[nodes > 0], strict=True))
    if noted := [f'"{label}" as {tree.nodes[node]}' for label, node in node_of.items() if not matcher.named(label)]:
        log.info("%s: read %s.", labels.index.name, listed(noted))
    _report_subspecies(tree, known, node_of, hierarchy_file)
    unknown = labels[nodes == UNKNOWN].drop_duplicates()
    if unknown.empty:
        return nodes
    faults = "\n".join(
        f"{labels.index.name}, line {line}: {matcher.explain(label, hierarchy_file.name)}"
        for line, label in unknown.head(_MOST_EXPLAINED).items()
    ) + and_more(len(unknown) - _MOST_EXPLAINED + 1, "unknown label")
    if not skip_unknown:
        raise InputError(
            f"{faults}\nCorrect such labels, or add them to {hierarchy_file.name}. "
            "`everylabel fit --skip-unknown` leaves their images out."
        )
    log.warning("%s\nImages left out for an unknown label: %d.", faults, (nodes == UNKNOWN).sum())
    return nodes


def _report_subspecies(tree: Hierarchy, labels: pd.Series, node_of: dict[str, int], hierarchy_file: Path) -> None:
    """Warns where labels tell a subspecies from its species, as dogs from wolves, and the hierarchy does not."""
    labelled = set(node_of.values())

    def fault(label: str) -> str:
        node = node_of[label]
        words, own_words = parse_scientific(label)[0], parse_scientific(tree.nodes[node])[0]
        if len(words) < 3 or words[:2] != own_words[:2]:
            return ""
        if len(own_words) == 2:
            return f'"{label}" counts as "{tree.nodes[node]}"'
        parent, species = tree.parents_of(node)[0], " ".join(words[:2])
        is_alone = parent in labelled and tree.nodes[parent] == species and tree.children[[parent]].nnz == 1
        return f'"{label}" is the only class under "{species}"' if is_alone else ""

    faults = labels.drop_duplicates().map(fault)
    remedy = f"If it should, list both under their genus in {hierarchy_file.name}, with the columns child and parent."
    warn(faults[faults != ""], "{}, so a model cannot tell the two apart. " + remedy, "such label")
