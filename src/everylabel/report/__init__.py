"""What `fit` says about a model: its classes, and a page."""
