"""The results of the depth study and the paper's claims about them, for the report, a record and `verify`."""

from functools import cached_property

import numpy as np

from everylabel.studies.flickr.depth import FITTED_VARIANTS
from everylabel.studies.flickr.results import Depths, sentences
from everylabel.studies.flickr.settings import RESULT_FILES
from everylabel.studies.flickr.tables import flickr_tables
from everylabel.studies.presentation.table import Table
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
        return flickr_tables(self.depths)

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
                result.differences.append(
                    f"flickr/histograms.csv, {place}: {total} images; counts.csv has {own.with_noun}."
                )
            if not own.with_noun <= own.with_text <= own.with_field <= records:
                result.differences.append(f"flickr/counts.csv, {place}: the counts do not fit into {records} records.")
            summed = depths.group_histograms(own.field, own.variant).sum(axis=0)
            if own.variant in FITTED_VARIANTS and not np.array_equal(summed, images):
                result.differences.append(f"flickr/histograms.csv, {place}: not the sum of its rows in groups.csv.")

    def check_fits(self, result: Verification) -> None:
        stored, histograms = self.depths.sheet("fits"), len(self.depths.sheet("counts"))
        again = self.depths.fit_fields(self.settings["resamples"], self.settings["seed"])
        result.done.append(
            f"Summed {histograms} Flickr histograms and made {len(again)} fits again, with their bootstrap intervals."
        )
        if stored.shape != again.shape:
            result.differences.append(f"flickr/fits.csv: its rows or columns are not those of the {len(again)} fits.")
            return
        result.differences += [
            f"flickr/fits.csv, line {row + 2}: {column} is {stored[column][row]}; the histograms give {value}."
            for (row, column), value in again.stack().items()
            if not agree(stored[column][row], value, _TOLERANCE)
        ]
