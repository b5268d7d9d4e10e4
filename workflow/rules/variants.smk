# For these targets, common.smk has swapped the study for a variant of it, which the other rules then run.


rule preflight:
    input:
        lambda _: PLAN.target(
            IMPRECISE.run_files("metrics") + benchmark_runs_of_trial(),
            absent="" if PREFLIGHT else "preflight unless the command line names that target.",
            missing=PREFLIGHT.lack_of_space() if PREFLIGHT else (),
        ),
    localrule: True


rule one_percent:
    input:
        lambda _: PLAN.target(
            PLAN.results() + [f"{OUT}/report.html"],
            absent="" if VARIANT == "one_percent" else "run with 1% wrong labels unless the command line names it.",
            missing=map(PLAN.missing, STUDY.datasets),
        ),
    localrule: True
