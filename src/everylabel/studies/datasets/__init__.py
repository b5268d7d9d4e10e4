"""The public datasets that a study can name: their catalogue, where they are found, and a reader per layout."""
