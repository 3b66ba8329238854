"""Samples whose truth is known: genomes, abundances, short reads and long reads."""
