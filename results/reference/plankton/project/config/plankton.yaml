description: 'A second domain: linear heads on frozen DINOv2 features of 121 classes
  of plankton. The methods keep the defaults that were developed on the training images
  of birds100. The inference behind refine was also developed on the plankton''s training
  images.'
datasets:
  plankton: null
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
seeds:
- 0
- 1
- 2
noise:
  geometric:
  - 0.5
  poisson:
  - 1
  - 2
  relabel:
  - 0.9
training:
  regime: frozen
  backbone: vit_small_patch14_dinov2.lvd142m
  image_size: 112
rebuilding: 'The command needs no data: it starts from the features that come with
  the project. The images, plankton.tar.gz, are a part of PlanktonSet 1.0 that has
  no public address: the 30% of each class of the Kaggle training set with the lowest
  numbers (at least 12 images, or all), of which every third is for testing. With
  that file in EVERYLABEL_DATA, the command computes the features anew.'
