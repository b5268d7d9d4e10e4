description: Linear heads on frozen DINOv2 features of 100 bird species, under the
  paper's noise and simulated annotators.
extends: birds100
methods:
- leaves_only
- random_leaf
- chillax
- hex
- marginal
- hxe
- soft_labels
- proden
- refine
- refine_names
inaccuracy:
- 0
noise:
  geometric:
  - 0.5
  - 0.9
  poisson:
  - 1
  - 2
  relabel:
  - 0.99
  - 0.9
  easy:
  - 2
  familiar:
  - 2
  lookalike:
  - 0.25
  crowd:
  - 2
training:
  backbone: vit_small_patch14_dinov2.lvd142m
rebuilding: 'The command needs no data: it starts from the features and the scores
  of class names that come with the project. The photographs, a resized part of CUB-200-2011,
  have no public address. With birds100.tar.gz in EVERYLABEL_DATA, it computes both
  anew.'
