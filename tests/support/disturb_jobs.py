"""disturb_jobs.py ACTION,... COMMAND...

Runs a command beside SLURM, does the next action to each job that says it is waiting, and lists all jobs at the end.
"""

import subprocess
import sys
import time
from pathlib import Path

ACTIONS = {
    "preempt": "sbatch --partition=urgent --exclusive --output=/dev/null --wrap=true",
    "expire": "scontrol update JobId={job} EndTime=now+1",  # so that no test waits a whole minute
    "cancel": "scancel {job}",
    "warn": "scancel --signal=USR1 {job}",  # like sbatch's --signal, this reaches every process of the job's step
}

command = subprocess.Popen(sys.argv[2:])
for action in filter(None, sys.argv[1].split(",")):
    while command.poll() is None and not (notes := list(Path().glob("*.waiting"))):
        time.sleep(0.05)
    if command.poll() is None:
        notes[0].unlink()
        subprocess.run(ACTIONS[action].format(job=notes[0].stem).split(), check=True)
try:
    exit_code = command.wait(600)
finally:  # Snakemake would wait for ever on a job whose end it does not notice
    command.kill()
subprocess.run(["scontrol", "show", "job", "--oneliner"], check=True)
sys.exit(exit_code)
