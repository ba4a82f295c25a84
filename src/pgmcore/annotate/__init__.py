"""The local page behind `pgmcore annotate`."""
