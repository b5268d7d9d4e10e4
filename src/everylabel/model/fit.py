"""The course of `everylabel fit`. All that can be refused is refused before any training, or torch, starts."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.common.files import file_digest, write_text
from everylabel.common.messages import InputError, log
from everylabel.common.spreadsheet import write_csv
from everylabel.common.text import reading_as
from everylabel.counts import AUDIT, AUDIT_DRAW, SIGHTINGS
from everylabel.counts.audit import Facts, Sheets, audited_counts, unchecked_counts
from everylabel.counts.draw import Draw, current_draw, read_draw
from everylabel.counts.records import find_records, sighting_sheet
from everylabel.features.cache import default_cache, inspect_once
from everylabel.features.crops import crop_digests
from everylabel.features.image_set import FEATURES_FILE, feature_chunks
from everylabel.features.images import describe_faults
from everylabel.features.names import find_name_model
from everylabel.features.photographs import photograph_features
from everylabel.features.settings import NAMES_MODEL
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.graph import rules_out_a_leaf
from everylabel.inference import Posterior
from everylabel.model import folder
from everylabel.model.answers import Answered, as_annotations, with_answers
from everylabel.model.fitting import FeatureSource, Fit, fit_table, weigh
from everylabel.model.machine_evidence import with_box_suggestions, with_name_suggestions, with_suggestions
from everylabel.model.options import METHOD, FitOptions
from everylabel.model.questions import class_to_ask_about, first_questions, next_questions
from everylabel.model.sheets import annotation_sheets, changes_since, refined_table
from everylabel.report.findings import Findings
from everylabel.report.page import report_page
from everylabel.report.people import PERSON_SCORE, classes_of_people, person_scores, scores_of_fit
from everylabel.report.wording import summarise
from everylabel.survey import Survey
from everylabel.survey.reading import read_survey, with_field_data
from everylabel.survey.sources import Sources, open_survey

_NAMED_IN_CHECK, _NAMED_IN_FIT, _FAULTS_SHOWN = 200, 8, 5
_PROJECTION_ROWS = 20_000


def check(data: Path, options: FitOptions, out: Path | None = None) -> str:
    """Validates the data, and any answers in `out`, and returns a summary."""
    options.require_usable()
    with reading_as(options.encoding), open_survey(data) as sources:
        given, _ = _read(sources, out, options)
        return summarise(given.tree, given.survey, _NAMED_IN_CHECK)


def fit(
    data: Path | Sources, out: Path, options: FitOptions, show: Callable[[str], object] = log.info
) -> Findings | pd.DataFrame:
    """Fits a model to the survey `data`, and writes it into the folder `out`.

    `show` is given a summary of the survey before the long work starts. With nothing to learn from, `next_images`
    gives the first questions, as in next.csv, in place of a model.
    """
    options.require_usable()
    folder.require_replaceable(out)
    audit_at_start = _audit_digests(out)
    draw = read_draw(out, will_draw=bool(options.audit))
    with reading_as(options.encoding), open_survey(data) as sources:
        given, digests = _read(sources, out, options)
        tree, survey = given.tree, given.survey
        show(summarise(tree, survey, _NAMED_IN_FIT))
        names_model = options.names_model or NAMES_MODEL
        if options.uses_names:
            find_name_model(names_model, options.cache or default_cache())  # a wrong name is refused before the work
        source = _features(survey, digests, options)
        if options.next_images and not _has_evidence(tree, survey, options):
            return _ask_first(given, source, out, options.next_images, options)

        if options.uses_names:
            features = next(iter(source.chunks())) if source.extractor else None
            survey = with_name_suggestions(tree, survey, digests, features, names_model, options.cache)
        named = survey.training  # with the suggestions that name a class, which those of the boxes do not
        if options.method == METHOD:
            survey = with_box_suggestions(tree, survey)
        fitted = fit_table(tree, survey, source, method_name=options.method, seed=options.seed)

        sheets, audit, draw = _count(fitted, survey, source, given, draw, options)
        sheets[folder.REFINED] = _refined(fitted, given, named, sources, options.confidence)
        sheets |= annotation_sheets(tree, named.annotations, fitted.posterior, saw_images=True)
        if options.next_images:
            sheets[folder.NEXT] = next_questions(given, fitted.posterior, fitted.features, options.next_images, options)
        found = _findings(fitted, given, sheets, audit, data if isinstance(data, Path) else None, out, options)
        page = report_page(found)  # while an archive's images are still unpacked

    with folder.replacing(out, fitted.model.card | found.facts | {"accuracy": found.scored}) as stage:
        if _audit_digests(out) != audit_at_start:
            raise InputError(
                f"The audit in {out} has changed while this fit ran, as it does when another fit draws one. This fit "
                "would undo that, and so has written nothing. Run it again."
            )
        fitted.model.write(stage)
        _write_results(stage, found.sheets | {folder.CLASSES: found.classes}, given, options)
        write_text(stage / folder.REPORT, page)
        if draw:
            draw.write(stage)
    return found


def _audit_digests(out: Path) -> list[str]:
    with folder.unchanging(out):
        return [file_digest(out / name) for name in (AUDIT, AUDIT_DRAW) if (out / name).is_file()]


def _read(sources: Sources, out: Path | None, options: FitOptions) -> tuple[Answered, list[bytes]]:
    """The hierarchy and the survey, with any answers in `out`, and, if the photographs count, their digests."""
    tree = sources.hierarchy()
    survey = read_survey(sources, tree, skip_unknown=options.skip_unknown)
    if options.trust:
        survey = survey.with_annotations(tree, survey.annotations.trusting(options.trust))
    given = with_answers(tree, survey, out, skip_unknown=options.skip_unknown)
    tree, digests = given.tree, list[bytes]()
    survey = with_field_data(sources, tree, with_suggestions(sources, tree, given.survey, options.method))
    if _embeds_photographs(survey, options) or options.uses_names:
        survey, digests = _readable(survey, options)
    else:
        survey = replace(survey, boxes={})  # given features were not cut from them
    if options.prune:
        tree, survey = _pruned(tree, survey)
    if options.next_for:
        class_to_ask_about(tree, options.next_for)
    _require_something_to_learn(tree, survey, options)
    return given.with_survey(tree, survey), digests


def _embeds_photographs(survey: Survey, options: FitOptions) -> bool:
    return survey.images.feature_rows is None or options.asks_for_images


def _readable(survey: Survey, options: FitOptions) -> tuple[Survey, list[bytes]]:
    images = survey.images
    digests, faults = inspect_once(images.paths(), options.cache)
    if any(faults):
        listed = describe_faults(faults, images.names, images.places, _FAULTS_SHOWN)
        if not options.skip_broken:
            raise InputError(
                f"{listed}\nReplace such images, remove them and their rows, or leave them out with --skip-broken."
            )
        log.warning("%s\nImages left out as missing or broken: %d.", listed, sum(map(bool, faults)))
    digests = crop_digests(images.paths(), digests, survey.boxes)
    return survey.select(np.flatnonzero([not fault for fault in faults])), list(filter(None, digests))


def _pruned(tree: Hierarchy, survey: Survey) -> tuple[Hierarchy, Survey]:
    """Keeps the classes that labels name, and those above. A genus whose species no label names becomes a leaf."""
    named, label_of = np.unique(survey.annotations.label, return_inverse=True)
    kept = {tree.nodes[node] for node in tree.ancestors[named].indices}
    try:
        edges = (edge for edge in tree.edges() if edge[0] in kept)
        pruned = Hierarchy.from_edges(edges, ranks=tree.known_ranks(), other_names=tree.other_names)
    except InputError:
        raise InputError("The labels name fewer than two classes, so --prune leaves nothing to tell apart.") from None
    labels = pruned.index(tree.nodes[node] for node in named)[label_of]
    return pruned, survey.with_annotations(pruned, replace(survey.annotations, classes=pruned.nodes, label=labels))


def _has_evidence(tree: Hierarchy, survey: Survey, options: FitOptions) -> bool:
    """Whether a label or a machine says anything about a training image."""
    labels = survey.annotations.of_images(~survey.is_test).label
    is_suggested = any(own.of_images(~survey.is_test).by_node(tree).nnz for own in survey.suggestions)
    return options.uses_names or is_suggested or bool(rules_out_a_leaf(tree, labels).any())


def _require_something_to_learn(tree: Hierarchy, survey: Survey, options: FitOptions) -> None:
    if (~survey.is_test).sum() < 2:
        raise InputError("Fewer than two training images are left. Add rows whose split is `train` or empty.")
    if not _has_evidence(tree, survey, options):
        if options.next_images:
            return
        raise InputError(
            "No training image has a label that rules out any class, so there is nothing to learn. There are three "
            "ways to start:\n"
            "  --names compares the photographs with the names of the classes.\n"
            "  --next 50 chooses 50 images for you to label in `everylabel review`.\n"
            "  A labels.csv, or a suggestions.csv with another model's predictions, can go beside hierarchy.csv."
        )
    if len(given := np.unique(survey.labels[~survey.is_test])) == 1 and tree.is_leaf[given[0]]:
        raise InputError(f'Every training image is a "{tree.nodes[given[0]]}". Add images of another class.')
    if options.method == "leaves_only" and not tree.is_leaf[survey.labels[~survey.is_test]].any():
        raise InputError("leaves_only needs precise labels, and there are none. Choose another --method.")


def _features(survey: Survey, digests: list[bytes], options: FitOptions) -> FeatureSource:
    images = survey.images
    if _embeds_photographs(survey, options):
        features, extractor = photograph_features(images.paths(), digests, options, survey.boxes)
        return FeatureSource(lambda: [features], np.arange(len(images)), extractor)
    log.info("Using %s, so the model will predict on such features. --backbone uses the images.", FEATURES_FILE)
    return FeatureSource(lambda: feature_chunks(images.feature_source), np.array(images.feature_rows))


def _count(
    fitted: Fit, survey: Survey, source: FeatureSource, given: Answered, draw: Draw | None, options: FitOptions
) -> tuple[Sheets, Facts | None, Draw | None]:
    """The counts and sightings and, if there is an audit, its facts and its draw for today's images."""
    tree, features, posterior = fitted.model.tree, fitted.features, fitted.posterior
    # An audit stays a random sample only while its units stay the same.
    is_not_a_unit = survey.is_inferred("sequence") & bool(draw and not draw.has_timed_bursts)
    # The counts include the test images, whose labels never reach the model.
    if survey.is_test.any() or is_not_a_unit.any():
        sequences = survey.metadata.sequence.mask(is_not_a_unit, "")
        survey = replace(survey, metadata=survey.metadata.assign(sequence=sequences))
        features = source.projected(fitted.model.projection, np.arange(len(survey.names)))
        posterior = weigh(tree, survey, features, options.seed)
    has_times = survey.metadata.time.str.contains(":").any()
    sheets = {SIGHTINGS: sighting_sheet(tree, survey, posterior)} if has_times else {}
    if not (draw or options.audit):
        return sheets | unchecked_counts(tree, survey, posterior, given.answers), None, None

    draw = current_draw(draw, survey, given.labels, given.answers, options.audit, options.seed)

    def earlier_posterior() -> Posterior:
        earlier = as_annotations(tree, survey, draw.earlier_labels, draw.earlier_answers)
        return weigh(tree, replace(survey, annotations=earlier), features, options.seed)

    counts, facts = audited_counts(tree, survey, posterior, given.answers, draw, earlier_posterior)
    return sheets | counts, facts, draw


