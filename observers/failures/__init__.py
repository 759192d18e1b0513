"""Understand one failure: whether a call failed, of what kind the error is, and its retry."""
