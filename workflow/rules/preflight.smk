# With the target `preflight`, common.smk has swapped the study for a trial of it, which the other rules then run.


def budget_runs_of_trial():
    return [BUDGET.runs_file] * bool(BUDGET.planned())


rule preflight:
    input:
        lambda _: LAYOUT.target(
            IMPRECISE.metrics_files() + budget_runs_of_trial(),
            absent="" if PREFLIGHT else "preflight unless the command line names that target.",
            missing=PREFLIGHT.lack_of_space() if PREFLIGHT else (),
        ),
    localrule: True


def spare_preflight_the_retries():
    if PREFLIGHT:
        workflow.execution_settings.retries = 0


def judge_preflight():
    findings, faults = PREFLIGHT.findings(IMPRECISE.metrics_files(), budget_runs_of_trial())
    say("\n".join([f"Preflight, with its logs in {LOGS}/:", *(f"  {line}" for line in findings)]))
    if faults:
        stop("\n  ".join(["Mend this, or go on without what it names:", *faults]))
    say("The preflight has passed.")
