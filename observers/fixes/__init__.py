"""Decide what fixed a failure, how to word it, and whether it is safe to teach."""
