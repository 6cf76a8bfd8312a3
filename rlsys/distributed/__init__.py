"""Takes a stage's actor and learner, and runs them in this process or on a Ray cluster."""
