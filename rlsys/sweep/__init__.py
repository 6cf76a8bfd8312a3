"""Takes a sweep's file, and gives Ray Tune trials, a table of their results, and one model."""
