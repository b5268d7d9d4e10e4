"""`fit`, `votes` and `predict`, and the model's folder with its options and answers."""
