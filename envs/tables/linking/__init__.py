"""Takes a question and a table, and gives the columns, cells and quantities that it names."""
