description: A small fine-tuning comparison on bird photographs, sized for two CPU
  cores. Every method starts from its own linear probe, and trains the last two stages
  of the network for two epochs.
request_gpu: false
datasets:
  birds100: null
methods:
- leaves_only
- random_leaf
- chillax
- refine
seeds:
- 0
noise:
  poisson:
  - 1
training:
  regime: finetune
  backbone: resnet18.tv_in1k
  image_size: 110
  crop_size: 96
  finetune:
    epochs: 2
    batch_size: 32
    max_lr: 0.001
    start_from_probe: true
    first_trained_layer: layer3
    freeze_batch_norm: true
rebuilding: 'It cannot be rebuilt from public sources: birds100.tar.gz is a resized,
  renumbered part of CUB-200-2011 that has no public address. With that file in EVERYLABEL_DATA,
  the command rebuilds it; add --profile slurm for a cluster.'
