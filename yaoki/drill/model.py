"""Moved to `yaoki.drill.fake_model.server`."""

from yaoki.drill.fake_model.server import *  # noqa: F403
