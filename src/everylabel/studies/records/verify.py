"""Checks that a record's files are whole, and that its numbers follow from one another."""

import base64
import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from everylabel.common.files import file_digest
from everylabel.common.spreadsheet import frame_text
from everylabel.hierarchy import Hierarchy
from everylabel.metrics.outcomes import weighted_metric
from everylabel.metrics.run_scores import score_run
from everylabel.noise.setting import NoiseSetting
from everylabel.studies.budget.record import check_budget, check_budget_grid
from everylabel.studies.flickr.record import check_flickr
from everylabel.studies.imprecise.outcomes import predicted_outcomes, read_outcomes
from everylabel.studies.imprecise.runs import (
    COLUMNS,
    FURTHER_METRICS,
    KEY,
    METRICS,
    collect_runs,
    read_runs_csv,
    run_name,
    scored_runs,
)
from everylabel.studies.imprecise.settings import NoiseGrid
from everylabel.studies.presentation.markup import as_html, table_files
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import ClaimsTable
from everylabel.studies.priced.record import check_priced
from everylabel.studies.priced.scoring import COLUMNS as PRICED_COLUMNS
from everylabel.studies.priced.scoring import score_priced
from everylabel.studies.priced.settings import RUNS_FILE as PRICED_RUNS
from everylabel.studies.records import earlier_editions
from everylabel.studies.records.contents import Contents, outcomes_file
from everylabel.studies.records.manifest import Manifest
from everylabel.studies.records.opening import opening
from everylabel.studies.records.tables import rebuild_tables
from everylabel.training.predictions import read_runs

LIMITS = (
    "Not detectable: predictions or test labels that were replaced together with all that follows from them; a change "
    "to a prediction that alters no metric; the same change to runs.csv, metrics/ and the tables for a run whose "
    "predictions are not kept, or for a metric that they do not give; and what a figure shows. Nothing here proves "
    "that training made these predictions."
)


@dataclass
class Verification:
    differences: list[str] = field(default_factory=list)
    done: list[str] = field(default_factory=list)  # what was checked, in sentences


def verify_record(folder: Path) -> Verification:
    manifest, result = Manifest.read(folder), Verification()
    contents = manifest.contents
    checks: list[Callable[[Path, Manifest, Verification], None]] = [_check_files, _check_study]
    checks += [_check_runs, *[_check_outcomes] * contents.has_outcomes] * bool(contents.datasets)
    checks += [_check_flickr] * contents.has_flickr
    checks += [_check_priced] * bool(contents.priced_datasets)
    for check in [*checks, *[_check_budget] * bool(contents.budget_datasets), _check_tables]:
        try:
            check(folder, manifest, result)
        except FileNotFoundError as error:
            result.differences.append(f"{Path(error.filename).relative_to(folder).as_posix()}: missing.")
        except Exception as error:  # a damaged file can fail in any way, and that is a finding
            step = check.__name__.removeprefix("_check_")
            result.differences.append(f"The {step} could not be checked, since a file is damaged: {error!r}")
    result.differences = list(dict.fromkeys(result.differences))
    return result


def _check_files(folder: Path, manifest: Manifest, result: Verification) -> None:
    for name, checksum in manifest.outputs.items():
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            result.differences.append(f"manifest.json lists {name}, which is outside the record.")
        elif not (folder / name).is_file():
            result.differences.append(f"{name}: missing.")
        elif file_digest(folder / name) != checksum:
            result.differences.append(f"{name}: its checksum is not the manifest's.")
    result.done.append(f"Compared {len(manifest.outputs)} checksums.")
    # What must be there follows from what was run, not from the list of checksums.
    figures = [f"figures/{name}.{suffix}" for name in manifest.figures for suffix in ("png", "pdf")]
    _require_listed(folder, manifest, [*manifest.contents.evidence_files(folder), *figures, "report.html"], result)
    if manifest.contents.is_excerpt:
        _require_listed(folder, manifest, ["README.md"], result)


def _require_listed(folder: Path, manifest: Manifest, names: list[str], result: Verification) -> None:
    for name in names:
        if name not in manifest.outputs:
            result.differences.append(f"{name}: {'not in the manifest' if (folder / name).exists() else 'missing'}.")


