# Priced questions. Training labels reach only the oracle, and test labels only the scoring.

from everylabel.studies.budget.jobs import PricedJobs

PRICED = PricedJobs(PLAN)
PLAN.kinds.append(PRICED)


rule priced:
    input:
        lambda _: PRICED.target(),
    localrule: True


use rule describe as priced_describe with:
    input:
        train=f"{DATA}/train_listed.json",
        test=f"{DATA}/test_listed.json",
        histogram=[],
    wildcard_constraints:
        dataset=PRICED.pattern(),
    params:
        experiment=lambda w: PRICED.description(w.dataset),
        from_embeddings=lambda w: json.dumps(DATASETS[w.dataset].location.is_embeddings),
        other_backbones=[],
        code=lambda _: code("describe"),


rule priced_questions:
    input:
        hierarchy=f"{DATA}/hierarchy.json",
        labels=f"{DATA}/train_labels.npy",
        train=rules.project.output[0],
        test=rules.project.output[1],
        name_scores=lambda w: PRICED.name_scores(w.dataset),
    output:
        f"{OUT}/priced/{{dataset}}/{{strategy}}/seed{{seed}}.npz",
    log:
        f"{LOGS}/priced_questions/{{dataset}}/{{strategy}}/seed{{seed}}.log",
    conda:
        ENVIRONMENT
    params:
        strategy=lambda w: method_in(w.strategy),
        settings=lambda w: PRICED.strategy_settings(method_in(w.strategy)),
        prices=lambda w: PRICED.grid.prices_of(method_in(w.strategy)),
        costs=PRICED.grid.costs,
        depth=PRICED.grid.coarse_depth,
        code=lambda w: code(
            "priced_questions",
            *PRICED.strategy_modules(method_in(w.strategy)),
            without=("budget.strategies", *BEFORE_TRAINING),
        ),
    shell:
        'python "$SCRIPTS"/step.py priced_questions --dataset {wildcards.dataset} --strategy {params.strategy:q}'
        " --prices {params.prices} --costs {params.costs} --depth {params.depth} --seed {wildcards.seed}"
        " --hierarchy {input.hierarchy:q} --labels {input.labels:q} --train {input.train:q} --test {input.test:q}"
        " --settings {params.settings:q} --name-scores {input.name_scores:q} --threads {threads}"
        " --out {output:q} --log {log:q}"


rule priced_runs:
    input:
        lambda _: PRICED.scored_files(),
    output:
        report(PRICED.runs_file, caption="../report/priced.rst", category="Priced questions"),
    log:
        f"{LOGS}/priced_runs.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        datasets=lambda _: PRICED.planned(),
        grid=lambda _: PRICED.grid.model_dump_json(),
        code=lambda _: code("priced_runs"),
    shell:
        'python "$SCRIPTS"/step.py priced_runs --datasets {params.datasets} --grid {params.grid:q} --out {output:q}'
        " --log {log:q}"


rule priced_results:
    input:
        runs=PRICED.runs_file,
        about=f"{DATA}/about.json",
    output:
        PLAN.table("priced_{dataset}")[1:],
        PLAN.figure("priced_{dataset}")[1],
        report(PLAN.table("priced_{dataset}")[0], caption="../report/priced.rst", category="Priced questions"),
        report(PLAN.figure("priced_{dataset}")[0], caption="../report/priced.rst", category="Priced questions"),
    log:
        f"{LOGS}/priced_results/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        grid=lambda _: PRICED.grid.model_dump_json(),
        code=lambda _: code("priced_results"),
    shell:
        'python "$SCRIPTS"/step.py priced_results --runs {input.runs:q} --about {input.about:q}'
        " --grid {params.grid:q} --log {log:q}"
