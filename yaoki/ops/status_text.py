"""Forwards to `job_status`."""

from yaoki.ops.job_status import when

__all__ = ["when"]
