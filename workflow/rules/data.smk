# From a source to a prepared dataset. Whatever needs the network is a local rule.

from everylabel.features.settings import NAMES_MODEL
from everylabel.studies.datasets.locate import url_variable


rule fetch:
    input:
        lambda _: DATA_JOBS.fetched_files() + FLICKR.crawl,
    localrule: True


rule download:
    """It matches no archive that is there already, since Snakemake would delete that for any reason to rerun."""
    output:
        f"{CACHE}/downloads/{{file}}",
    log:
        f"{LOGS}/download/{{file}}.log",
    wildcard_constraints:
        file=one_of(path.removeprefix(f"{CACHE}/downloads/") for path in DATA_JOBS.downloads),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        url=lambda w: f"--url={DATA_JOBS.download_of(w.file)[1].url or ''}",
        checksum=lambda w: f"--checksum={DATA_JOBS.download_of(w.file)[1].checksum or ''}",
        url_variable=lambda w: url_variable(DATA_JOBS.download_of(w.file)[0]),
    shell:
        'python "$SCRIPTS"/step.py download {params.url:q} {params.checksum:q} --url-variable {params.url_variable}'
        " --out {output:q} --log {log:q}"


rule unpack:
    input:
        lambda w: [path for path, _ in DATASETS[w.dataset].location.archives],
    output:
        f"{CACHE}/sources/{{dataset}}/{{stamp}}.json",
    log:
        f"{LOGS}/unpack/{{dataset}}-{{stamp}}.log",
    localrule: not HAS_LARGE_DATA
    conda:
        ENVIRONMENT
    resources:
        runtime=growing(480),
    params:
        location=lambda w: DATA_JOBS.location_of(w.dataset),
        code=lambda _: code("unpack"),
    shell:
        'python "$SCRIPTS"/step.py unpack --location {params.location:q} --out {output:q} --log {log:q}'


rule hierarchy:
    input:
        lambda w: DATA_JOBS.source_note(w.dataset),
    output:
        f"{DATA}/hierarchy.json",
    log:
        f"{LOGS}/hierarchy/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=lambda w: code("hierarchy", DATA_JOBS.reader_of(w.dataset)),
    shell:
        'python "$SCRIPTS"/step.py hierarchy --source {input:q} --out {output:q} --log {log:q}'


rule prepare:
    input:
        source=lambda w: DATA_JOBS.source_note(w.dataset),
        hierarchy=rules.hierarchy.output,
    output:
        images=[f"{DATA}/train_listed.json", f"{DATA}/test_listed.json"],
        labels=[f"{DATA}/train_labels.npy", f"{DATA}/test_labels.npy"],
        bursts=f"{DATA}/train_bursts.npy",
    log:
        f"{LOGS}/prepare/{{dataset}}.log",
    localrule: not HAS_LARGE_DATA
    conda:
        ENVIRONMENT
    params:
        per_class=lambda w: DATA_JOBS.images_per_class(w.dataset),
        code=lambda w: code("prepare", DATA_JOBS.reader_of(w.dataset)),
    shell:
        'python "$SCRIPTS"/step.py prepare --source {input.source:q} --hierarchy {input.hierarchy:q}'
        " --per-class {params.per_class:q} --images {output.images:q} --labels {output.labels:q}"
        " --bursts {output.bursts:q} --log {log:q}"


rule check_images:
    input:
        f"{DATA}/{{part}}_listed.json",
    output:
        f"{DATA}/{{part}}_images.json",
    log:
        f"{LOGS}/check_images/{{dataset}}-{{part}}.log",
    localrule: not HAS_LARGE_DATA
    conda:
        ENVIRONMENT
    resources:
        runtime=growing(240),
    params:
        regime=lambda w: DATASETS[w.dataset].training.regime,
        code=lambda _: code("check_images"),
    shell:
        'python "$SCRIPTS"/step.py check_images --listed {input:q} --regime {params.regime}'
        " --out {output:q} --log {log:q}"


rule weights:
    input:
        lambda w: DATA_JOBS.listing_for_weights(w.dataset),
    output:
        f"{DATA}/weights.safetensors",
    log:
        f"{LOGS}/weights/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        backbone=lambda w: DATASETS[w.dataset].training.backbone,
        cache=lambda _: str(CACHE),
        code=lambda _: code("weights"),
    shell:
        'python "$SCRIPTS"/step.py weights --backbone {params.backbone:q} --listed {input:q} --cache {params.cache:q}'
        " --out {output:q} --log {log:q}"


rule names_model:
    output:
        f"{DATA}/names_model.json",
    log:
        f"{LOGS}/names_model/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        model=lambda w: DATASETS[w.dataset].settings.names_model or NAMES_MODEL,
        cache=lambda _: str(CACHE),
        code=lambda _: code("names_model"),
    shell:
        'python "$SCRIPTS"/step.py names_model --model {params.model:q} --cache {params.cache:q} --out {output:q}'
        " --log {log:q}"
