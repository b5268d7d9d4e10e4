"""Backbones, images to embeddings with one cache, and the scaling of embeddings."""
