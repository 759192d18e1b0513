"""Moved to `yaoki.drill.fake_model`."""
