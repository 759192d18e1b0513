"""Moved to `yaoki.drill.loopback`."""

from yaoki.drill.loopback import *  # noqa: F403
