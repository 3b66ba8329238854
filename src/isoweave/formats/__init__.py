"""Readers and writers. Only here are coordinates ever 1-based."""
