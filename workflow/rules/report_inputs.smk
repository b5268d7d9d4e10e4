# The files and settings that the report asks for.

from collections import Counter

from everylabel.common.files import write_json
from everylabel.records.contents import Contents
from everylabel.records.provenance import public_settings

RULE_GRAPH = f"{LOGS}/rules.json"


def example_files():
    studied = {name: STUDY.datasets[name] for name in planned_datasets()}
    shown = [name for name, own in studied.items() if "refine" in own.methods and PLAN.entries[name].may_show_images]
    return [path for name in shown for path in figure_files(f"examples_{name}")]


def example_labels(wildcards):
    """The first seed's, at the greatest inaccuracy and the middle level of noise."""
    experiment = STUDY.datasets[wildcards.dataset]
    levels = experiment.noise.levels()
    setting = NoiseSetting(*levels[(len(levels) - 1) // 2], max(experiment.inaccuracy))
    return noisy_labels(wildcards.dataset, experiment.seeds[:1], [setting])


def report_evidence():
    contents = Contents.of(PLAN)
    return [f"{OUT}/{name}" for name in (*contents.metrics_files(), *contents.predictions_files())]


def shown_figures():
    return [Path(path).stem for path in all_results() if path.startswith(f"{OUT}/figures/") and path.endswith(".png")]


def rebuilding_command():
    files = [Path(file) for file in workflow.overwrite_configfiles or ()]
    names = [f"config/{file.name}" if file.parent.name == "config" else file.name for file in files]
    changes = public_settings(dict(workflow.config_settings.config or {}))
    changes = [f"{key}={json.dumps(value)}" for key, value in changes.items() if key != "cache"]
    options = ["--configfile", *names] * bool(names) + ["--config", *changes] * bool(changes)
    return shlex.join(["snakemake", "--cores", "all", *options])


def note_rule_graph():
    """Only the running workflow knows its jobs, and a job cannot ask it."""
    wanted = {
        job: [*needs]
        for job, needs in workflow.dag.dependencies.items()
        if job.name not in ("all", "record", "cut_record")
    }
    edges = sorted({(need.name, job.name) for job, needs in wanted.items() for need in needs})
    write_json(Path(RULE_GRAPH), {"jobs": dict(sorted(Counter(job.name for job in wanted).items())), "edges": edges})


RESULTS.append(example_files)
