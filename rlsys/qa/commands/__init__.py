"""The `rlsys qa` commands, a module for each. They take flags, and print results."""
