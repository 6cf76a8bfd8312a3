"""A reader for each format of table. All give a grid of text."""
