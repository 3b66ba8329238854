"""Designs, moderated tests and the false discovery rate."""
