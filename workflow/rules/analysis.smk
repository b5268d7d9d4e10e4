# From stored predictions to metrics, tables and figures.

from everylabel.studies.records.provenance import public_settings

PLAN.kinds.append(IMPRECISE)
WITH_INTERVALS = ("table2", "comparison")  # these tables pair the runs by test image

for target in TARGETS:

    rule:
        name:
            target
        input:
            lambda _, target=target: IMPRECISE.target(target),
        localrule: True


for batch in BATCHES:

    rule:
        name:
            f"evaluate{batch.suffix}"
        input:
            predictions=batch.files(f"{OUT}/predictions/{{dataset}}", "npz"),
            probabilities=batch.files(f"{OUT}/probabilities/{{dataset}}", "npz"),
            hierarchy=f"{DATA}/hierarchy.json",
            labels=f"{DATA}/test_labels.npy",
        output:
            batch.files(f"{OUT}/metrics/{{dataset}}", "json"),
        log:
            batch.log(f"{LOGS}/evaluate", "{method}/seed{seed}/{setting}"),
        wildcard_constraints:
            dataset=one_of(batch.datasets),
        priority: 1
        localrule: True
        conda:
            ENVIRONMENT
        params:
            presentation=lambda w: IMPRECISE.presentation(w.dataset),
            code=lambda _: code("evaluate"),
        shell:
            'python "$SCRIPTS"/step.py evaluate --predictions {input.probabilities:q} --hierarchy {input.hierarchy:q}'
            " --labels {input.labels:q} --presentation {params.presentation:q} --out {output:q} --log {log:q}"


rule runs:
    input:
        lambda _: IMPRECISE.run_files("metrics"),
    output:
        report(f"{OUT}/runs.csv", caption="../report/runs.rst", category="Imprecise labels"),
    log:
        f"{LOGS}/runs.log",
    priority: 1
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=lambda _: code("runs"),
    shell:
        'python "$SCRIPTS"/step.py runs --metrics {input:q} --out {output:q} --log {log:q}'


rule describe:
    input:
        train=f"{DATA}/train_listed.json",
        test=f"{DATA}/test_listed.json",
        histogram=lambda w: IMPRECISE.histogram(w.dataset),
    output:
        f"{DATA}/about.json",
    log:
        f"{LOGS}/describe/{{dataset}}.log",
    wildcard_constraints:
        dataset=one_of(STUDY.datasets),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        experiment=lambda w: STUDY.datasets[w.dataset].model_dump_json(exclude={"path", "url", "seeds"}),
        from_embeddings=lambda w: json.dumps(DATASETS[w.dataset].location.is_embeddings),
        other_backbones=lambda w: STUDY.other_backbones(w.dataset),
        code=lambda _: code("describe"),
    shell:
        'python "$SCRIPTS"/step.py describe --dataset {wildcards.dataset} --experiment {params.experiment:q}'
        " --train {input.train:q} --test {input.test:q} --histogram {input.histogram:q}"
        " --from-embeddings {params.from_embeddings} --other-backbones {params.other_backbones:q}"
        " --out {output:q} --log {log:q}"


for table in RUN_TABLES:

    rule:
        name:
            f"render_{table}"
        input:
            metrics=lambda _, table=table: IMPRECISE.run_files("metrics", table),
            about=lambda _, table=table: IMPRECISE.data_files("about.json", table),
            predictions=lambda _, table=table: (
                IMPRECISE.run_files("predictions", table) if table in WITH_INTERVALS else []
            ),
        output:
            PLAN.table(table)[1:],
            csv=report(PLAN.table(table)[0], caption=f"../report/{table}.rst", category="Imprecise labels"),
        log:
            f"{LOGS}/{table}.log",
        localrule: True
        conda:
            ENVIRONMENT
        params:
            code=lambda _: code("table"),
        shell:
            'python "$SCRIPTS"/step.py table --metrics {input.metrics:q} --about {input.about:q}'
            " --predictions {input.predictions:q} --out {output.csv:q} --log {log:q}"


rule render_table1:
    output:
        PLAN.table("table1")[1:],
        csv=report(PLAN.table("table1")[0], caption="../report/table1.rst", category="Imprecise labels"),
    log:
        f"{LOGS}/table1.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        datasets=lambda _: json.dumps(public_settings(STUDY.resolved())["datasets"]),
        code=lambda _: code("settings_table"),
    shell:
        'python "$SCRIPTS"/step.py settings_table --datasets {params.datasets:q} --out {output.csv:q} --log {log:q}'


