# The annotation-budget benchmark. Votes reach the harness and the scoring, and never the fixed model.

from everylabel.studies.budget.jobs import BudgetJobs

BUDGET = BudgetJobs(PLAN)
BUDGET_DIR = f"{OUT}/budget/{{dataset}}"
ALL_FEATURES = f"{OUT}/features/{{dataset}}/all.npy"
BUDGET_STRATEGIES = list(BUDGET.budgets)
BUDGET_REPEATS = expand("slice{number}_seed{seed}", number=BUDGET.slices, seed=BUDGET.seeds)
BUDGET_LABELS = f"{BUDGET_DIR}/labels/{{strategy}}/{{repeat}}.npz"
BUDGET_PREDICTIONS = f"{BUDGET_DIR}/predictions/{{strategy}}/{{repeat}}.npz"
BUDGET_FINETUNED = f"{BUDGET_DIR}/finetuned/{{strategy}}/{{repeat}}/budget_{{budget}}.npz"
PLAN.kinds.append(BUDGET)


wildcard_constraints:
    strategy=r"[^/]+",
    repeat=r"slice\d_seed\d+",


rule budget:
    input:
        lambda _: BUDGET.target(),
    localrule: True


rule budget_prepare:
    input:
        lambda w: DATA_JOBS.source_note(w.dataset),
    output:
        images=f"{DATA}/all_listed.json",
        votes=f"{BUDGET_DIR}/votes.npz",
        folds=f"{BUDGET_DIR}/folds.npy",
    log:
        f"{LOGS}/budget_prepare/{{dataset}}.log",
    wildcard_constraints:
        dataset=BUDGET.pattern(),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=lambda w: code("budget_prepare", DATA_JOBS.reader_of(w.dataset)),
    shell:
        'python "$SCRIPTS"/step.py budget_prepare --source {input:q} --images {output.images:q}'
        " --votes {output.votes:q} --folds {output.folds:q} --log {log:q}"


rule budget_describe:
    input:
        images=f"{DATA}/all_images.json",
        votes=f"{BUDGET_DIR}/votes.npz",
    output:
        about=f"{DATA}/about.json",
        facts=f"{BUDGET_DIR}/facts.json",
        test_votes=f"{BUDGET_DIR}/test_votes.npz",
    log:
        f"{LOGS}/budget_describe/{{dataset}}.log",
    wildcard_constraints:
        dataset=BUDGET.pattern(),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        settings=lambda w: BUDGET.datasets[w.dataset].model_dump_json(exclude={"path", "url", "penalty", "proposals"}),
        slices=BUDGET.slices,
        code=lambda _: code("budget_describe"),
    shell:
        'python "$SCRIPTS"/step.py budget_describe --dataset {wildcards.dataset} --settings {params.settings:q}'
        " --slices {params.slices} --images {input.images:q} --votes {input.votes:q} --about {output.about:q}"
        " --facts {output.facts:q} --test-votes {output.test_votes:q} --log {log:q}"


rule budget_labels:
    input:
        votes=f"{BUDGET_DIR}/votes.npz",
        features=ALL_FEATURES,
    output:
        expand(BUDGET_LABELS, repeat=BUDGET_REPEATS, allow_missing=True),
    log:
        f"{LOGS}/budget_labels/{{dataset}}/{{strategy}}.log",
    priority: 3
    conda:
        ENVIRONMENT
    params:
        settings=lambda w: BUDGET.strategy_settings(w.strategy),
        grid=lambda w: BUDGET.strategy_grid(w.strategy),
        proposals=lambda w: BUDGET.datasets[w.dataset].proposals_on(w.dataset).model_dump_json(),
        dimensions=lambda w: DATASETS[w.dataset].training.dimensions,
        code=lambda w: code("budget_labels", *BUDGET.strategy_modules(w.strategy), without=("budget.strategies",)),
    shell:
        'python "$SCRIPTS"/step.py budget_labels --dataset {wildcards.dataset} --strategy {wildcards.strategy}'
        " --settings {params.settings:q} --grid {params.grid:q} --proposals {params.proposals:q}"
        " --dimensions {params.dimensions} --votes {input.votes:q} --features {input.features:q} --out {output:q}"
        " --log {log:q}"


rule budget_train_frozen:
    input:
        labels=expand(BUDGET_LABELS, strategy=BUDGET_STRATEGIES, repeat=BUDGET_REPEATS, allow_missing=True),
        features=ALL_FEATURES,
        folds=f"{BUDGET_DIR}/folds.npy",
    output:
        expand(BUDGET_PREDICTIONS, strategy=BUDGET_STRATEGIES, repeat=BUDGET_REPEATS, allow_missing=True),
    log:
        f"{LOGS}/budget_train_frozen/{{dataset}}.log",
    wildcard_constraints:
        dataset=BUDGET.pattern("frozen"),
    priority: 3
    conda:
        ENVIRONMENT
    params:
        dimensions=lambda w: DATASETS[w.dataset].training.dimensions,
        penalty=lambda w: BUDGET.datasets[w.dataset].penalty,
        code=lambda _: code("budget_train_frozen", without=BEFORE_TRAINING),
        store=lambda _: STORE,
    shell:
        'python "$SCRIPTS"/step.py budget_train_frozen --labels {input.labels:q} --features {input.features:q}'
        " --folds {input.folds:q} --dimensions {params.dimensions} --penalty {params.penalty} --code {params.code}"
        " --store {params.store:q} --threads {threads} --out {output:q} --log {log:q}"


