"""A copy of the project in a scratch folder, run as a user would run it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

REPOSITORY = Path(__file__).resolve().parents[2]
SNAKEMAKE = str(Path(sys.executable).with_name("snakemake"))


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in ("config", "envs", "profiles", "scripts", "src", "workflow"):
            # Other workers write bytecode meanwhile, through temporary files that vanish.
            shutil.copytree(REPOSITORY / name, self.folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(REPOSITORY / "Snakefile", self.folder)
        (self.folder / "slurm").symlink_to("workflow/profiles/slurm")

    def write_study(self, name, **study):
        (self.folder / f"{name}.yaml").write_text(yaml.safe_dump(study))
        return f"{name}.yaml"

    def environment(self, **variables):
        """Without the tester's own data or keys."""
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("EVERYLABEL_", "FLICKR_"))}
        return inherited | {key: str(value) for key, value in variables.items()}

    def snakemake(self, *arguments, succeeds=True, env=None, prefix=()):
        """Returns all that it printed, except Snakemake's note of the default profile."""
        cores = [] if {"--profile", "--cores"} & set(arguments) else ["--cores", "2", "--scheduler", "greedy"]
        done = subprocess.run(
            [*map(str, prefix), SNAKEMAKE, *map(str, arguments), *cores],
            cwd=self.folder,
            env=self.environment(**(env or {})),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert (done.returncode == 0) == succeeds, done.stdout[-6000:]
        return re.sub(r"^Using workflow specific profile .*\n", "", done.stdout)

    def planned_jobs(self, *arguments, **options):
        """How many jobs of each rule a dry run plans."""
        output = self.snakemake(*arguments, "--dry-run", "--quiet", "rules", **options)
        counts = {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", output, re.MULTILINE)}
        assert counts or "Nothing to be done" in output, output
        return {rule: count for rule, count in counts.items() if rule not in ("total", "all")}
