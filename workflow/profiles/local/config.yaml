# One machine: `snakemake --profile workflow/profiles/local`. Jobs that can use the GPU take turns on it.
cores: all
keep-going: true
rerun-incomplete: true
scheduler: greedy
resources:
  gpu: 1
set-resources:
  features: &on-the-gpu
    gpu: 1
  name_scores: *on-the-gpu
  finetune: *on-the-gpu
  predict: *on-the-gpu
  pretrain: *on-the-gpu
  budget_finetune: *on-the-gpu
