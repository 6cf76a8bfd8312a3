"""The stages of a run. They take questions, and give a memory, a policy, its beams and a ranker."""
