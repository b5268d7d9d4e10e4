"""The budget benchmark on a hierarchy: a question names an image and a rank, and a coarse one is cheaper."""
