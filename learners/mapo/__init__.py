"""MAPO, for any task. Takes trajectories from actors, and gives the loss of a policy."""
