"""Every assumption that the model makes before it sees data. docs/inference.md has the equations.

The values were chosen with benchmarks/inference_score.py, on training images only. The constants elsewhere in this
package bound time, memory or rounding.
"""

from typing import NamedTuple


class Normal(NamedTuple):
    mean: float
    deviation: float


class Rates(NamedTuple):
    """A number for each kind of mistake: ε of equation 7."""

    random_leaf: float
    look_alike: float
    random_group: float


# Inside a fold (equation 1)

ROUNDS, SOFT_ROUNDS = 8, 3
"""After the soft rounds, an image counts in the class means for its likeliest class alone."""
SHARPNESS = 3.0
"""The standard deviation by which the features spread an image's logits."""
STARTING_NOISE = 0.3
"""Logits. It parts the classes that no label tells apart, differently in each fold."""
ASSUMED_MISTAKES = Rates(0.03, 0.1, 0.003)
"""High enough for clear features to overrule a label."""
EXPERT_MISTAKES = Rates(1e-4, 0, 1e-4)
EVEN_CONCENTRATION = 10.0
"""At this concentration of the class sizes, the pull towards them has half its strength."""

# Features (equations 2 and 3)

DIMENSIONS = 128
SHRINKAGE, SHRINKAGE_BURSTS = 0.2, 150
"""Added to each variance within classes, as a share of their mean: the first, plus the second over the bursts."""
MEAN_PRIOR_IMAGES = 0.3
"""The direction of a class's mean counts for half when about this few images stand behind it."""
BACKGROUND = 0.4
"""The cosine to a class without images, as a share of the usual cosine to the nearest class."""
RIDGE_SHARPNESS, RIDGE_PENALTY = 1.0, 0.1
"""γ of the kernel exp(-γ · d²) and λ of its ridge regression, for features of unit length."""
RIDGE_NOISE = 0.04
"""A share that the ridge regression predicts is uncertain by about this much."""
RIDGE_ANCHOR, PRECISE_ANCHOR = 0.7, 0.3
"""The share of its targets that comes from labels and machines alone. The rest is what the fold has taught itself.

It is lower for a precise label, whose mistakes the ridge would learn to repeat.
"""

# Machines (equation 4)

NOTABLE_SUGGESTION = 0.05
"""A node that never gets this score is not named by the machine."""
NOTABLE_WEIGHT = 0.1
"""A machine with less is not trusted to tell apart classes that no label does."""
MACHINE_SLIPS = 0.01
"""Added to each image's scores, and spread over all leaves, so that a machine rules none out."""
MACHINE_STRENGTH = 0.4
"""Imagined images on which a suggestion is right, times the odds that the machine usually gives it."""
MACHINE_MIX_UP = 0.3
"""Of a labelled image's chances, those for another class count so much towards the confusions, and its own fully."""
MACHINE_LABELS = 0.5
"""With so many precise labels, a class relies half as much on machines while a fold teaches itself."""
MACHINE_ANCHOR = 0.3
"""The share of each class mean that stays with the images which labels and machines alone give it."""
SIZES_FROM_MACHINES = 0.7
"""The power with which class sizes follow the fold's beliefs where a machine guides those. It lets absent classes
vanish. At 1, a class that one answer has weakened would vanish too."""

# Class sizes and stopping (equations 5 and 6)

COUNT_POWERS = 0.5, 0.1
"""A class with few precise labels may be rare, or hard to name, so its count is believed by half, or hardly at all."""
SELECTIVE_NAMING = 5.0
"""The nats by which the coarse labels must favour the second, as they do where people name only some classes."""
CLASSES_PER_DEPTH = 5
"""Imagined classes at each depth, which have the mean number of precise labels."""
LOG_CONCENTRATION = Normal(1.3, 1.5)
"""At a concentration of 1, the classes' sizes vary as much as their mean."""
STOPPING_STRENGTH = 6.0
"""Imagined images of each class, whose labels stop where all labels do."""

# Mistakes and annotators (equations 7 and 8)

LOOK_ALIKES = 8
"""A look-alike is one of so many nearest classes, with a chance that falls with the square of its rank."""
LOOK_ALIKE_STRENGTH = 6.0
"""Imagined mistakes of each class that follow those chances. The crowd's own are learned beside them."""
MISTAKES_DEVIATION = Rates(0.12, 0.15, 0.05)
"""The deviations of the half-normal priors on the rates of mistakes."""
SKILL_LABELS = 10.0
"""Imagined labels of each annotator, which are wrong as often as the crowd's."""
ANNOTATOR_STRENGTHS = (1, 2, 4, 8, 16, 64, 1000)
"""The choices for κ: imagined labels per annotator and class that show no confusions of their own."""
EXPERT_SURPRISES = Rates(0.03, 0, 0.03)
"""The share of an expert's labels that may surprise the features. Their own image obeys them all the same."""
VOTE_CORRELATION = 0.1
"""The median of ρ, the correlation between the errors of votes on one image."""
CORRELATIONS = tuple(0.45 * 0.85**step for step in range(30))
"""The choices for ρ."""
LEARNING_CORRELATION = 0.02
"""ρ while the confusions are learned. A large ρ and a blurred confusion matrix would explain the same votes."""
UNSEEN_CORRELATION = 2.0
"""The fitted ρ is multiplied by this, since a mistake that all voters share predicts each of them well."""

