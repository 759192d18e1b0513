"""Moved to `yaoki.drill.fake_model.environment`."""

from yaoki.drill.fake_model.environment import *  # noqa: F403
