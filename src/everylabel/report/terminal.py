"""What `everylabel fit` prints when it is done."""

from everylabel.counts import COUNTS
from everylabel.report.accuracy import Accuracy
from everylabel.report.commands import Commands
from everylabel.report.evidence import evidence_lines
from everylabel.report.findings import Findings
from everylabel.report.wording import as_lines


def outcome(found: Findings) -> str:
    out = found.out
    accuracy, commands = Accuracy(found), Commands.as_typed(found)
    lines = [_with_remarks(*as_lines("audit", found))] if found.audit else []
    lines.append(_with_remarks(*as_lines("figure", found, accuracy), *as_lines("remarks", found, accuracy)))
    lines += [*as_lines("labels", found), *as_lines("named", found), *as_lines("bursts", found)]
    lines += evidence_lines(found.posterior)
    if accuracy.changes:
        lines.append(_with_remarks("Since the last fit:", *accuracy.changes))

    lines.append(f"The model is in {out}, and the refined labels are in {out / 'refined.csv'}")
    if found.answered_audit:
        lines.append(f"Counts per class, checked by the audit and with 95% intervals: {out / COUNTS}")
    else:
        remedy = "" if found.audit else " (see --audit)"
        lines.append(f"Counts per class, as the model expects them and unchecked{remedy}: {out / COUNTS}")
    if found.records and len(table := found.records.table):
        lines.append(
            f"Independent records: {len(table):,}, of which a person has confirmed {table.confirmed.sum():,} "
            "(see export --format camtrapr)"
        )
    lines.append(f"What to trust, and what to do next: {out / 'report.html'}")
    if found.audit and found.audit["waiting_images"]:
        lines.append(f"To answer the audit: {commands.review}")
    elif found.questions:
        lines.append(f"To answer the questions in next.csv: {commands.review}")
    elif not found.has_labels:
        lines.append(f"To start checking the model: {commands.ask}")
    return "\n".join(lines)


def _with_remarks(statement: str, *remarks: str) -> str:
    return "\n  ".join([statement, *remarks])