# Judging labels (equations 9 and 10)

SIZE_WEIGHT, ADJUSTMENT_WEIGHT = Normal(0.5, 1), Normal(0, 1)
MEANS_WEIGHT, RIDGE_WEIGHT, BURST_WEIGHT = Normal(1, 1), Normal(0.5, 1), Normal(1, 0.3)
MACHINE_WEIGHT = Normal(1, 0.5)
"""The weight of a machine alone. Without labels it is taken at its word."""
STEADINESS_OF_OVERLAP, STEADINESS_OF_A_GAP = 4.5, 20
"""m² / s² of the lead of a cluster over its neighbour, up to which the two may overlap, and from which none of
their images can. Pure noise gives 1.75."""
DECISIVE_LEAD = 7.0
"""However clear the clusters are, no greater mean lead is expected of them, in logits."""
CLUSTER_BURSTS, DISPUTED_AGREEMENT = 10, (0.3, 0.8)
"""Clusters are heard only if they hold so many bursts, and agree with the labels clearly, but not nearly always.
A few contradicted labels may be the features' mistakes, unless there is a gap."""
RARITY_RANK = 0.3
"""a of Beta(a, 1), for the rank of a true rarity's likeness to any class. Half then lie in the lowest tenth."""
FEATURE_FAILURES = Rates(0.4, 1.0, 0)
"""Times the square of the features' doubt: the share of apparent mistakes that may be the features' own."""
SELF_TAUGHT_DOUBT = 0.3
"""Added to one factor of that square where no image has a precise label, since whole clusters may be misnamed."""
BLAME_ON_LABELS = 0.44
"""The chance that those are the labels' mistakes after all. Below a half, it makes a label unsure but lets it stand."""

# Refining labels (equations 11 to 13)

REFINING_WEIGHT = Normal(0.7, 0.35)
"""The prior of each source's weight, as shares of its weight in judging and of that weight's deviation."""
STOPPING_WEIGHT = Normal(1, 0.2)
GUESSING = Normal(0.05, 0.1)
"""The share of images about whose class the sources know nothing."""
MACHINE_DOUBT = 0.3
"""That share rises by this much of a trusted machine's doubt, since the features learn to repeat its errors."""
CREDIBLE = 0.1
"""A precise label that is less likely than this does not test the refining."""
LEAST_SHARE_OF_A_FOLD = 0.01
"""A fold stands back this far on the images of a class whose only labels it has hidden. At 1, it never does."""
FINAL_SHARE = 0.5
"""The share of the sources that have learned from all labels. The folds keep the rest, since only their disagreement
shows that a cluster's name is a guess."""
FINAL_BURSTS = 16
"""With fewer bursts a class, that share falls in proportion, since two or three bursts only vouch for each other."""
HIDING = 0.15
"""The share of the images of a class that nothing names which pass for another class."""
UNCONFIRMED_DOUBT = 0.15
"""The least doubt about a class without precise labels. With n of them, it is this over n + 1."""
SAME_KIND_IN_BURST, SAME_SPECIES_IN_BURST = 0.5, 0.8
"""How far a frame follows the labelled frames of its burst in being blank or not, and in its species. If no class is
known to be blank, one may be so under another name, and the first holds for all."""

# Unlisted classes (equation 14)

NEIGHBOURS = 28
"""The images around a coarsely labelled one, among which a precise label is sought."""
STRAY_LABELS = 0.08
"""Precise labels around an unlisted image, as a share of those around a listed one."""
USUAL_WAIT = 25
"""A leaf must be likely to get a precise label among so many images, for its labels to be missed."""
BESIDE_UNNAMED = 0.05
"""How much less likely an image is to be unlisted if a listed leaf under its label has never been named."""
LISTED_IMAGES = 100
"""So many coarse labels may seem unlisted by chance, and do not count as such."""
TAXON_IMAGES = 50
"""Imagined labels of each taxon, among which the share of unlisted images is that of the whole survey."""

# Near copies, where no burst is given

MOST_NEAR_COPIES, NEAR_COPY_DISTANCE, NEAR_COPY_GAP = 12, 0.2, 0.5
"""An image has at most so many near copies, within this cosine distance, and this share of the next image's."""
BURSTY_SHARE, BURST_DISTANCE, BURST_FRAMES = 0.1, 0.25, 8
"""If this share of images has near copies, others within this distance join too, up to so many frames."""
