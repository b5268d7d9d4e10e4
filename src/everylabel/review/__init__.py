"""A local page on which an expert answers a model's questions."""
