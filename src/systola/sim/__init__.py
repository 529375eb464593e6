"""The chip on real numbers."""
