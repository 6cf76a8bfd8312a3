"""Actor-learner reinforcement learning for structured prediction."""
