# Features, scores of class names, frozen heads and fine-tuning. No rule here is given test labels.


rule features:
    input:
        images=f"{DATA}/{{part}}_images.json",
        weights=lambda w: DATA_JOBS.starting_weights(w.dataset),
    output:
        f"{OUT}/features/{{dataset}}/{{part}}.npy",
    log:
        f"{LOGS}/features/{{dataset}}-{{part}}.log",
    conda:
        ENVIRONMENT
    threads: lambda wildcards: DATA_JOBS.feature_threads(wildcards.dataset)
    resources:
        **FOR_FEATURES,
    params:
        training=lambda w: DATASETS[w.dataset].training.for_features().model_dump_json(exclude_defaults=True),
        cache=lambda _: str(CACHE),
        code=lambda _: code("features"),
    shell:
        'python "$SCRIPTS"/step.py features --images {input.images:q} --weights {input.weights:q}'
        " --training {params.training:q} --cache {params.cache:q} --threads {threads} --out {output:q} --log {log:q}"


rule name_scores:
    input:
        images=f"{DATA}/{{part}}_images.json",
        hierarchy=f"{DATA}/hierarchy.json",
        model=lambda w: DATA_JOBS.names_model_note(w.dataset),
    output:
        PLAN.name_scores("{dataset}", "{part}"),
    log:
        f"{LOGS}/name_scores/{{dataset}}-{{part}}.log",
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **FOR_FEATURES,
    params:
        cache=lambda _: str(CACHE),
        code=lambda _: code("name_scores"),
    shell:
        'python "$SCRIPTS"/step.py name_scores --images {input.images:q} --hierarchy {input.hierarchy:q}'
        " --model {input.model:q} --cache {params.cache:q} --threads {threads} --out {output:q} --log {log:q}"


rule project:
    input:
        [f"{OUT}/features/{{dataset}}/{part}.npy" for part in ("train", "test")],
    output:
        [f"{OUT}/features/{{dataset}}/{part}_projected.npy" for part in ("train", "test")],
    log:
        f"{LOGS}/project/{{dataset}}.log",
    localrule: not HAS_LARGE_DATA
    conda:
        ENVIRONMENT
    params:
        dimensions=lambda w: DATASETS[w.dataset].training.dimensions,
        code=lambda _: code("project"),
    shell:
        'python "$SCRIPTS"/step.py project --features {input:q} --dimensions {params.dimensions} --out {output:q}'
        " --log {log:q}"


for batch in (own for own in BATCHES if own.is_frozen):

    rule:
        name:
            f"train_frozen{batch.suffix}"
        input:
            hierarchy=f"{DATA}/hierarchy.json",
            train=rules.project.output[0],
            test=rules.project.output[1],
            bursts=rules.prepare.output.bursts,
            labels=IMPRECISE.noisy_labels("{dataset}", batch.seeds, batch.settings),
            name_scores=lambda w: IMPRECISE.name_scores(w.dataset, w.method),
        output:
            predictions=batch.files(f"{OUT}/predictions/{{dataset}}", "npz", methods=["{method}"]),
            probabilities=batch.files(f"{OUT}/probabilities/{{dataset}}", "npz", methods=["{method}"]),
        log:
            f"{LOGS}/train_frozen/{{dataset}}/{{method}}.log",
        wildcard_constraints:
            dataset=one_of(batch.datasets),
        priority: 2  # a long chain follows, and figures can fill the gaps in it
        conda:
            ENVIRONMENT
        params:
            method=lambda w: method_in(w.method),
            seeds=batch.seeds,
            settings=lambda w: IMPRECISE.method_settings(w.dataset, w.method),
            keep=lambda w: json.dumps(STUDY.datasets[w.dataset].keep_probabilities),
            code=lambda w: code("train_frozen", IMPRECISE.method_module(w.method, w.dataset), without=BEFORE_TRAINING),
            store=lambda _: STORE,
        shell:
            'python "$SCRIPTS"/step.py train_frozen --dataset {wildcards.dataset} --method {params.method:q}'
            " --settings {params.settings:q} --seed {params.seeds} --hierarchy {input.hierarchy:q}"
            " --train {input.train:q} --test {input.test:q} --labels {input.labels:q} --code {params.code}"
            " --bursts {input.bursts:q} --name-scores {input.name_scores:q} --store {params.store:q} --threads {threads}"
            " --keep-probabilities {params.keep} --probabilities {output.probabilities:q}"
            " --out {output.predictions:q} --log {log:q}"


