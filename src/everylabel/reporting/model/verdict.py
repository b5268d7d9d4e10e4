"""The report's opening: what can be trusted, what cannot, and what to do next."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from everylabel.reporting.model.classes import (
    ABSENT,
    GOOD,
    LEAST_TESTED,
    POOR,
    RELIABLE,
    UNCERTAIN,
    UNMEASURED,
    UNRELIABLE,
)
from everylabel.reporting.model.findings import Findings

_NAMED = 4
_MANY_WRONG, _MANY_ANSWERS, _MOSTLY = 0.02, 0.25, 0.8  # shares of the labels
_WEAK_ANNOTATOR, _LEAST_VOTES = 70, 10  # percent right; labels


@dataclass(frozen=True)
class Verdict:
    headline: str
    caveat: str
    trusted: list[str]
    doubted: list[str]
    steps: list[tuple[str, str]]  # each with its command, if it has one


def verdict(found: Findings) -> Verdict:
    trusted = list(_trusted(found)) or ["Nothing has been shown to be reliable yet."]
    return Verdict(_headline(found), " ".join(caveats(found)), trusted, list(_doubted(found)), list(_steps(found)))


def _too_few(scored: dict) -> str:
    """Where the trials understate the accuracy, a sentence that says why. Otherwise nothing."""
    if 10 * scored.get("never_named", 0) < scored["images"]:
        return ""
    rest = f" On the others it is {scored['top1_named']:.0f}%." if scored["top1_named"] is not None else ""
    return f"That may err low: {scored['never_named']:,} of those labels left their class without a precise one.{rest}"


def _headline(found: Findings) -> str:
    if not (scored := found.facts["accuracy"]):
        return f"How often the model names the right {found.nouns[0]} could not be measured."
    if _too_few(scored):
        return f"There are too few precise labels to tell how often the model names the right {found.nouns[0]}."
    images = "precisely labelled images" if _precise_share(found) < _MOSTLY else "images"
    right, aside = scored["top1"], ""
    if dominant := _dominant(found):
        right, aside = dominant[2], f", leaving “{dominant[0]}” aside"
    shown = f"{right:.1f}" if 99 < right < 100 else f"{right:.0f}"
    return f"The model names the right {found.nouns[0]} for {shown}% of {images} that it has not seen{aside}."


def caveats(found: Findings) -> Iterator[str]:
    """Why the measured accuracy may mislead."""
    if not (scored := found.facts["accuracy"]):
        return
    if dominant := _dominant(found):
        yield "Most are “{}”, which sways every overall figure. On the other {:,} images it is {:.1f}%.".format(
            *dominant
        )
    if too_few := _too_few(scored):
        yield too_few
    elif not found.has_test and found.answered >= _MANY_ANSWERS:
        yield f"{found.answered:.0%} of the precise labels are answers. Questions are often hard, so this may err low."
    elif (share := _precise_share(found)) < _MOSTLY:
        yield f"Only {share:.0%} of the images have a precise label. If those are the easy ones, this errs high."
    if found.has_test and found.shared_groups:
        yield f"Groups in both the training and the test split make it err high: {found.shared_groups:,}."


def _dominant(found: Findings) -> tuple[str, int, float] | None:
    """A class such as blank frames, the number of other tested images, and the accuracy on those in percent."""
    classes = found.classes
    commonest, others = classes.loc[classes.tested.idxmax()], classes.drop(classes.tested.idxmax())
    if not 0 < 2 * (count := others.tested.sum()) < commonest.tested:
        return None
    return commonest["class"], count, (others.recall * others.tested).sum() / count


def _precise_share(found: Findings) -> float:
    """Among the images that the accuracy stands for."""
    labels = found.outcomes.labels if found.has_test else found.posterior.given
    return float(found.tree.is_leaf[labels].mean())


def _trusted(found: Findings) -> Iterator[str]:
    classes, (one, many) = found.classes, found.nouns
    if count := (classes.verdict == RELIABLE).sum():
        yield (
            f"{count:,} of {(classes.verdict != ABSENT).sum():,} {many}: at least {GOOD}% of their images are found, "
            f"and at least {GOOD}% of the images named so are right."
        )
    for row in found.coverage[(found.coverage.confidence >= 0.9) & (found.coverage.low >= GOOD)].head(1).itertuples():
        yield (
            f"Sure answers: at a confidence of {row.confidence}, {row.share:.0f}% of images are named to the {one}, "
            f"and {row.accuracy:.1f}% of those are right."
        )
    coarser = found.by_rank[~found.tree.is_leaf[found.by_rank.node.to_numpy(np.int64)]]
    for row in coarser[coarser.low >= GOOD].tail(1).itertuples():
        yield f"Answers down to {row.rank} (such as {row.example}): {row.accuracy:.1f}% are right."


def _doubted(found: Findings) -> Iterator[str]:
    classes, facts, (one, many) = found.classes, found.facts, found.nouns

    def counted(count: int) -> str:
        return f"{count:,} {one if count == 1 else many}"

    worst = classes.loc[classes[["recall", "precision"]].min(axis=1).sort_values(kind="stable").index]
    if len(names := worst["class"][worst.verdict == UNRELIABLE]):
        yield f"{counted(len(names))} with recall or precision under {POOR}%: {_some(names.tolist())}."
    if count := (classes.verdict == UNCERTAIN).sum():
        yield f"{counted(count)} short of {GOOD}%, or with too few images to be sure."
    if count := (classes.verdict == UNMEASURED).sum():
        yield f"{counted(count)} with fewer than {LEAST_TESTED} precise labels to check against."
    if names := _never_named(found):
        yield f"{counted(len(names))} that no label names, which may be swapped with relatives: {_some(names)}."
    if flagged := facts["flagged"]:
        share = flagged / facts["training_images"]
        is_yardstick = share >= _MANY_WRONG and not found.has_test
        effect = " The model is scored against them too, which lowers its figures." * is_yardstick
        yield f"{flagged:,} of your labels ({share:.1%}), which are probably wrong.{effect}"
    if (people := found.annotators) is not None:
        weak = people[(people.estimated_accuracy < _WEAK_ANNOTATOR) & (people.votes >= _LEAST_VOTES)]
        if len(weak):
            yield f"Annotators with a skill under {_WEAK_ANNOTATOR}%: {_some(weak.annotator.tolist())}."
    yield "Anything that is not on your list. It gets a coarser answer only if it looks unfamiliar."


def _steps(found: Findings) -> Iterator[tuple[str, str]]:
    verdicts, folders = found.classes.verdict, found.folders
    if found.questions:
        yield f"Answer the {found.questions:,} questions in next.csv, then fit again.", f"everylabel review {folders}"
    elif found.facts["flagged"] or not verdicts.isin([RELIABLE, ABSENT]).all():
        yield (
            "Add --next to your fit, to list the images most worth an expert's time.",
            f"everylabel fit {folders} --next 100",
        )
        yield "Review them, then fit again.", f"everylabel review {folders}"
    if (verdicts == UNMEASURED).any():
        yield "To measure the rest, label a random sample precisely, and mark it “test” in the column split.", ""
    elif not found.has_groups:
        yield "If several images show one individual or site, name it in a column group, or these figures err high.", ""
    if verdicts.isin([RELIABLE, UNCERTAIN]).any():
        yield "Name new images.", shlex.join(["everylabel", "predict", found.out, "NEW", "--out", "predictions.csv"])


def _never_named(found: Findings) -> list[str]:
    """Leaves that have images, though no label singles them out. The label of an only child's parent does."""
    tree = found.tree
    under = tree.leaves_under[np.unique(found.posterior.given)]
    is_named = under[np.diff(under.indptr) == 1].sum(axis=0) > 0
    classes = found.classes[~is_named & (found.classes.verdict != ABSENT)]
    return classes.sort_values("images", ascending=False, kind="stable")["class"].tolist()


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")
