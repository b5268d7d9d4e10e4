description: The paper's grid on photographs of 100 bird species, with linear heads
  on frozen features.
datasets:
  birds100: null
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
- 3
- 4
- 5
noise:
  geometric:
  - 0.5
  - 0.8
  - 0.9
  - 0.95
  poisson:
  - 1
  - 2
  - 3
  - 4
  relabel:
  - 0.99
  - 0.95
  - 0.9
  - 0.5
inaccuracy:
- 0
- 0.1
training:
  regime: frozen
  backbone: resnet50.a1_in1k
  image_size: 224
rebuilding: 'It cannot be rebuilt from public sources: birds100.tar.gz is a resized,
  renumbered part of CUB-200-2011 that has no public address. With that file in EVERYLABEL_DATA,
  the command rebuilds it. config/cub200.yaml is the same study on the public archive.'
