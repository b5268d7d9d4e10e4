"""What `everylabel fit` prints when it is done."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from everylabel.counts.audit import audit_lines, counts_line
from everylabel.model.folder import COUNTS, NEXT, REFINED, REPORT
from everylabel.reporting.model.accuracy import accuracy, changes_to_show
from everylabel.reporting.model.bursts import bursts_in_words
from everylabel.reporting.model.classes import DOUBTFUL
from everylabel.reporting.model.steps import next_steps
from everylabel.reporting.model.wording import some
from everylabel.tasks.evidence_lines import evidence_lines

if TYPE_CHECKING:
    from everylabel.tasks.fit import FitResult


def outcome(result: "FitResult", out: Path) -> str:
    found = result.findings
    claim = accuracy(found)
    lines = [*audit_lines(found.audit, found.folders), claim.figure, *(f"  {remark}" for remark in claim.remarks)]
    if len(doubtful := found.worst_first["class"][found.worst_first.verdict == DOUBTFUL]):
        lines.append(f"Too many of their labels are in doubt to measure these {found.nouns[1]}: {some(doubtful)}.")
    lines.append(_calibration(found.facts))
    if found.has_labels:
        lines.append(
            f"Labels that are probably wrong: {found.facts['flagged']:,} of {found.facts['training_images']:,}"
        )
    if bursts := bursts_in_words(found):
        lines.append(bursts)
    lines += evidence_lines(found.posterior)
    if changes := changes_to_show(found, claim):
        lines.append("\n  ".join(["Since the last fit:", *changes]))
    lines.append(f"The model is in {out}, and the refined labels are in {out / REFINED}")
    lines.append(counts_line(found.audit, out / COUNTS))
    lines.append(f"What to trust, and what to do next: {out / REPORT}")
    if found.questions:
        lines.append(f"To answer the questions in {NEXT}: {found.review_command}")
    elif not found.has_labels:
        first = next_steps(found)[0]
        lines.append(f"To start checking the model: {first.command}")
    return "\n".join(lines)


def _calibration(facts: dict[str, Any]) -> str:
    if not (count := facts["calibration_labels"]):
        return "The model's probabilities are not calibrated, since no labels could be held out. They may be too high."
    error = (facts["accuracy"] or {}).get("calibration_error")
    measured = "" if error is None else f" On the test images they are off by {error:.1f} points on average."
    return f"The model's probabilities are calibrated on {count:,} held-out labels.{measured}"
