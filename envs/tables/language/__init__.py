"""The operators and their executor. Takes a table and constants, and gives programs that run."""
