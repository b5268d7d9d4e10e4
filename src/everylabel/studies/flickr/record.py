"""Rebuilds, checks and judges the depth study from the files of a results/<study> folder."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from everylabel.studies.flickr.fits import MOST_BELOW
from everylabel.studies.flickr.results import Origin, fit_fields, group_histograms, histogram, select
from everylabel.studies.flickr.tables import NAMES, fits_table, variants_table
from everylabel.studies.flickr.variants import FITTED_VARIANTS
from everylabel.studies.presentation.table import Table

TOLERANCE = 1e-5
GOOD_FIT = 0.1  # the greatest distance at which a model "fits well"
CLAIMED = {"title": "poisson", "description": "geometric", "tags": "geometric"}
_KEY = ["field", "variant", "most_below", "model"]


def flickr_tables(folder: Path) -> dict[str, Table]:
    """By the stem of their files."""
    return {"flickr_fits": fits_table(folder / "flickr"), "flickr_variants": variants_table(folder / "flickr")}


def check_flickr(folder: Path) -> tuple[list[str], str]:
    """What differs when the fits are made again from the histograms, and how much was recomputed."""
    counts, histograms, groups, stored = (
        pd.read_csv(folder / "flickr" / f"{name}.csv") for name in ("counts", "histograms", "groups", "fits")
    )
    records, differences = Origin.read(folder / "flickr").records, []
    for own in counts.itertuples():
        images, place = histogram(histograms, own.field, own.variant), f"{own.field}, {own.variant}"
        if images.sum() != own.with_noun:
            differences.append(
                f"flickr/histograms.csv, {place}: {images.sum()} images; counts.csv has {own.with_noun}."
            )
        if not own.with_noun <= own.with_text <= own.with_field <= records:
            differences.append(f"flickr/counts.csv, {place}: the counts do not fit into {records} records.")
        summed = group_histograms(groups, own.field, own.variant).sum(axis=0)
        if own.variant in FITTED_VARIANTS and not np.array_equal(summed, images):
            differences.append(f"flickr/histograms.csv, {place}: not the sum of its rows in groups.csv.")
    resamples, seed = (100, 0) if stored.empty else (int(stored.resamples[0]), int(stored.seed[0]))
    again = fit_fields(groups, resamples, seed)
    extent = f"Summed {len(counts)} Flickr histograms and made {len(again)} fits again, with their bootstrap intervals."
    return differences + _differing_fits(stored, again), extent


def _differing_fits(stored: pd.DataFrame, again: pd.DataFrame) -> list[str]:
    if list(stored.columns) != list(again.columns) or stored[_KEY].values.tolist() != again[_KEY].values.tolist():
        return [f"flickr/fits.csv: its {len(stored)} rows or their columns are not those of the {len(again)} fits."]
    return [
        f"flickr/fits.csv, line {line}: {column} is {found[column]}; the histograms give {value}."
        for line, (found, expected) in enumerate(
            zip(stored.to_dict("records"), again.to_dict("records"), strict=True), 2
        )
        for column, value in expected.items()
        if not _agree(found[column], value)
    ]


def _agree(found: Any, expected: Any) -> bool:
    if isinstance(found, str) or isinstance(expected, str):
        return found == expected
    return abs(found - expected) <= TOLERANCE


def flickr_claims(folder: Path) -> list[dict[str, str]]:
    """The paper's claim about each field, and what this study's text says to it."""
    data = Origin.read(folder / "flickr").data
    fits = select(pd.read_csv(folder / "flickr" / "fits.csv"), most_below=MOST_BELOW)
    return [_claim(field, model, select(fits, field=field)) | {"data": data} for field, model in CLAIMED.items()]


def _claim(field: str, model: str, fits: pd.DataFrame) -> dict[str, str]:
    claimed, rival = fits[fits.model == model], fits[fits.model != model]
    # Of titles the paper says only that Poisson is the closest; of the others, that the geometric fits well.
    must_fit_well = model == "geometric"
    verdict = "inconclusive"
    if len(claimed) == len(FITTED_VARIANTS):
        if (claimed.better == model).all() and not (must_fit_well and (claimed.distance > GOOD_FIT).any()):
            verdict = "holds"
        elif (rival.better == rival.model).all() or (must_fit_well and (claimed.distance_low > GOOD_FIT).all()):
            verdict = "does not hold"
    measured = "; ".join(
        f"{own.variant} variant: lead {own.lead:+.3f} [{own.lead_low:+.3f}, {own.lead_high:+.3f}] nats, "
        f"distance {own.distance:.2f} ({NAMES[other.model]}: {other.distance:.2f})"
        for own, other in zip(claimed.itertuples(), rival.itertuples(), strict=True)
    )
    near, far = (f" and its distance is at most {GOOD_FIT}", f", or if the distance's lies above {GOOD_FIT} in both")
    return {
        "claim": f"The depths of Flickr {field.removesuffix('s')}s follow a shifted {NAMES[model]} distribution.",
        "published": ("Fits well, shifted by 3 or 4" if must_fit_well else "The closest model") + " (Figure 4, by eye)",
        "measured": measured.replace("-", "−") or "too few different texts for a fit",
        "rule": f"Holds if, in both variants, the 95% interval of its lead in log-likelihood per image lies above 0"
        f"{near * must_fit_well}. Does not hold if that interval lies below 0 in both{far * must_fit_well}.",
        "verdict": verdict,
    }
