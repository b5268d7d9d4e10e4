"""What the depth study shows: its tables and the paper's claims, and how `verify` checks them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from everylabel.studies.flickr.depth import FITTED_VARIANTS, RULES, VARIANTS
from everylabel.studies.flickr.fits import FEWEST_GROUPS, MOST_BELOW, OTHER_LIMITS
from everylabel.studies.flickr.results import MODEL_NAMES, SYMBOLS, Depths, Origin, select, sentences
from everylabel.studies.flickr.settings import FIELDS, RESULT_FILES
from everylabel.studies.presentation.table import Cell, Panel, Section, Table
from everylabel.studies.presentation.verdicts import (
    FAILS,
    HOLDS,
    OPEN,
    Findings,
    Headline,
    Judgement,
    Result,
    verdict_of,
)
from everylabel.studies.records.part import Check, Part, Verification, agree

GOOD_FIT = 0.1  # the greatest distance at which a model "fits well"
CLAIMED = {"title": "poisson", "description": "geometric", "tags": "geometric"}
_TABLE = "flickr_fits"
_TOLERANCE = 1e-5


class FlickrPart(Part):
    key, heading = "flickr", "Flickr"
    order = ("figure4", "flickr")
    figure_titles = {"figure4": "Figure 4: the depth of Flickr's text in WordNet"}

    has_flickr: bool = False

    @cached_property
    def depths(self) -> Depths:
        return Depths(self.folder / "flickr")

    def is_present(self) -> bool:
        return self.has_flickr

    def lacking(self) -> list[str]:
        return [self.key] if self.settings and not self.has_flickr else []

    def credits(self) -> list[str]:
        credit = self.settings.get("credit")
        return [f"Flickr text, of which only counts are kept: {credit}."] if credit else []

    def evidence_files(self) -> list[str]:
        return [f"flickr/{name}" for name in RESULT_FILES]

    def tables(self) -> dict[str, Table]:
        return {_TABLE: _fits_table(self.depths), "flickr_variants": _variants_table(self.depths)}

    def findings(self) -> list[Findings]:
        origin, by_field = self.depths.origin, {field: self._judgement(field) for field in CLAIMED}
        fields = {kind: [name for name in CLAIMED if by_field[name].verdict == kind] for kind in (HOLDS, FAILS, OPEN)}
        verdict = verdict_of([own.verdict for own in by_field.values()])
        headline = Headline(verdict, _TABLE, *sentences.each("headline", origin, fields))
        return [Findings([headline], list(by_field.values()), [origin.caption])]

    def _judgement(self, field: str) -> Judgement:
        model, fits, data = CLAIMED[field], self.depths.fits(field=field), self.depths.origin.data
        claimed, rival = fits[fits.model == model], fits[fits.model != model]
        # Of titles the paper says only that Poisson is the closest; of the others, that the geometric fits well.
        must_fit_well = model == "geometric"
        verdict = OPEN
        if len(claimed) == len(FITTED_VARIANTS):
            if (claimed.better == model).all() and not (must_fit_well and (claimed.distance > GOOD_FIT).any()):
                verdict = HOLDS
            elif (rival.better == rival.model).all() or (must_fit_well and (claimed.distance_low > GOOD_FIT).all()):
                verdict = FAILS
        pairs = zip(claimed.itertuples(), rival.itertuples(), strict=True)
        texts = sentences.each("claim", field, model, GOOD_FIT if must_fit_well else None, pairs)
        return Judgement(verdict, "" if data == "paper" else f" on {data} data", _TABLE, *texts)

    def results(self) -> list[Result]:
        fits = self.depths.fits(variant="cleaned").drop_duplicates("field")
        return [Result(*sentences.each("result", self.depths.origin, fits.itertuples()))]

    def checks(self) -> list[Check]:
        return [self.check_counts, self.check_fits]

    def check_counts(self, result: Verification) -> None:
        depths, records = self.depths, self.depths.origin.records
        for own in depths.sheet("counts").itertuples():
            images, place = depths.histogram(own.field, own.variant), f"{own.field}, {own.variant}"
            if (total := images.sum()) != own.with_noun:
                result.differs(f"flickr/histograms.csv, {place}: {total} images; counts.csv has {own.with_noun}.")
            if not own.with_noun <= own.with_text <= own.with_field <= records:
                result.differs(f"flickr/counts.csv, {place}: the counts do not fit into {records} records.")
            summed = depths.group_histograms(own.field, own.variant).sum(axis=0)
            if own.variant in FITTED_VARIANTS and not np.array_equal(summed, images):
                result.differs(f"flickr/histograms.csv, {place}: not the sum of its rows in groups.csv.")

    def check_fits(self, result: Verification) -> None:
        stored, histograms = self.depths.sheet("fits"), len(self.depths.sheet("counts"))
        again = self.depths.fit_fields(self.settings["resamples"], self.settings["seed"])
        result.done.append(
            f"Summed {histograms} Flickr histograms and made {len(again)} fits again, with their bootstrap intervals."
        )
        if stored.shape != again.shape:
            result.differs(f"flickr/fits.csv: its rows or columns are not those of the {len(again)} fits.")
            return
        for (row, column), value in again.stack().items():
            found = stored[column][row]
            if not agree(found, value, _TOLERANCE):
                result.differs(f"flickr/fits.csv, line {row + 2}: {column} is {found}; the histograms give {value}.")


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