rule budget_finetune:
    input:
        labels=BUDGET_LABELS,
        images=f"{DATA}/all_images.json",
        folds=f"{BUDGET_DIR}/folds.npy",
        weights=lambda w: DATA_JOBS.starting_weights(w.dataset),
    output:
        BUDGET_FINETUNED,
    log:
        f"{LOGS}/budget_finetune/{{dataset}}/{{strategy}}/{{repeat}}/budget_{{budget}}.log",
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **FOR_TRAINING,
    params:
        training=lambda w: DATASETS[w.dataset].training.model_dump_json(),
        code=lambda _: code("budget_finetune", without=BEFORE_TRAINING),
        store=lambda _: STORE,
    shell:
        'python "$SCRIPTS"/step.py budget_finetune --labels {input.labels:q} --budget {wildcards.budget}'
        " --training {params.training:q} --images {input.images:q} --folds {input.folds:q} --weights {input.weights:q}"
        " --code {params.code} --store {params.store:q} --threads {threads} --out {output:q} --log {log:q}"


rule budget_gather:
    input:
        lambda w: expand(BUDGET_FINETUNED, budget=BUDGET.budgets[w.strategy], **w),
    output:
        BUDGET_PREDICTIONS,
    log:
        f"{LOGS}/budget_gather/{{dataset}}/{{strategy}}/{{repeat}}.log",
    wildcard_constraints:
        dataset=BUDGET.pattern("finetune"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=lambda _: code("budget_gather"),
    shell:
        'python "$SCRIPTS"/step.py budget_gather --predictions {input:q} --out {output:q} --log {log:q}'


rule budget_runs:
    input:
        lambda _: expand([f"{BUDGET_DIR}/votes.npz", f"{BUDGET_DIR}/test_votes.npz"], dataset=BUDGET.planned()),
        lambda _: expand(
            [BUDGET_LABELS, BUDGET_PREDICTIONS],
            dataset=BUDGET.planned(),
            strategy=BUDGET_STRATEGIES,
            repeat=BUDGET_REPEATS,
        ),
    output:
        report(BUDGET.runs_file, caption="../report/budget_runs.rst", category="Annotation budget"),
    log:
        f"{LOGS}/budget_runs.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        datasets=lambda _: BUDGET.planned(),
        strategies=BUDGET_STRATEGIES,
        slices=BUDGET.slices,
        seeds=BUDGET.seeds,
        code=lambda _: code("budget_runs"),
    shell:
        'python "$SCRIPTS"/step.py budget_runs --datasets {params.datasets} --strategies {params.strategies}'
        " --slices {params.slices} --seeds {params.seeds} --out {output:q} --log {log:q}"


for name, stem in (("budget_datasets", "budget_datasets"), ("budget_leaderboard", "budget_leaderboard_{dataset}")):

    rule:
        name:
            name
        input:
            lambda _: expand([f"{DATA}/about.json", f"{BUDGET_DIR}/facts.json"], dataset=BUDGET.planned()),
            runs=BUDGET.runs_file,
        output:
            PLAN.table(stem)[1:],
            csv=report(PLAN.table(stem)[0], caption=f"../report/{name}.rst", category="Annotation budget"),
        log:
            f"{LOGS}/{stem}.log",
        localrule: True
        conda:
            ENVIRONMENT
        params:
            datasets=lambda _: BUDGET.planned(),
            code=lambda _: code("budget_table"),
        shell:
            'python "$SCRIPTS"/step.py budget_table --runs {input.runs:q} --datasets {params.datasets}'
            " --out {output.csv:q} --log {log:q}"


rule budget_curves:
    input:
        runs=BUDGET.runs_file,
        about=f"{DATA}/about.json",
    output:
        png=report(
            PLAN.figure("budget_curves_{dataset}")[0],
            caption="../report/budget_curves.rst",
            category="Annotation budget",
        ),
        pdf=PLAN.figure("budget_curves_{dataset}")[1],
    log:
        f"{LOGS}/budget_curves/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=lambda _: code("budget_curves"),
    shell:
        'python "$SCRIPTS"/step.py budget_curves --runs {input.runs:q} --about {input.about:q} --out {output.png:q}'
        " --log {log:q}"


rule budget_examples:
    input:
        votes=f"{BUDGET_DIR}/votes.npz",
        images=f"{DATA}/all_images.json",
        about=f"{DATA}/about.json",
    output:
        png=report(
            PLAN.figure("budget_examples_{dataset}")[0],
            caption="../report/budget_examples.rst",
            category="Annotation budget",
        ),
        pdf=PLAN.figure("budget_examples_{dataset}")[1],
    log:
        f"{LOGS}/budget_examples/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=lambda _: code("budget_examples"),
    shell:
        'python "$SCRIPTS"/step.py budget_examples --votes {input.votes:q} --images {input.images:q}'
        " --about {input.about:q} --out {output.png:q} --log {log:q}"
