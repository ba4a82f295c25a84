"""The parts of the published method that lie outside the core."""