rule finetune:
    """Only what bears on training is among its inputs and parameters."""
    input:
        hierarchy=f"{DATA}/hierarchy.json",
        train=f"{DATA}/train_images.json",
        labels=NOISY,
        bursts=rules.prepare.output.bursts,
        weights=lambda w: DATA_JOBS.starting_weights(w.dataset),
        features=lambda w: IMPRECISE.features_for(w.dataset, w.method),
        if_precise=lambda w: IMPRECISE.network_if_precise(w.dataset, w.method, w.seed, w.setting),
    output:
        f"{OUT}/networks/{{dataset}}/{{method}}/seed{{seed}}/{{setting}}.safetensors",
    log:
        f"{LOGS}/finetune/{{dataset}}/{{method}}/seed{{seed}}/{{setting}}.log",
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **FOR_TRAINING,
    params:
        settings=lambda w: IMPRECISE.training_settings(w.dataset, w.method),
        training=lambda w: DATASETS[w.dataset].training.model_dump_json(),
        code=lambda w: code("finetune", IMPRECISE.method_module(w.method, w.dataset), without=BEFORE_TRAINING),
        store=lambda _: STORE,
    shell:
        'python "$SCRIPTS"/step.py finetune --settings {params.settings:q} --training {params.training:q}'
        " --seed {wildcards.seed} --hierarchy {input.hierarchy:q} --train {input.train:q} --labels {input.labels:q}"
        " --bursts {input.bursts:q} --weights {input.weights:q} --features {input.features:q}"
        " --if-precise {input.if_precise:q} --code {params.code} --store {params.store:q} --threads {threads}"
        " --out {output:q} --log {log:q}"


rule predict:
    input:
        network=lambda w: IMPRECISE.network(w.dataset, w.method, w.seed, w.setting),
        hierarchy=f"{DATA}/hierarchy.json",
        train=f"{DATA}/train_images.json",
        labels=NOISY,
        bursts=rules.prepare.output.bursts,
        features=lambda w: IMPRECISE.features_for(w.dataset, w.method),
        test=f"{DATA}/test_images.json",
    output:
        predictions=f"{OUT}/predictions/{{dataset}}/{{method}}/seed{{seed}}/{{setting}}.npz",
        probabilities=f"{OUT}/probabilities/{{dataset}}/{{method}}/seed{{seed}}/{{setting}}.npz",
    log:
        f"{LOGS}/predict/{{dataset}}/{{method}}/seed{{seed}}/{{setting}}.log",
    wildcard_constraints:
        setting=r"[^/]+_inaccuracy_[^/]+",
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **FOR_FEATURES,
    params:
        method=lambda w: method_in(w.method),
        settings=lambda w: IMPRECISE.method_settings(w.dataset, w.method),
        keep=lambda w: json.dumps(STUDY.datasets[w.dataset].keep_probabilities),
        code=lambda w: code("predict", IMPRECISE.method_module(w.method, w.dataset), without=BEFORE_TRAINING),
        store=lambda _: STORE,
    shell:
        'python "$SCRIPTS"/step.py predict --dataset {wildcards.dataset} --method {params.method:q}'
        " --settings {params.settings:q} --seed {wildcards.seed} --network {input.network:q}"
        " --hierarchy {input.hierarchy:q} --train {input.train:q} --labels {input.labels:q} --bursts {input.bursts:q}"
        " --features {input.features:q} --test {input.test:q} --keep-probabilities {params.keep} --code {params.code}"
        " --store {params.store:q} --threads {threads} --probabilities {output.probabilities:q}"
        " --out {output.predictions:q} --log {log:q}"


rule pretrain:
    input:
        hierarchy=f"{DATA}/hierarchy.json",
        train=f"{DATA}/train_images.json",
        labels=f"{DATA}/train_labels.npy",
        bursts=rules.prepare.output.bursts,
        weights=lambda w: DATA_JOBS.starting_weights(w.dataset),
    output:
        f"{OUT}/pretrained/{{dataset}}.safetensors",
    log:
        f"{LOGS}/pretrain/{{dataset}}.log",
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        **FOR_TRAINING,
    params:
        training=lambda w: DATASETS[w.dataset].training.model_dump_json(),
        code=lambda _: code("pretrain", "methods.leaves_only", without=BEFORE_TRAINING),
        store=lambda _: STORE,
    shell:
        'python "$SCRIPTS"/step.py pretrain --training {params.training:q} --hierarchy {input.hierarchy:q}'
        " --train {input.train:q} --labels {input.labels:q} --bursts {input.bursts:q} --weights {input.weights:q}"
        " --code {params.code} --store {params.store:q} --threads {threads} --out {output:q} --log {log:q}"
