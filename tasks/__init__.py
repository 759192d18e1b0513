"""Prefect tasks: the named steps of a run."""
