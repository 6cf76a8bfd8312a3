"""Takes a latent-variable PCFG and a sentence, and gives the MDP of parsing it on an agenda."""
