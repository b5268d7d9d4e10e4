"""How many images and events each class has, and the audit that checks those counts."""

COUNTS, COUNTS_BY_GROUP, SIGHTINGS = "counts.csv", "counts_by_group.csv", "sightings.csv"
AUDIT, AUDIT_DRAW = "audit.csv", "audit_draw.json"
MINUTES = 30  # between two independent records: the usual interval in camera-trap studies
MOST_MINUTES = 366 * 24 * 60
# How a reviewer was asked: one image with the model's candidates, many images at once, or one image blind.
MODES = SINGLE, GRID, BLIND = "single", "grid", "audit"
