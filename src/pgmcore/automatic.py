"""The paper's automatic mode."""

from pgmcore.paper.location_prior import LocationPrior

__all__ = ["LocationPrior"]
