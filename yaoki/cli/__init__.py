"""The command line: the one part that starts flows."""
