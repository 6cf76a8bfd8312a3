"""Takes the folder of a run or sweep, or an answer, and gives tables, figures and pages."""
