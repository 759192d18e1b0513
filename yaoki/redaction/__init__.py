"""Removes secrets from text before it is stored, logged or sent."""
