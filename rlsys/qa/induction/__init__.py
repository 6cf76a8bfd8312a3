"""Takes questions with their answers, and gives the glossary entries that those bear out."""
