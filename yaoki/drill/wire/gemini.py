"""Moved to `yaoki.drill.fake_model.gemini`."""

from yaoki.drill.fake_model.gemini import *  # noqa: F403
