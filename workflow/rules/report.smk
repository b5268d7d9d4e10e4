# The manifest and the report.

from everylabel.common.code_digest import own_files
from everylabel.studies.records.provenance import contents, rebuilding_command, shown_figures, study_files

# Where the study is a part of an importer's config, the record keeps that part as a file.
COMMAND_FILES = [Path(f"{STUDY.name}.yaml")] if IS_MODULE and not STUDY_FILES else STUDY_FILES


rule record:
    input:
        f"{OUT}/record/manifest.json",
    localrule: True


rule examples_figure:
    input:
        hierarchy=f"{DATA}/hierarchy.json",
        images=f"{DATA}/train_images.json",
        features=f"{OUT}/features/{{dataset}}/train_projected.npy",
        given=lambda w: IMPRECISE.example_labels(w.dataset),
        true=f"{DATA}/train_labels.npy",
        about=f"{DATA}/about.json",
    output:
        png=report(PLAN.figure("examples_{dataset}")[0], caption="../report/examples.rst", category="Imprecise labels"),
        pdf=PLAN.figure("examples_{dataset}")[1],
    log:
        f"{LOGS}/examples/{{dataset}}.log",
    localrule: not HAS_LARGE_DATA
    conda:
        ENVIRONMENT
    params:
        seed=lambda w: STUDY.datasets[w.dataset].seeds[0],
        code=lambda _: code("examples_figure"),
    shell:
        'python "$SCRIPTS"/step.py examples_figure --hierarchy {input.hierarchy:q} --images {input.images:q}'
        " --features {input.features:q} --given {input.given:q} --true {input.true:q} --about {input.about:q}"
        " --seed {params.seed} --out {output.png:q} --log {log:q}"


rule report:
    input:
        lambda _: PLAN.results(),
        lambda _: IMPRECISE.run_files("metrics") + IMPRECISE.run_files("predictions"),
        sorted((PROJECT / "workflow" / "report").glob("*.rst")),
        modules=lambda _: list(own_files(*STUDY.own_code()).values()),
        template=PROJECT / "workflow" / "report" / "report.html",
    output:
        PLAN.table("claims")[1:],
        claims=report(PLAN.table("claims")[0], caption="../report/claims.rst", category="Claims"),
        page=report(f"{OUT}/report.html", caption="../report/report.rst", category="Claims"),
        manifest=f"{OUT}/manifest.json",
    log:
        f"{LOGS}/report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        study=lambda _: json.dumps(public_settings(STUDY.resolved())),
        contents=lambda _: contents(PLAN),
        command=lambda _: rebuilding_command(COMMAND_FILES, COMMAND_LINE, VARIANT),
        study_files=lambda _: study_files(as_written(GIVEN, STUDY_FILES, STUDY.name)),
        module_names=lambda _: list(own_files(*STUDY.own_code())),
        figures=lambda _: shown_figures(PLAN),
        rules=lambda _: RULE_GRAPH,
        code=lambda _: code("report"),
    shell:
        'python "$SCRIPTS"/step.py report --study {params.study:q} --contents {params.contents:q}'
        " --command {params.command:q} --figures {params.figures:q} --rules {params.rules:q}"
        " --study-files {params.study_files:q} --module-names {params.module_names:q} --modules {input.modules:q}"
        " --template {input.template:q} --out {output.page:q} --log {log:q}"


rule cut_record:
    input:
        rules.report.output.manifest,
    output:
        f"{OUT}/record/manifest.json",
    log:
        f"{LOGS}/record.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=lambda _: code("record"),
    shell:
        'python "$SCRIPTS"/step.py record --manifest {input:q} --out {output:q} --log {log:q}'


rule cannot_be_made:
    """Stands in for a target that the study, or the data at hand, does not allow."""
    output:
        f"{OUT}/cannot-be-made",
    log:
        f"{LOGS}/cannot-be-made.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        reason=lambda _: PLAN.refusal(),
    message:
        "{params.reason}"
    shell:
        "echo {params.reason:q} >&2; exit 1"
