"""The functions behind `fit` and `votes` in the first release, which print what today's return."""

from pathlib import Path

from everylabel.common.outputs import RECEIPT_VERSION
from everylabel.features.photographs import ImageOptions
from everylabel.tasks import fit, votes

FORMAT_VERSION, RECEIPT = RECEIPT_VERSION, ".everylabel-votes.json"


def run_fit(data: Path, out: Path | None, options: fit.FitOptions) -> None:
    print(fit.outcome(fit.fit(data, out, options, print), out) if out else fit.check(data, options))


def run_votes(data: Path, out: Path, next_images: int | None, options: ImageOptions | None) -> None:
    print(votes.votes(data, out, next_images=next_images, images=options).summary)
