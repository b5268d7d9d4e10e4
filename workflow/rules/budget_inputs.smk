# The files and settings that the rules of the annotation-budget benchmark ask for.

import re

from everylabel.budget.strategies import ALWAYS_RUN, STRATEGIES
from everylabel.budget.strategy_code import own_source, why_unavailable
from everylabel.common.files import file_digest

BUDGET = STUDY.budget
VOTED = BUDGET.datasets if BUDGET else {}
COMPETITORS = BUDGET.competitors() if BUDGET else dict.fromkeys(ALWAYS_RUN)  # a rule needs some output
REPEATS = {"slices": BUDGET.slices, "seeds": BUDGET.seeds} if BUDGET else {"slices": [1], "seeds": [0]}
BUDGET_DIR = f"{OUT}/budget/{{dataset}}"
BUDGET_RUNS = f"{OUT}/budget_runs.csv"
ALL_FEATURES = f"{OUT}/features/{{dataset}}/all.npy"


def voted_datasets(regime=None):
    """A wildcard constraint, which nothing matches in a study without such datasets."""
    names = [name for name, own in VOTED.items() if regime in (None, own.training.regime)]
    return "|".join(map(re.escape, names)) or "(?!)"


def budget_files(kind, strategies=("{strategy}",)):
    """Labels or predictions, a file per strategy, slice and seed."""
    names = [f"slice{number}_seed{seed}.npz" for number in REPEATS["slices"] for seed in REPEATS["seeds"]]
    return [f"{BUDGET_DIR}/{kind}/{strategy}/{name}" for strategy in strategies for name in names]


def strategy_digest(wildcards):
    """Editing a participant's module reruns their strategy, as editing a shipped one does."""
    used = COMPETITORS[wildcards.strategy].use
    shipped = [f"budget.strategies.{used}"] if used in STRATEGIES else []
    source = ":" in used and own_source(used)
    return [code("budget_labels", *shipped), source and file_digest(source)]


def finetuned_budgets(wildcards):
    folder = f"{OUT}/budget/{wildcards.dataset}/finetuned/{wildcards.strategy}/{wildcards.repeat}"
    return [f"{folder}/budget_{budget}.npz" for budget in BUDGET.budgets_of(wildcards.strategy)]


def planned_voted():
    return [name for name in VOTED if is_planned(PLAN.missing(name))]


def for_planned_voted(patterns):
    return list(dict.fromkeys(expand(patterns, dataset=planned_voted(), strategy=COMPETITORS)))


def scored_grid():
    return json.dumps({"datasets": planned_voted(), "strategies": list(COMPETITORS), **REPEATS})


def budget_results():
    if not planned_voted():
        return []
    files = [BUDGET_RUNS, *table_files("budget_datasets")]
    for name in planned_voted():
        files += [data_file(name, "about.json"), *table_files(f"budget_leaderboard_{name}")]
        files += figure_files(f"budget_curves_{name}")
        files += figure_files(f"budget_examples_{name}") * PLAN.entries[name].may_show_images
    return named_target(files, missing=[why_unavailable(name, own.use) for name, own in COMPETITORS.items()])


def budget_target():
    absent = f'The study "{STUDY.name}" has no `budget` section. See docs/budget.md.' * (not BUDGET)
    return named_target(budget_results(), absent=absent, missing=[] if planned_voted() else map(PLAN.missing, VOTED))


RESULTS.append(budget_results)