def _check_runs(folder: Path, manifest: Manifest, result: Verification) -> None:
    contents = manifest.contents
    runs = read_runs_csv(folder / "runs.csv")
    rows = {run_name(row): (line, row) for line, row in enumerate(runs.to_dict("records"), 2)}
    planned = set(_planned_runs(contents))
    result.differences += [f"runs.csv: the run {run} is lacking." for run in sorted(planned - rows.keys())]
    result.differences += [f"runs.csv: the study has no run {run}." for run in sorted(rows.keys() - planned)]

    def compare(run: dict[str, Any], source: str) -> None:
        line, row = rows.get(run_name(run), (0, run))
        for name in [*COLUMNS[len(KEY) :], *(name for name in FURTHER_METRICS if name in row and name in run)]:
            if not np.isclose(np.float64(row[name]), np.float64(run[name]), rtol=0, atol=1e-6, equal_nan=True):
                place = f"runs.csv, line {line} ({run_name(run)})"
                result.differences.append(f"{place}: {name} is {row[name]}, but {source} {run[name]}.")

    recomputed: set[str] = set()
    recomputed_metrics: set[str] = set()
    for run in _rescored_runs(folder, contents):
        compare(run, "the predictions give")
        recomputed.add(run_name(run))
        recomputed_metrics |= run.keys()
    extent = f"Recomputed the metrics of {len(recomputed & planned)} of {len(planned)} runs from predictions."
    if beyond := [name for name in FURTHER_METRICS if name in runs and name not in recomputed_metrics]:
        extent += f" The stored ranks do not give {' or '.join(beyond)}, so there runs.csv was compared with metrics/."
    result.done.append(extent)

    metrics = [folder / name for name in contents.metrics_files()]
    before = len(result.differences)
    for stored in scored_runs(metrics):
        compare(stored, "metrics/ has")
    if len(result.differences) == before:
        result.differences += _differing_lines(folder, "runs.csv", frame_text(collect_runs(metrics)), "metrics/ gives")


def _rescored_runs(folder: Path, contents: Contents) -> Iterator[dict[str, Any]]:
    """From predictions/, and again from probabilities/, which has more ranks and the confidences. Records omit that."""
    for dataset, own in contents.datasets.items():
        tree = Hierarchy.read(folder / "data" / dataset / "hierarchy.json")
        truth = np.load(folder / "data" / dataset / "test_labels.npy")
        for name in own.run_files(own.seeds_with_predictions):
            runs = read_runs(folder / "predictions" / dataset / f"{name}.npz")
            if (detailed := folder / "probabilities" / dataset / f"{name}.npz").exists():
                runs += read_runs(detailed, with_probabilities=False)
            yield from (run.facts | score_run(tree, run.ranking, truth, run.confidence) for run in runs)


def _check_outcomes(folder: Path, manifest: Manifest, result: Verification) -> None:
    contents = manifest.contents
    outcomes = read_outcomes(folder, contents)
    for dataset in contents.datasets:
        result.differences += [
            f"{outcomes_file(dataset)}: {run_name(facts)} is not as its predictions give it."
            for facts, found in predicted_outcomes(folder, contents, dataset)
            if not np.array_equal(found, outcomes[run_name(facts)])
        ]
    for row in read_runs_csv(folder / "runs.csv").to_dict("records"):
        own = outcomes[run_name(row)][:, None]
        for metric in METRICS:
            value = weighted_metric(own, metric, np.ones(len(own))).item()
            if not np.isclose(row[metric], value, rtol=0, atol=1e-4, equal_nan=True):
                result.differences.append(
                    f"runs.csv: {metric} of {run_name(row)} is not {value:.4f}, as its outcomes give."
                )
    result.done.append(f"Recomputed the metrics of {len(outcomes)} runs from their outcomes on each test image.")


