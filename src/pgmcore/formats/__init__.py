"""Annotation files: boxes in, masks out."""
