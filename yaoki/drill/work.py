"""Moved to `yaoki.drill.sample_job`."""

from yaoki.drill.sample_job import *  # noqa: F403
