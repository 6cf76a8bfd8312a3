"""Takes scored beams, and gives an answer or the reason for declining, to read or to hand on."""
