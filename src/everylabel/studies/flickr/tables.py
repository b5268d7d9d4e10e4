"""The tables of the depth study."""

from typing import Any

import numpy as np
import pandas as pd

from everylabel.studies.flickr.depth import FITTED_VARIANTS, RULES, VARIANTS
from everylabel.studies.flickr.fits import FEWEST_GROUPS, MOST_BELOW, OTHER_LIMITS
from everylabel.studies.flickr.results import MODEL_NAMES, Depths, Origin, select, sentences
from everylabel.studies.flickr.settings import FIELDS
from everylabel.studies.presentation.table import Cell, Panel, Section, Table

SYMBOLS = {"geometric": "q", "poisson": "λ"}


def flickr_tables(depths: Depths) -> dict[str, Table]:
    """The tables, by the stem of their files."""
    return {"flickr_fits": _fits_table(depths), "flickr_variants": _variants_table(depths)}


def _fits_table(depths: Depths) -> Table:
    origin, fits = depths.origin, depths.fits()
    columns = ["Images", "Shift", "q or λ", "Below shift (%)", "Distance", "Lead (nats)"]
    panels = [
        Panel([f"Variant {variant}", *columns], [_fit_row(row) for row in select(fits, variant=variant).itertuples()])
        for variant in FITTED_VARIANTS
    ]
    limits = sorted([MOST_BELOW, *OTHER_LIMITS])
    outcomes = [
        [Cell(f"{field}, {variant}"), *(_outcome(depths.fits(limit, field=field, variant=variant)) for limit in limits)]
        for variant in FITTED_VARIANTS
        for field in FIELDS
    ]
    by_limit = Panel(["Most images below the shift", *(f"{limit:.0%}" for limit in limits)], outcomes)
    notes = sentences.each("fits_notes", MOST_BELOW, FEWEST_GROUPS, len(fits) < 2 * len(FIELDS) * len(FITTED_VARIANTS))
    sections = [
        Section(origin.caption, panels),
        Section(f"{origin.title}: the better model, under other limits on the shift.", [by_limit]),
    ]
    return Table("Noise models fitted to WordNet depths", sections, _with_origin(fits, origin), notes)


def _fit_row(fit: Any) -> list[Cell]:
    def interval(name: str, form: str) -> str:
        value, low, high = (format(getattr(fit, name + end), form) for end in ("", "_low", "_high"))
        return f"{value} [{low}, {high}]".replace("-", "−")

    is_better = fit.better == fit.model
    return [
        Cell(f"{fit.field}, {MODEL_NAMES[fit.model]}", is_better),
        Cell(f"{fit.images:,}"),
        Cell(interval("shift", ".0f")),
        Cell(f"{SYMBOLS[fit.model]} = {interval('level', '.2f')}"),
        Cell(f"{100 * fit.below:.1f}"),
        Cell(interval("distance", ".3f")),
        Cell(interval("lead", "+.3f"), is_better),
    ]


def _outcome(fits: pd.DataFrame) -> Cell:
    winners = [f"{MODEL_NAMES[fit.model]}, shift {fit.shift}" for fit in fits.itertuples() if fit.model == fit.better]
    return Cell("–" if fits.empty else "".join(winners) or "neither")


def _variants_table(depths: Depths) -> Table:
    origin, counts = depths.origin, depths.sheet("counts")
    rows = []
    for own in counts.itertuples():
        shares, paper = (_shares(depths.histogram(own.field, name)) for name in (own.variant, "paper"))
        coverage = 100 * own.with_noun / own.with_field if own.with_field else np.nan
        rows.append((coverage, shares @ np.arange(len(shares)), np.abs(shares - paper).sum() / 2))
    sheet = counts.join(pd.DataFrame(rows, columns=["coverage", "mean_depth", "distance_from_paper"]).round(4))
    panels = []
    for field in FIELDS:
        by_variant = select(sheet, field=field).set_index("variant").loc[list(VARIANTS)]
        heading = f"{field.capitalize()}: in {by_variant.with_field.max():,}, filled in {by_variant.with_text.max():,}"
        header = [heading, "With a noun", "Coverage (%)", "Mean depth", "Distance from paper"]
        panels.append(Panel(header, [_variant_row(row) for row in by_variant.itertuples()]))
    title = "How far the choices that the paper leaves open move the depths"
    return Table(title, [Section(origin.caption, panels)], _with_origin(sheet, origin), [sentences("variants_note")])


def _shares(images: np.ndarray) -> np.ndarray:
    return images / (images.sum() or np.nan)


def _variant_row(row: Any) -> list[Cell]:
    figures = ((row.coverage, 1), (row.mean_depth, 2), (row.distance_from_paper, 3))
    texts = ["–" if np.isnan(value) else f"{value:.{decimals}f}" for value, decimals in figures]
    return [Cell(text) for text in (RULES.get(row.Index, row.Index), f"{row.with_noun:,}", *texts)]


def _with_origin(sheet: pd.DataFrame, origin: Origin) -> pd.DataFrame:
    """A CSV file has no caption to say this."""
    return sheet.assign(source=origin.title, data=origin.data).reset_index(drop=True)
