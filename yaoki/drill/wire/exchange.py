"""Moved to `yaoki.drill.fake_model.exchange`."""

from yaoki.drill.fake_model.exchange import *  # noqa: F403
