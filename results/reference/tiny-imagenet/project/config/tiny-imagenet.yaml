description: Imprecise labels on a real WordNet DAG, with linear heads on frozen features.
datasets:
  tiny-imagenet:
    source: tiny-imagenet-sample
methods:
- leaves_only
- random_leaf
- chillax
- hex
- marginal
- refine
seeds:
- 0
- 1
- 2
noise:
  geometric:
  - 0.9
  poisson:
  - 4
  - 6
  - 8
  - 10
  relabel:
  - 0.99
  - 0.95
  - 0.9
  - 0.5
training:
  regime: frozen
  backbone: resnet18.a1_in1k
  image_size: 128
rebuilding: The command downloads the public Tiny ImageNet archive (248 MB), and cuts
  the sample from it.
