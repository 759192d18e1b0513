"""Prefect flows. They only put tasks in order; the decisions are made in the core."""
