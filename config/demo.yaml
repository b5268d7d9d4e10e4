description: The whole workflow in miniature, on real photographs of 100 bird species, with one seed and a few settings.
datasets:
  birds100:
    from_embeddings: true # so it takes a minute, whether the photographs are at hand or not
    training:
      backbone: vit_small_patch14_dinov2.lvd142m
methods: [leaves_only, random_leaf, chillax, hex, refine]
seeds: [0]
noise:
  poisson: [1]
  relabel: [0.9]
inaccuracy: [0, 0.1]
flickr:
  source: invented # captions that a language model wrote; config/flickr.yaml reads real text

budget:
  datasets:
    digit-votes: # simulated votes
  strategies: [many_roughly, few_in_detail, until_consensus, smoothing, pseudo_labels, cluster_proposals, active]
  budgets: [0.1, 0.5, 1, 3]
  slices: [1]
  seeds: [0, 1]
