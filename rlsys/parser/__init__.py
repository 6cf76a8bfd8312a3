"""Parsing: models, training, evaluation and sweeps."""
