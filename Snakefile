from snakemake.utils import min_version

min_version("9.27")


report: "workflow/report/workflow.rst"


# The study comes from --configfile or the profile, and is the demo without either. There is no `configfile:` here,
# because Snakemake would merge it into every other study.
include: "workflow/rules/common.smk"
include: "workflow/rules/console.smk"
include: "workflow/rules/cluster.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/noise.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/analysis.smk"
include: "workflow/rules/flickr.smk"
include: "workflow/rules/budget.smk"
include: "workflow/rules/priced.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/preflight.smk"


rule all:
    default_target: True
    input:
        lambda _: LAYOUT.results(),
        rules.report.output,
    localrule: True


onstart:
    refuse_what_cannot_run()
    say(plan_of_target())
    note_rule_graph()
    lift_default_rate_limit()
    notice_every_end_of_a_job()
    spare_progress_the_retries()
    spare_preflight_the_retries()


onsuccess:
    judge_preflight() if PREFLIGHT else say_where_results_are()


onerror:
    repeat_errors()
