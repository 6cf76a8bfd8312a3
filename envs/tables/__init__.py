"""Takes a table and a question, and gives a deterministic MDP whose episodes are programs."""
