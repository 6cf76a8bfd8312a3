"""Takes a linked question, or a beam of its programs, and gives the arrays that networks see."""
