"""What the depth study shows: the claims of the paper about Flickr's text, and the result in a paragraph."""

from everylabel.studies.flickr import say
from everylabel.studies.flickr.depth import FITTED_VARIANTS
from everylabel.studies.flickr.results import Depths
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

GOOD_FIT = 0.1  # the greatest distance at which a model "fits well"
CLAIMED = {"title": "poisson", "description": "geometric", "tags": "geometric"}
_TABLE = "flickr_fits"


def flickr_findings(depths: Depths) -> Findings:
    judgements = {field: _judgement(depths, field, model) for field, model in CLAIMED.items()}
    fields = {kind: [field for field in CLAIMED if judgements[field].verdict == kind] for kind in (HOLDS, FAILS, OPEN)}
    verdict = verdict_of([own.verdict for own in judgements.values()])
    headline = Headline(verdict, _TABLE, *say.each("headline", depths.origin, fields))
    return Findings([headline], list(judgements.values()), [depths.origin.caption])


def _judgement(depths: Depths, field: str, model: str) -> Judgement:
    fits, data = depths.fits(field=field), depths.origin.data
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
    texts = say.each("claim", field, model, GOOD_FIT if must_fit_well else None, pairs)
    return Judgement(verdict, "" if data == "paper" else f" on {data} data", _TABLE, *texts)


def flickr_opening(depths: Depths) -> Result:
    fits = depths.fits(variant="cleaned").drop_duplicates("field")
    return Result(*say.each("result", depths.origin, fits.itertuples()))
