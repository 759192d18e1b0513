"""Moved to `yaoki.drill.fake_model.script`."""

from yaoki.drill.fake_model.script import *  # noqa: F403
