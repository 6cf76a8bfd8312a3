"""Parsing as a task. Takes a treebank, and gives a parser: a grammar, a guide and a priority."""
