"""What the depth study shows: the claims of the paper about Flickr's text, and the result in a paragraph."""

from everylabel.studies.flickr.results import Depths
from everylabel.studies.flickr.tables import NAMES
from everylabel.studies.flickr.variants import FITTED_VARIANTS
from everylabel.studies.presentation.verdicts import (
    BRUST_ET_AL,
    FAILS,
    HOLDS,
    OPEN,
    Findings,
    Headline,
    Judgement,
    Result,
    predicate,
    verdict_of,
)
from everylabel.studies.presentation.wording import capitalised, listed

GOOD_FIT = 0.1  # the greatest distance at which a model "fits well"
CLAIMED = {"title": "poisson", "description": "geometric", "tags": "geometric"}
SCOPES = {"paper": "", "proxy": " on proxy data", "invented": " on invented data"}
_TABLE = "flickr_fits"


def flickr_findings(depths: Depths) -> Findings:
    origin, judgements = depths.origin, [_judgement(depths, field, model) for field, model in CLAIMED.items()]
    verdicts = {f"{field.removesuffix('s')}s": own.verdict for field, own in zip(CLAIMED, judgements, strict=True)}
    by_verdict = {kind: [field for field in verdicts if verdicts[field] == kind] for kind in (HOLDS, FAILS, OPEN)}
    parts = [f"{predicate(kind)} for {listed(fields)}" for kind, fields in by_verdict.items() if fields]
    claim = (
        f"{BRUST_ET_AL} measure how precise the text of Flickr photos is, as the depth of its nouns in WordNet. They "
        "claim that the depths of titles follow a Poisson distribution, and those of descriptions and tags a geometric "
        "one. These are the noise models with which they then degrade the labels of NABirds."
    )
    opening = f"{SCOPES[origin.data].strip().capitalize()}, the" if SCOPES[origin.data] else "The"
    title = f"{opening} paper's claim about Flickr {', and '.join(parts)}."
    headline = Headline(verdict_of(list(verdicts.values())), title, [claim, origin.caption], _TABLE)
    return Findings([headline], judgements, [origin.caption])


def _judgement(depths: Depths, field: str, model: str) -> Judgement:
    fits = depths.fits(field=field)
    claimed, rival = fits[fits.model == model], fits[fits.model != model]
    # Of titles the paper says only that Poisson is the closest; of the others, that the geometric fits well.
    must_fit_well = model == "geometric"
    verdict = OPEN
    if len(claimed) == len(FITTED_VARIANTS):
        if (claimed.better == model).all() and not (must_fit_well and (claimed.distance > GOOD_FIT).any()):
            verdict = HOLDS
        elif (rival.better == rival.model).all() or (must_fit_well and (claimed.distance_low > GOOD_FIT).all()):
            verdict = FAILS
    measured = "; ".join(
        f"{own.variant} variant: lead {own.lead:+.3f} [{own.lead_low:+.3f}, {own.lead_high:+.3f}] nats, "
        f"distance {own.distance:.2f} ({NAMES[other.model]}: {other.distance:.2f})"
        for own, other in zip(claimed.itertuples(), rival.itertuples(), strict=True)
    )
    near, far = (f" and its distance is at most {GOOD_FIT}", f", or if the distance's lies above {GOOD_FIT} in both")
    return Judgement(
        topic="Brust et al.: imprecision in Flickr (section V-F)",
        claim=f"The depths of Flickr {field.removesuffix('s')}s follow a shifted {NAMES[model]} distribution.",
        rule="Holds if, in both variants, the 95% interval of its lead in log-likelihood per image lies above 0"
        f"{near * must_fit_well}. Does not hold if that interval lies below 0 in both{far * must_fit_well}.",
        published=("Fits well, shifted by 3 or 4" if must_fit_well else "The closest model") + " (Figure 4, by eye).",
        measured=capitalised(measured.replace("-", "−") or "too few different texts for a fit") + ".",
        verdict=verdict,
        table=_TABLE,
        scope=SCOPES[depths.origin.data],
    )


def flickr_opening(depths: Depths) -> Result:
    origin, fits = depths.origin, depths.fits(variant="cleaned").drop_duplicates("field")
    closer = ", ".join(f"{NAMES[fit.better]} for {fit.field.removesuffix('s')}s" for fit in fits.itertuples())
    finding = f"The noise model closer to their depth in WordNet is: {closer}." if closer else "They allow no fit."
    caveat = {"invented": "The text says nothing about Flickr.", "proxy": "This is not the paper's crawl."}
    return Result(f"{origin.title}: {origin.records:,} records. {finding}", caveat.get(origin.data, ""))
