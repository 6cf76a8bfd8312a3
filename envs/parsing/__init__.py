"""Agenda-based parsing with a latent-variable PCFG."""
