"""Decisions that take a whole column. Takes its cells, and gives their kind, unit and views."""
