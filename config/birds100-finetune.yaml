description: A small fine-tuning comparison on bird photographs, sized for two CPU cores.
request_gpu: false
datasets:
  birds100:
methods: [leaves_only, random_leaf, chillax, refine]
seeds: [0]
noise:
  poisson: [1]
training:
  regime: finetune
  backbone: resnet18.tv_in1k
  image_size: 110
  crop_size: 96
  finetune:
    epochs: 1
    batch_size: 32
    max_lr: 0.001
    start_from_probe: true
    first_trained_layer: layer4
    freeze_batch_norm: true
