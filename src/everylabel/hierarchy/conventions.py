"""What the graph and the readers of taxonomies must agree on."""

MAX_NODES = 500_000
ADDED_ROOT = "(root)"
OTHER = " (other)"  # ends the name of a leaf that stands for the unlisted members of its parent
# What camera trappers call a frame without an animal.
BLANK = ("blank", "empty", "nothing", "nothing here", "no animal", "false trigger")
