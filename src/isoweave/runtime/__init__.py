"""Kernels, threads, progress and errors."""
