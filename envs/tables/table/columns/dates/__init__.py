"""Takes a column that may hold dates, and gives their order in time and their named parts."""
