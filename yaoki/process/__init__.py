"""Start child processes, read their output, and end all their descendants."""
