"""Takes sentences and a priority or a guide, and gives derivations, and rollouts to learn from."""
