"""The one table of labels: image, node, annotator."""
