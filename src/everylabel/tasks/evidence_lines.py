"""What `fit` and `votes` say about the inference itself."""

from everylabel.inference import Posterior
from everylabel.report.evidence import sources_in_words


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
