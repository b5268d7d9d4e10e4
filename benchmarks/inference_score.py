"""The one score of the inference: the Brier score of the true leaf, as a mean over all cases. Lower is better.

    EVERYLABEL_DATA=... python benchmarks/inference_score.py [PATTERN] [--seeds 3] [--first-seed 0] [--without]

PATTERN is a regular expression that picks cases by name. `--without` switches each mechanism off in turn. Only training
images are used. The first run extracts features and compares images with names, for about an hour.
"""

import argparse
import re
import sys
from unittest.mock import patch

import numpy as np
import pandas as pd
from inference_cases import CASES, UNLISTED, Case

from everylabel.common.messages import progress
from everylabel.inference import Posterior, priors
from everylabel.inference.priors import Normal

SURE = 0.9
IGNORED, ENDLESS = Normal(0, 1e-6), 1e6
ALL, BURSTS, VOTES, NAMES = "", "camera|missouri|bursts", "votes: [a-z]+$|crowd", "names"
# Each mechanism, with the cases that it can bear on and the values of `priors` that switch it off.
MECHANISMS: dict[str, tuple[str, dict[str, object]]] = {
    "the kernel ridge": (ALL, {"RIDGE_WEIGHT": IGNORED}),
    "the ridge's anchor": (ALL, {"RIDGE_ANCHOR": 0.0, "PRECISE_ANCHOR": 0.0}),
    "stopping per class": (ALL, {"STOPPING_STRENGTH": ENDLESS}),
    "selective naming": (ALL, {"SELECTIVE_NAMING": ENDLESS}),
    "the balance": (ALL, {"EVEN_CONCENTRATION": ENDLESS}),
    "the background": (ALL, {"BACKGROUND": 0.0}),
    "more shrinkage for few bursts": (ALL, {"SHRINKAGE_BURSTS": 0}),
    "hard rounds": (ALL, {"SOFT_ROUNDS": 99}),
    "learned look-alikes": (ALL, {"LOOK_ALIKE_STRENGTH": ENDLESS}),
    "the features' failures": (ALL, {"BLAME_ON_LABELS": 1.0}),
    "clear clusters": (ALL, {"DECISIVE_LEAD": 0.0}),
    "folds that stand back": (ALL, {"LEAST_SHARE_OF_A_FOLD": 1.0}),
    "the final sources": (ALL, {"FINAL_SHARE": 0.0}),
    "classes in hiding": (ALL, {"HIDING": 0.0}),
    "the ceiling": (ALL, {"UNCONFIRMED_DOUBT": 0.0}),
    "unlisted classes": ("unlisted|habits|precise|Poisson|absent classes|crowd", {"NEIGHBOURS": 0}),
    "the burst as a source": (BURSTS, {"BURST_WEIGHT": IGNORED}),
    "the labels of other frames": (BURSTS, {"SAME_KIND_IN_BURST": 0.0, "SAME_SPECIES_IN_BURST": 0.0}),
    "annotators' skills": (VOTES, {"SKILL_LABELS": ENDLESS}),
    "annotators' confusions": (VOTES, {"ANNOTATOR_STRENGTHS": (ENDLESS,)}),
    "the discount on votes": (VOTES, {"UNSEEN_CORRELATION": 0.0}),
    "machines' confusions": (NAMES, {"MACHINE_STRENGTH": ENDLESS}),
    "labels before machines": (NAMES, {"MACHINE_LABELS": ENDLESS}),
    "the anchor to machines": (NAMES, {"MACHINE_ANCHOR": 0.0}),
    "sizes from machines": (NAMES, {"SIZES_FROM_MACHINES": 0}),
    "machines' doubt": (NAMES, {"MACHINE_DOUBT": 0.0}),
}


def percent(values: np.ndarray, least_count: float = 1) -> float:
    return 100 * float(np.mean(values)) if len(values) >= least_count else np.nan


