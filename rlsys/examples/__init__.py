"""Short programs to read and copy."""
