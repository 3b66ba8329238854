"""Abundance from UTR sequence: affinities, archetypes, forests and what they imply."""
