"""Labelled photos, recipes and the training loop."""