def _check_study(_: Path, manifest: Manifest, result: Verification) -> None:
    """All other checks go by the manifest's `contents`, so those must be what its study asks for."""
    contents, study = manifest.contents, manifest.study
    sections = study, study.get("budget", {}), study.get("priced", {})
    asked = [name for own in sections for name in own.get("datasets", ())] + ["flickr"] * ("flickr" in study)
    held = contents.all_datasets() + ["flickr"] * contents.has_flickr
    if len(lacking := [name for name in asked if name not in held]) > len(contents.not_run):
        result.differences.append(f"manifest.json: the study has {', '.join(lacking)}, which the results lack.")
    for name, own in contents.datasets.items():
        grid = study["datasets"][name]
        levels = NoiseGrid.model_validate(grid["noise"]).levels()
        settings = [NoiseSetting(*level, share).name for share in grid["inaccuracy"] for level in levels]
        if (own.methods, own.seeds, set(own.settings)) != (grid["methods"], grid["seeds"], set(settings)):
            result.differences.append(f"manifest.json: the methods, seeds or settings of {name} are not the study's.")


def _planned_runs(contents: Contents) -> Iterator[str]:
    for dataset, own in contents.datasets.items():
        yield from (f"{dataset} {m} {s} seed {seed}" for m in own.methods for s in own.settings for seed in own.seeds)


def _check_flickr(folder: Path, _: Manifest, result: Verification) -> None:
    differences, extent = check_flickr(folder)
    result.differences += differences
    result.done.append(extent)


def _check_budget(folder: Path, manifest: Manifest, result: Verification) -> None:
    result.differences += check_budget_grid(folder, manifest.contents.budget_datasets, manifest.study["budget"])
    differences, extent = check_budget(folder)
    result.differences += differences
    result.done.append(extent[0].upper() + extent[1:].rstrip(".") + ".")


def _check_priced(folder: Path, manifest: Manifest, result: Verification) -> None:
    datasets, grid = manifest.contents.priced_datasets, manifest.contents.priced
    if not grid.model_dump().items() <= manifest.study["priced"].items():
        result.differences.append("manifest.json: the grid of priced questions is not the study's.")
    runs = score_priced(folder, datasets, grid)[PRICED_COLUMNS]
    result.differences += _differing_lines(folder, PRICED_RUNS, frame_text(runs), "the predictions give")
    result.differences += check_priced(runs, datasets, grid)
    result.done.append(f"Recomputed the metrics and spending of {len(runs)} priced runs from predictions.")


def _check_tables(folder: Path, manifest: Manifest, result: Verification) -> None:
    tables = rebuild_tables(folder, manifest.contents)
    for name, table in tables.items():
        for suffix, text in table_files(table).items():
            _require_listed(folder, manifest, [f"tables/{name}{suffix}"], result)
            result.differences += _differing_lines(folder, f"tables/{name}{suffix}", text, "the runs give")
    page = (folder / "report.html").read_text(encoding="utf-8")
    result.differences += [
        f"report.html: {name} is not as the runs give it."
        for name, table in tables.items()
        if table.sections and as_html(table) not in page  # a study that can judge no claim shows none
    ]
    shown_text = html.unescape(page)
    if not all(text in shown_text for text in _opening_texts(folder, manifest, tables["claims"])):
        result.differences.append("report.html: its opening is not as the runs give it.")
    for name, encoded in re.findall(r'<img data-figure="([\w.-]+)" src="data:image/png;base64,([^"]*)"', page):
        if (folder / "figures" / f"{name}.png").read_bytes() != base64.b64decode(encoded):
            result.differences.append(f"figures/{name}.png: not the figure in report.html.")
    result.done.append(f"Rebuilt {len(tables)} tables, and compared their CSV, Markdown and LaTeX, and the report.")


def _opening_texts(folder: Path, manifest: Manifest, claims: Table) -> list[str]:
    if isinstance(claims, ClaimsTable):
        headlines = [text for headline in claims.headlines for text in (headline.title, *headline.paragraphs)]
        return headlines + opening(folder, manifest.contents)
    return earlier_editions.opening(folder, manifest.contents) if manifest.version > 1 else []  # the first had none


def _differing_lines(folder: Path, name: str, expected: str, source: str) -> list[str]:
    if not (folder / name).is_file():
        return [f"{name}: missing."]
    pairs = zip_longest((folder / name).read_text(encoding="utf-8").splitlines(), expected.splitlines(), fillvalue="")
    differing = [(number, found, wanted) for number, (found, wanted) in enumerate(pairs, 1) if found != wanted]
    return [
        f'{name}, line {number}: it reads "{found}", but {source} "{wanted}".'
        for number, found, wanted in differing[:1]
    ]
