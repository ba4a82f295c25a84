"""Checks what users pass as an image and a prompt."""