def _ask_first(given: Answered, source: FeatureSource, out: Path, count: int, options: FitOptions) -> pd.DataFrame:
    """Writes a folder that `review` and the next `fit` take for a model's, and that other commands refuse."""
    if options.next_for:
        log.warning("warning: There is no model yet that could tell the classes apart, so --for is not used.")
    if options.audit:
        log.warning("warning: There is no model to audit yet. The next fit with --audit draws the sample.")
    training = np.flatnonzero(~given.survey.is_test)
    projection = source.projection(np.random.default_rng(options.seed).permutation(training)[:_PROJECTION_ROWS])
    questions = first_questions(given, source.projected(projection, training), count, options.seed)
    with folder.replacing(out, {folder.ONLY_QUESTIONS: True}) as stage:
        given.tree.write(stage / folder.HIERARCHY)
        _write_results(stage, {folder.NEXT: questions}, given, options)
    return questions


def _write_results(stage: Path, sheets: Sheets, given: Answered, options: FitOptions) -> None:
    for name, sheet in (sheets | given.sheets).items():
        write_csv(stage / name, sheet)
    options.write(stage)


def _refined(fitted: Fit, given: Answered, training: Survey, sources: Sources, confidence: float) -> pd.DataFrame:
    tree, posterior = fitted.model.tree, fitted.posterior
    refined = refined_table(tree, training.metadata, training.labels, posterior, fitted.labels(confidence))
    refined["reviewed"] = np.where(given.is_answered(training), "true", "false")
    images = refined[["image"]].assign(file=training.images.names, burst=posterior.bursts)
    scores = person_scores(tree, sources, images.assign(score=scores_of_fit(tree, training, posterior)))
    return refined.assign(**{PERSON_SCORE: scores}) if scores.any() or classes_of_people(tree).any() else refined


def _findings(
    fitted: Fit, given: Answered, sheets: Sheets, audit: Facts | None, data: Path | None, out: Path, options: FitOptions
) -> Findings:
    model, survey, refined = fitted.model, given.survey, sheets[folder.REFINED]
    facts = fitted.facts | {"answers": len(given.answers), "trusted": len(set(options.trust))}
    facts |= {"boxes": len(survey.boxes), "minutes": options.minutes, "audit": audit}
    changes: list[str] = []
    if compared := changes_since(out, model.tree, refined, model.card | facts):
        sheets[folder.CHANGES], changes = compared
    return Findings(
        tree=model.tree,
        survey=survey,
        posterior=fitted.posterior,
        outcomes=fitted.outcomes,
        facts=facts,
        refined=refined,
        sheets=sheets,
        answers=given.answers,
        changes=changes,
        records=find_records(sheets[SIGHTINGS], survey.deployments, options.minutes) if SIGHTINGS in sheets else None,
        data=data,
        out=out,
        features=model.extractor.training.backbone if model.extractor else FEATURES_FILE,
    )
