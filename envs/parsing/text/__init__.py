"""Takes a sentence as people type it, and gives the words that a grammar can read."""
