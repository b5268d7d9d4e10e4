"""The comparison that a study asks for with `compare`: a method's lead over each rival, with paired intervals."""

from itertools import product
from math import nan

import pandas as pd

from everylabel.noise.setting import NoiseSetting
from everylabel.studies.imprecise import sentences
from everylabel.studies.imprecise.dataset_runs import Runs, levels_in, methods_in
from everylabel.studies.imprecise.evidence import Key, Measured
from everylabel.studies.presentation.table import Cell, Panel, Section
from everylabel.studies.presentation.verdicts import FAILS, HOLDS, OPEN, Estimate, Headline

AHEAD, BEHIND, UNDECIDED = "ahead", "behind", "undecided"


def comparison_section(runs: Runs, method: str) -> tuple[Section, pd.DataFrame]:
    """A row per noise setting and a column per rival, and the rows of the CSV file, which has one for each lead."""
    evidence, titles, rivals = Measured(runs), methods_in(runs.rows), runs.about.compare[method]
    rows, records = [], []
    for inaccuracy, level in product(sorted(set(runs.rows.inaccuracy)), levels_in(runs.rows)):
        setting, own = NoiseSetting(level[0], level[1], inaccuracy), runs.at(level, inaccuracy=inaccuracy)
        name = f"{runs.title(level)}, {100 * inaccuracy:g}% wrong" if inaccuracy else runs.title(level)
        ours = own.where(method=method)
        rows.append([Cell(name), ours.marked(ours.mean("top1", 1))])
        for rival in rivals:
            lead = evidence.estimate({Key(method, *setting): 1, Key(rival, *setting): -1})
            mean, low, high = (lead or Estimate(nan, nan)).with_interval()
            outcome = AHEAD if low > 0 else BEHIND if high < 0 else UNDECIDED
            rows[-1].append(Cell(lead.text(1) if lead else "–", is_best=outcome == AHEAD))
            names = {"dataset": runs.about.dataset, "method": method, "rival": rival, **setting._asdict()}
            top1 = {"top1": ours.rows.top1.mean(), "rival_top1": own.where(method=rival).rows.top1.mean()}
            records.append(names | top1 | {"lead": mean, "lead_low": low, "lead_high": high, "outcome": outcome})

    # A sweep can be worth several points by itself, so the caption names the rivals that had none.
    swept = set(runs.rows.method[runs.rows.chosen.notna()] if "chosen" in runs.rows else ())
    untuned = [titles[rival] for rival in rivals if method in swept and rival not in swept]
    header = ["Setting", titles[method], *(f"Lead over {titles[rival]}" for rival in rivals)]
    caption = sentences("comparison_caption", runs, titles[method], untuned)
    return Section(caption, [Panel(header, rows)]), pd.DataFrame(records).round(4)


def comparison_headline(runs: Runs, method: str) -> Headline:
    (_, leads), titles = comparison_section(runs, method), methods_in(runs.rows)
    is_won = (leads.outcome == AHEAD).groupby([leads.noise, leads.level, leads.inaccuracy]).all()
    outcomes = [(titles[rival], list(own)) for rival, own in leads.groupby("rival", sort=False).outcome]
    verdict = HOLDS if is_won.all() else FAILS if (leads.outcome == BEHIND).all() else OPEN
    texts = sentences.each("comparison_headline", runs, titles[method], outcomes, is_won.sum(), len(is_won))
    return Headline(verdict, "comparison", *texts)
