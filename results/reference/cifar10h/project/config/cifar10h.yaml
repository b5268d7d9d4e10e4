description: The annotation-budget benchmark on the human votes of CIFAR-10H, with
  a linear head on frozen features.
budget:
  datasets:
    cifar10h: null
  strategies:
  - many_roughly
  - few_in_detail
  - until_consensus
  - smoothing
  - pseudo_labels
  - cluster_proposals
  - activelab
  - active
  budgets:
  - 0.1
  - 0.2
  - 0.5
  - 1
  - 3
  - 5
  - 10
  slices:
  - 1
  - 2
  - 3
  seeds:
  - 0
  - 1
  training:
    regime: frozen
    backbone: resnet18.a1_in1k
    image_size: 128
rebuilding: The command needs the `peers` extra, and downloads DCIC's CIFAR10H.zip.
  The committed record was made from the same images and votes dealt into other folds,
  which are not published, so a rebuilt one will differ slightly.
