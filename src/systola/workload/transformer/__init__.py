"""Transformers, built from the keys of a `transformers` config alone."""

from systola.workload.transformer.built_in import TRANSFORMERS
from systola.workload.transformer.config import read_config
from systola.workload.transformer.models import transformer

__all__ = ["TRANSFORMERS", "read_config", "transformer"]
