"""The measures of a map against its mask, and their means over a set."""
