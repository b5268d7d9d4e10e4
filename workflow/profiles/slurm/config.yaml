# `snakemake --profile slurm` runs the paper study. Add `--configfile` for another.
configfile: config/paper.yaml
executor: slurm
jobs: 100
local-cores: 4
retries: 3 # each with more time and memory; a job that was stopped while making progress uses up none
keep-going: true
rerun-incomplete: true
latency-wait: 60
scheduler: greedy
slurm-status-command: squeue # sacct hangs without accounting; see docs/cluster.md

default-resources:
  # Set your account and partition here. Without them, SLURM's defaults apply.
  # slurm_account: my-account
  # slurm_partition: batch
  mem_mb: 8000 * attempt
  runtime: 120 * attempt # minutes

# The rules ask for a GPU, and for more time and memory, where they need it: see workflow/rules/cluster.smk. What is set
# here is added to that. Any --set-resources on the command line replaces this whole section.
# set-resources:
#   features: &on-a-gpu
#     slurm_partition: gpu
#   name_scores: *on-a-gpu
#   finetune: *on-a-gpu
#   predict: *on-a-gpu
#   pretrain: *on-a-gpu
#   budget_finetune: *on-a-gpu
