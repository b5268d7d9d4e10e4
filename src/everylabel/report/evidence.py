"""How much each source of evidence helped the inference, in words that need no statistics."""

from math import exp
from typing import NamedTuple

from everylabel.inference import Posterior
from everylabel.inference.classifier import BURST, MEANS, RIDGE
from everylabel.inference.posterior import SourceWeight

_TITLES = {
    MEANS: "Likeness to the typical image of each class",
    RIDGE: "Likeness to single images, for classes with several looks",
    BURST: "The other frames of the same burst",
}
# Gains in nats per label. With these, a source makes the labels about a tenth and a hundredth likelier.
_LARGE_GAIN, _SMALL_GAIN = 0.1, 0.01
_NO_WEIGHT = 0.005  # it shows as 0.00


class SourceInWords(NamedTuple):
    title: str
    help: str
    weight: float
    times_likelier: float | None  # by this factor it raises the probability of a typical hidden label
    is_machine: bool


def sources_in_words(posterior: Posterior) -> list[SourceInWords]:
    """The most helpful first."""
    rows = []
    for source in sorted(posterior.sources, key=lambda source: -(source.gain or 0)):
        title = f"The evidence from {source.name}" if source.is_machine else _TITLES.get(source.name, source.name)
        times_likelier = None if source.gain is None else exp(source.gain)
        rows.append(SourceInWords(title, _help(source), source.weight, times_likelier, source.is_machine))
    return rows


def _help(source: SourceWeight) -> str:
    if source.weight < _NO_WEIGHT:
        return "did not help, and was ignored"
    if source.gain is None:
        return "was used, but no label could check it"
    if source.gain >= _LARGE_GAIN:
        return "helped much"
    return (
        "helped a little" if source.gain >= _SMALL_GAIN else "was used, but added almost nothing to the other evidence"
    )


def evidence_lines(posterior: Posterior) -> list[str]:
    lines = []
    if unlisted := (posterior.unlisted > 0.5).sum():
        lines.append(f"Images that probably show something that is not on the list: {unlisted:,}")
    if posterior.log_likelihood is not None:
        lines.append(
            f"How well hidden labels are predicted (log likelihood): {posterior.log_likelihood:.3f}. "
            "On the same labels, nearer to 0 is better."
        )
    lines += [f"{source.title} {source.help}." for source in sources_in_words(posterior) if source.is_machine]
    return lines
