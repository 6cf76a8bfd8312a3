"""Takes a column whose cells hold digits, and gives its numbers, all in one unit."""
