# The WordNet depth study: from Flickr's text to Figure 4, the fitted models and the empirical noise model.

from everylabel.studies.flickr.jobs import FlickrJobs

FLICKR = FlickrJobs(PLAN)
PLAN.kinds.append(FLICKR)


rule figure4:
    input:
        lambda _: FLICKR.target(),
    localrule: True


rule flickr_crawl:
    """Its state, state.sqlite beside the output, is not declared: Snakemake would delete it after a kill."""
    output:
        f"{CACHE}/flickr/{{crawl}}/crawl.jsonl.gz",
    log:
        f"{LOGS}/flickr_crawl/{{crawl}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        api=lambda _: STUDY.flickr.api.model_dump_json(),
    shell:
        'python "$SCRIPTS"/step.py flickr_crawl --api {params.api:q} --out {output:q} --log {log:q}'


rule flickr_depths:
    input:
        FLICKR.texts,
    output:
        source=f"{FLICKR.folder}/source.json",
        counts=f"{FLICKR.folder}/counts.csv",
        histograms=f"{FLICKR.folder}/histograms.csv",
        groups=f"{FLICKR.folder}/groups.csv",
        malformed=f"{FLICKR.folder}/malformed.csv",
    log:
        f"{LOGS}/flickr_depths.log",
    localrule: FLICKR.source == "invented"
    conda:
        ENVIRONMENT
    params:
        settings=lambda _: STUDY.flickr.model_dump_json(
            exclude={"resamples": True, "seed": True, "api": {"requests_per_hour"}}
        ),
        cache=lambda _: str(CACHE),
        code=lambda _: code("flickr_depths"),
    shell:
        'python "$SCRIPTS"/step.py flickr_depths --settings {params.settings:q} --cache {params.cache:q}'
        " --out {output.source:q} --log {log:q}"


rule flickr_fits:
    input:
        FLICKR.counts,
        groups=rules.flickr_depths.output.groups,
    output:
        PLAN.table("flickr_fits")[1:],
        PLAN.table("flickr_variants")[1:],
        report(PLAN.table("flickr_fits")[0], caption="../report/flickr_fits.rst", category="Flickr"),
        report(PLAN.table("flickr_variants")[0], caption="../report/flickr_variants.rst", category="Flickr"),
        fits=f"{FLICKR.folder}/fits.csv",
    log:
        f"{LOGS}/flickr_fits.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        resamples=lambda _: STUDY.flickr.resamples,
        seed=lambda _: STUDY.flickr.seed,
        code=lambda _: code("flickr_fits"),
    shell:
        'python "$SCRIPTS"/step.py flickr_fits --groups {input.groups:q} --resamples {params.resamples}'
        " --seed {params.seed} --out {output.fits:q} --log {log:q}"


rule flickr_figure:
    input:
        FLICKR.counts,
        fits=rules.flickr_fits.output.fits,
    output:
        png=report(PLAN.figure("figure4")[0], caption="../report/figure4.rst", category="Flickr"),
        pdf=PLAN.figure("figure4")[1],
    log:
        f"{LOGS}/figure4.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=lambda _: code("flickr_figure"),
    shell:
        'python "$SCRIPTS"/step.py flickr_figure --fits {input.fits:q} --out {output.png:q} --log {log:q}'


rule empirical_depths:
    input:
        source=rules.flickr_depths.output.source,
        histograms=rules.flickr_depths.output.histograms,
        hierarchy=f"{DATA}/hierarchy.json",
    output:
        f"{DATA}/empirical_depths.json",
    log:
        f"{LOGS}/empirical_depths/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        settings=lambda w: STUDY.datasets[w.dataset].noise.empirical.model_dump_json(),
        code=lambda _: code("flickr_empirical"),
    shell:
        'python "$SCRIPTS"/step.py flickr_empirical --histograms {input.histograms:q} --hierarchy {input.hierarchy:q}'
        " --settings {params.settings:q} --out {output:q} --log {log:q}"
