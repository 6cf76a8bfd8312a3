"""Ranking, for any task. Takes beams with their right programs marked, and gives scorers."""
