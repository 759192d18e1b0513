"""Run AI agents unattended, recover them when they stop, and remember the fixes that worked."""

from yaoki.heartbeat import beat

__all__ = ["beat"]
