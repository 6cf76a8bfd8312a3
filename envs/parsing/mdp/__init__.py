"""Agenda parsing as an MDP. Takes a grammar and a sentence, and gives states, steps and rewards."""
