"""Arguments, progress and exit codes: the only code that prints or exits."""
