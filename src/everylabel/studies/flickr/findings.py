"""What the depth study shows: the claims of the paper about Flickr's text, and the result in a paragraph."""

from pathlib import Path

import pandas as pd

from everylabel.studies.flickr.fits import MOST_BELOW
from everylabel.studies.flickr.record import CLAIMED, flickr_claims
from everylabel.studies.flickr.results import Origin, select
from everylabel.studies.flickr.tables import NAMES
from everylabel.studies.presentation.verdicts import (
    ALL,
    BRUST_ET_AL,
    FAILS,
    HOLDS,
    OPEN,
    Findings,
    Headline,
    Judgement,
    Result,
    listed,
    predicate,
    verdict_of,
)

SCOPES = {"paper": "", "proxy": " on proxy data", "invented": " on invented data"}
_TABLE = "flickr_fits"


def flickr_findings(folder: Path) -> Findings:
    origin = Origin.read(folder / "flickr")
    judgements = [
        Judgement(
            topic="Brust et al.: imprecision in Flickr (section V-F)",
            claim=own["claim"],
            rule=own["rule"],
            published=f"{own['published']}.",
            measured=f"{own['measured'][0].upper()}{own['measured'][1:]}.",
            verdict=own["verdict"],
            table=_TABLE,
            scope=SCOPES[origin.data],
        )
        for own in flickr_claims(folder)
    ]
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
    headline = Headline(verdict_of(list(verdicts.values()), ALL), title, [claim, origin.caption], _TABLE)
    return Findings([headline], judgements, [origin.caption])


def flickr_opening(folder: Path) -> Result:
    all_fits = pd.read_csv(folder / "flickr" / "fits.csv")
    fits = select(all_fits, variant="cleaned", most_below=MOST_BELOW).drop_duplicates("field")
    closer = ", ".join(f"{NAMES[fit.better]} for {fit.field.removesuffix('s')}s" for fit in fits.itertuples())
    finding = f"The noise model closer to their depth in WordNet is: {closer}." if closer else "They allow no fit."
    origin = Origin.read(folder / "flickr")
    caveat = {"invented": "The text says nothing about Flickr.", "proxy": "This is not the paper's crawl."}
    return Result(f"{origin.title}: {origin.records:,} records. {finding}", caveat.get(origin.data, ""))
