"""Files in, files out: the library API, one module a command."""
