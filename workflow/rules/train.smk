# Features, frozen heads and fine-tuning. No rule here is given test labels.


rule features:
    input:
        images=f"{DATA}/{{part}}_images.json",
        weights=starting_weights,
    output:
        f"{OUT}/features/{{dataset}}/{{part}}.npy",
    log:
        f"{LOGS}/features/{{dataset}}-{{part}}.log",
    conda:
        ENVIRONMENT
    threads: 8
    params:
        training=lambda w: training_of(w).for_features().model_dump_json(exclude_defaults=True),
        cache=lambda _: str(CACHE),
    shell:
        'python "$SCRIPTS"/features.py --images {input.images:q} --weights {input.weights:q}'
        " --training {params.training:q} --cache {params.cache:q} --threads {threads} --out {output:q} --log {log:q}"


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
        dimensions=lambda w: training_of(w).dimensions,
        code=lambda _: code("project"),
    shell:
        'python "$SCRIPTS"/project.py --features {input:q} --dimensions {params.dimensions} --out {output:q}'
        " --log {log:q}"


rule train_frozen:
    input:
        hierarchy=f"{DATA}/hierarchy.json",
        train=rules.project.output[0],
        test=rules.project.output[1],
        labels=lambda w: noisy_labels(w.dataset, [w.seed], STUDY.datasets[w.dataset].settings()),
    output:
        f"{OUT}/predictions/{{dataset}}/{{method}}/seed{{seed}}/frozen.npz",
    log:
        f"{LOGS}/train_frozen/{{dataset}}/{{method}}/seed{{seed}}.log",
    conda:
        ENVIRONMENT
    params:
        settings=method_settings,
        code=lambda w: code("train_frozen", f"methods.{w.method}"),
    shell:
        'python "$SCRIPTS"/train_frozen.py --dataset {wildcards.dataset} --method {wildcards.method}'
        " --settings {params.settings:q} --seed {wildcards.seed} --hierarchy {input.hierarchy:q}"
        " --train {input.train:q} --test {input.test:q} --labels {input.labels:q} --threads {threads}"
        " --out {output:q} --log {log:q}"


rule finetune:
    input:
        hierarchy=f"{DATA}/hierarchy.json",
        train=f"{DATA}/train_images.json",
        test=f"{DATA}/test_images.json",
        labels=NOISY,
        weights=starting_weights,
        features=features_for_method,
    output:
        f"{OUT}/predictions/{{dataset}}/{{method}}/seed{{seed}}/{{setting}}.npz",
    log:
        f"{LOGS}/finetune/{{dataset}}/{{method}}/seed{{seed}}/{{setting}}.log",
    wildcard_constraints:
        setting=r"[^/]+_inaccuracy_[^/]+",
    conda:
        ENVIRONMENT
    threads: 8
    params:
        settings=method_settings,
        training=lambda w: training_of(w).model_dump_json(),
        code=lambda w: code("finetune", "training.finetune", f"methods.{w.method}"),
        store=lambda _: STORE,
    shell:
        'python "$SCRIPTS"/finetune.py --dataset {wildcards.dataset} --method {wildcards.method}'
        " --settings {params.settings:q} --training {params.training:q} --seed {wildcards.seed}"
        " --hierarchy {input.hierarchy:q} --train {input.train:q} --test {input.test:q} --labels {input.labels:q}"
        " --weights {input.weights:q} --features {input.features:q} --code {params.code} --store {params.store:q}"
        " --threads {threads} --out {output:q} --log {log:q}"


rule pretrain:
    input:
        hierarchy=f"{DATA}/hierarchy.json",
        train=f"{DATA}/train_images.json",
        labels=f"{DATA}/train_labels.npy",
        weights=starting_weights,
    output:
        f"{OUT}/pretrained/{{dataset}}.safetensors",
    log:
        f"{LOGS}/pretrain/{{dataset}}.log",
    conda:
        ENVIRONMENT
    threads: 8
    params:
        training=lambda w: training_of(w).model_dump_json(),
        code=lambda _: code("pretrain", "training.finetune", "methods.leaves_only"),
        store=lambda _: STORE,
    shell:
        'python "$SCRIPTS"/pretrain.py --training {params.training:q} --hierarchy {input.hierarchy:q}'
        " --train {input.train:q} --labels {input.labels:q} --weights {input.weights:q} --code {params.code}"
        " --store {params.store:q} --threads {threads} --out {output:q} --log {log:q}"
