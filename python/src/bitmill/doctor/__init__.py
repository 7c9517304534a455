"""Looks for what would bite in a deployment. It only reads, and walks the keys with `SCAN`."""

from .checkup import Checkup, examine
from .finding import Finding

__all__ = ["Checkup", "Finding", "examine"]
