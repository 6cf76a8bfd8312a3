"""Search for parse trees: agenda episodes, the baselines, and the pruned chart."""
