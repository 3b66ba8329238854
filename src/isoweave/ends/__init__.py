"""Splice graphs and 3' ends from spliced alignments."""
