"""Takes a task's stages, and gives their folders: checkpoints, metrics, weights and results."""
