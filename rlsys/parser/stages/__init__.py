"""The stages of a run. They take trees, and give a grammar, its guide and a priority function."""
