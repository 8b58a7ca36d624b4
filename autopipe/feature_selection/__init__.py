"""Evolve column masks around one model: all of `GeneticSelector`."""
