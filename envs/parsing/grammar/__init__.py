"""Latent-variable PCFGs. Takes rules and a lexicon, and gives the scores of spans and words."""
