"""A reader for each format of table. Each takes a file or a DataFrame, and gives a grid of text."""
