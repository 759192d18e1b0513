"""Decides whether two errors are the same error."""
