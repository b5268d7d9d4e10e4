# With the target `preflight`, common.smk has swapped the study for a trial of it, which the other rules then run.


rule preflight:
    input:
        lambda _: LAYOUT.target(
            IMPRECISE.metrics_files() + budget_runs_of_trial(),
            absent="" if PREFLIGHT else "preflight unless the command line names that target.",
            missing=PREFLIGHT.lack_of_space() if PREFLIGHT else (),
        ),
    localrule: True
