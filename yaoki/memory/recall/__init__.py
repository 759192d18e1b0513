"""Chooses the lessons that an agent is given."""
