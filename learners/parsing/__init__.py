"""Takes a treebank and parser rollouts, and gives a grammar, a guide and a priority function."""
