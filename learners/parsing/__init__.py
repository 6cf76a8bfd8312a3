"""What is learned for parsing: the grammar, the guide and the priority function."""
