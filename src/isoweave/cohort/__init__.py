"""A whole study: its checks, its jobs, and their tables merged."""
