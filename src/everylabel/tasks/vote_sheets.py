"""What `everylabel votes` writes and says."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.annotations.table import Annotations
from everylabel.datasets.voted_images import VotedImages
from everylabel.inference.consensus import Consensus
from everylabel.inference.doubt import doubt

SURE = 0.9
HEAD_START = 3  # votes, so that a doubtful image with one or two is not passed over for a clear one with none
_DECIMALS = 4


def label_sheet(voted: VotedImages, consensus: Consensus) -> pd.DataFrame:
    """A row per image. One that has neither votes nor features gets no label."""
    counts, probabilities = voted.votes.counts, consensus.probabilities
    chosen, totals, classes = probabilities.argmax(axis=1), counts.sum(axis=1), np.array(voted.votes.classes, object)
    agreeing, most = counts[np.arange(len(chosen)), chosen], counts.max(axis=1)
    is_tied, is_labelled = (counts == most[:, None]).sum(axis=1) > 1, (totals > 0) | consensus.saw_images
    kinds = {"unknown": ~is_labelled, "predicted": totals == 0, "overruled": agreeing < most, "tie broken": is_tied}
    columns = {
        "image": voted.names,
        "label": np.where(is_labelled, classes[chosen], ""),
        "confidence": probabilities.max(axis=1).round(_DECIMALS),
        "status": np.select(list(kinds.values()), list(kinds), "as voted"),
        "votes": totals,
        "votes_for_label": agreeing,
        "majority": np.where(is_tied, "", classes[counts.argmax(axis=1)]),
    }
    by_class = zip(classes, probabilities.round(_DECIMALS).T, strict=True)
    return pd.DataFrame(columns | {f"p_{name}": own for name, own in by_class})


def annotator_sheet(votes: Annotations, consensus: Consensus) -> pd.DataFrame:
    """A row per annotator, the least trusted first. Those whose votes nothing can check get no accuracy."""
    chosen = consensus.probabilities.argmax(axis=1)[votes.image]
    is_checked = (votes.counts.sum(axis=1)[votes.image] > 1) | consensus.saw_images
    cast = pd.DataFrame({"annotator": votes.annotator, "label": votes.label, "chosen": chosen, "checked": is_checked})
    by_annotator = cast.assign(agrees=votes.label == chosen).groupby("annotator")
    has_checks = by_annotator.checked.any()
    mistakes = (
        cast[votes.label != chosen].groupby(["annotator", "label", "chosen"]).size().rename("times").reset_index()
    )
    usual = mistakes.sort_values("times", ascending=False, kind="stable").drop_duplicates("annotator")
    usual, names = usual.set_index("annotator"), dict(enumerate(votes.classes))
    sheet = pd.DataFrame(
        {
            "annotator": pd.Series(votes.annotators),
            "votes": by_annotator.size(),
            "estimated_accuracy": pd.Series(100 * consensus.skills).where(has_checks).round(1),
            "agreement": (100 * by_annotator.agrees.mean()).where(has_checks).round(1),
            "often_says": usual.label.map(names),
            "instead_of": usual.chosen.map(names),
            "times": usual.times.astype("Int64"),
        }
    )
    return sheet.sort_values("estimated_accuracy", kind="stable")


def worth_of_a_vote(consensus: Consensus, votes_per_image: NDArray[Any]) -> NDArray[np.float64]:
    return doubt(consensus.probabilities, votes_per_image + HEAD_START)


def next_sheet(labels: pd.DataFrame, consensus: Consensus, count: int) -> pd.DataFrame:
    """The most worthwhile first, each image once."""
    gains = worth_of_a_vote(consensus, labels.votes.to_numpy())
    return labels.iloc[np.argsort(-gains, kind="stable")[:count]][["image", "label", "confidence", "status", "votes"]]


def summary(votes: Annotations, consensus: Consensus, labels: pd.DataFrame) -> str:
    who = f"by {len(votes.annotators):,} annotators" if votes.annotators else "without annotators' names"
    statuses = ", ".join(f"{count:,} {status}" for status, count in labels.status.value_counts().items())
    lines = [
        f"{len(votes):,} votes {who}, on {len(labels):,} images of {len(votes.classes)} classes.",
        f"Labels: {statuses}.",
    ]
    if consensus.saw_images or labels.votes.max() > 1:
        unsure = (labels.confidence < SURE).sum()
        lines.append(f"An estimated {consensus.vote_accuracy:.0%} of the votes are right.")
        lines.append(f"Labels with a confidence below {SURE:.0%}: {unsure:,}.")
    else:
        lines.append(
            "With one vote per image and no images, nothing can check a vote: the labels are the votes, and their "
            "confidence is only an assumption. Add the images, or a second vote on some."
        )
    return "\n".join(lines)
