description: Which images, and how precise a question? Five strategies buy labels
  for photographs of 100 bird species.
priced:
  datasets:
    birds100: null
    birds100_names:
      source: birds100
      names: true
  costs:
  - 25
  - 50
  - 100
  - 125
  - 150
  - 200
  - 250
  - 300
  - 400
  coarse_prices:
  - 0.25
  - 0.5
  - 1
  coarse_depth: 2
  seeds:
  - 0
  - 1
  - 2
  training:
    backbone: vit_small_patch14_dinov2.lvd142m
    image_size: 224
rebuilding: 'The command needs no data: it starts from the features and the scores
  of class names that come with the project. The photographs, a resized part of CUB-200-2011,
  have no public address. With birds100.tar.gz in EVERYLABEL_DATA, it computes both
  anew.'