def figures(case: Case, found: Posterior) -> dict[str, float]:
    """In percent, of the images without a precise label. Where labels may be wrong, or all are precise, of all."""
    tree, is_listed = case.tree, case.truth != UNLISTED
    is_wrong = is_listed & ~tree.covers(found.given, case.truth.clip(0))
    is_precise = tree.is_leaf[found.given]
    is_scored = ~is_precise | is_precise.all() | is_wrong.any()

    on_leaves = found.listed().toarray()
    probabilities = np.column_stack([on_leaves, found.unlisted])
    is_true = np.column_stack([tree.leaf_nodes == case.truth[:, None], ~is_listed])
    confidence, is_right = found.probabilities[:, 0], tree.leaf_nodes[found.columns[:, 0]] == case.truth
    is_sure, scored = confidence >= SURE, is_scored & is_listed
    result = {
        "Brier": percent(np.square(probabilities - is_true).sum(axis=1)[is_scored]),
        "right": percent(is_right[scored]),
        "too sure": percent((confidence - is_right)[scored]),
        "named": percent(is_sure[scored]),
        "named wrongly": percent((is_sure & ~is_right)[scored]),
        "unlisted": percent(found.unlisted[is_listed]),
        "unlisted named": percent(is_sure[~is_listed]),
    }
    if is_wrong.any():
        result |= {"as given": percent(found.given == case.truth), "flags right": percent(is_wrong[found.flagged])}
        result["found"] = percent(found.flagged[is_wrong])
    for source in case.suggestions:
        result["names alone"] = percent((tree.leaf_nodes[source.scores.argmax(axis=1)] == case.truth)[scored])
    return result


def measure(names: list[str], seeds: range) -> pd.DataFrame:
    """A row per case, with the means over the seeds."""
    rows = {}
    for name in progress(names, "Cases", leave=False):
        cases = ((CASES[name](seed), seed) for seed in seeds)
        rows[name] = pd.DataFrame([figures(case, case.posterior(seed)) for case, seed in cases]).mean()
    table = pd.DataFrame(rows).T
    right_when_sure = 100 - 100 * table.pop("named wrongly") / table.named
    table.insert(4, "right at 0.9", right_when_sure.where(table.named >= 10))
    return table


def broken_guards(table: pd.DataFrame) -> list[str]:
    is_grid, is_names = table.index.str.startswith("grid"), table.index.str.match("names.* answer")
    guards = {
        "85% right at 0.9": is_grid & (table["right at 0.9"] < 85),
        "15 points too sure": is_grid & (table["too sure"] > 15),
        "2% unlisted": is_grid & (table.unlisted > 2),
        "right labels stay 99% right": table.index.str.endswith("all right") & (table.right < 99),
        "a point below the names": is_names & (table.right < table.get("names alone", 0) - 1),
        "8 points too sure with names": is_names & (table["too sure"] > 8),
    }
    return [f"{guard} ({name})" for guard, is_broken in guards.items() for name in table.index[is_broken]]


def summary(table: pd.DataFrame) -> str:
    by_part = table.Brier.groupby(table.index.str.partition(":").get_level_values(0), sort=False).mean()
    parts = ", ".join(f"{part} {score:.1f}" for part, score in by_part.items())
    return f"Brier {table.Brier.mean():.2f} ({parts}). Guards broken: {'; '.join(broken_guards(table)) or 'none'}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--without", nargs="?", const=".", metavar="PATTERN")
    options = parser.parse_args()
    if not (names := [name for name in CASES if re.search(options.pattern, name)]):
        sys.exit(f"No case matches. There are: {'; '.join(CASES)}.")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    table = measure(names, seeds)
    print(f"{table.round(1).to_string(na_rep='')}\n{summary(table)}", flush=True)
    for mechanism, (pattern, values) in MECHANISMS.items():
        if options.without and re.search(options.without, mechanism):
            with patch.multiple(priors, **values):
                changed = measure([name for name in names if re.search(pattern, name)], seeds)
            without = changed.combine_first(table).loc[names]
            print(
                f"Without {mechanism}: {without.Brier.mean() - table.Brier.mean():+.2f}. {summary(without)}", flush=True
            )


if __name__ == "__main__":
    main()