rule metrics_table:
    input:
        runs=f"{OUT}/runs.csv",
        about=lambda _: IMPRECISE.data_files("about.json"),
    output:
        PLAN.table("metrics")[1:],
        csv=report(PLAN.table("metrics")[0], caption="../report/metrics.rst", category="Imprecise labels"),
    log:
        f"{LOGS}/metrics.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=lambda _: code("metrics_table"),
    shell:
        'python "$SCRIPTS"/step.py metrics_table --runs {input.runs:q} --about {input.about:q} --out {output.csv:q}'
        " --log {log:q}"


rule depth_figure:
    input:
        depths=lambda _: IMPRECISE.data_files("depths.csv"),
        about=lambda _: IMPRECISE.data_files("about.json"),
    output:
        png=report(PLAN.figure("figure3")[0], caption="../report/figure3.rst", category="Imprecise labels"),
        pdf=PLAN.figure("figure3")[1],
    log:
        f"{LOGS}/figure3.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=lambda _: code("depth_figure"),
    shell:
        'python "$SCRIPTS"/step.py depth_figure --depths {input.depths:q} --about {input.about:q} --out {output.png:q}'
        " --log {log:q}"


for figure in ("accuracy", "simulated"):

    rule:
        name:
            f"{figure}_figure"
        input:
            runs=f"{OUT}/runs.csv",
            about=lambda _: IMPRECISE.data_files("about.json"),
        output:
            png=report(PLAN.figure(figure)[0], caption=f"../report/{figure}.rst", category="Imprecise labels"),
            pdf=PLAN.figure(figure)[1],
        log:
            f"{LOGS}/{figure}.log",
        localrule: True
        conda:
            ENVIRONMENT
        params:
            code=lambda _: code("accuracy_figure"),
        shell:
            'python "$SCRIPTS"/step.py accuracy_figure --runs {input.runs:q} --about {input.about:q}'
            " --out {output.png:q} --log {log:q}"


rule specificity_figure:
    input:
        runs=f"{OUT}/runs.csv",
        probabilities=lambda _: IMPRECISE.run_files("probabilities"),
        about=lambda _: IMPRECISE.data_files("about.json"),
        hierarchy=lambda _: IMPRECISE.data_files("hierarchy.json"),
        labels=lambda _: IMPRECISE.data_files("test_labels.npy"),
    output:
        png=report(PLAN.figure("specificity")[0], caption="../report/specificity.rst", category="Imprecise labels"),
        pdf=PLAN.figure("specificity")[1],
        curves=f"{OUT}/figures/specificity.csv",
    log:
        f"{LOGS}/specificity.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=lambda _: code("specificity_figure"),
    shell:
        'python "$SCRIPTS"/step.py specificity_figure --runs {input.runs:q} --probabilities {input.probabilities:q}'
        " --about {input.about:q} --hierarchy {input.hierarchy:q} --labels {input.labels:q} --out {output.png:q}"
        " --log {log:q}"


rule training_figure:
    input:
        metrics=lambda _: IMPRECISE.run_files("metrics"),
        pretrained=[],
    output:
        png=report(PLAN.figure("training")[0], caption="../report/training.rst", category="Imprecise labels"),
        pdf=PLAN.figure("training")[1],
        epochs=f"{OUT}/figures/training.csv",
    log:
        f"{LOGS}/training.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        titles=lambda _: IMPRECISE.tuned_titles(),
        code=lambda _: code("training_figure"),
    shell:
        'python "$SCRIPTS"/step.py training_figure --metrics {input.metrics:q} --pretrained {input.pretrained:q}'
        " --titles {params.titles:q} --out {output.png:q} --log {log:q}"


rule pretraining_figure:
    input:
        metrics=[],
        pretrained=f"{OUT}/pretrained/{PRETRAINING}.safetensors",
    output:
        png=report(PLAN.figure("pretraining")[0], caption="../report/pretraining.rst", category="Imprecise labels"),
        pdf=PLAN.figure("pretraining")[1],
        epochs=f"{OUT}/figures/pretraining.csv",
    log:
        f"{LOGS}/pretraining.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        titles=lambda _: json.dumps({PRETRAINING: DATASETS[PRETRAINING].entry.title}),
        code=lambda _: code("training_figure"),
    shell:
        'python "$SCRIPTS"/step.py training_figure --metrics {input.metrics:q} --pretrained {input.pretrained:q}'
        " --titles {params.titles:q} --out {output.png:q} --log {log:q}"
