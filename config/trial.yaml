description: A ten-minute trial of a cluster's set-up, by fine-tuning on the handwritten digits. Its figures mean little.
datasets:
  digits:
methods: [leaves_only, chillax]
noise:
  poisson: [2]
training:
  regime: finetune
  backbone: resnet18.tv_in1k
  image_size: 36
  crop_size: 32
  finetune:
    epochs: 2
