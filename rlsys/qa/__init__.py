"""Table question answering: training, models and their commands."""
