"""Separate an object from its background."""
