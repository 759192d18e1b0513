"""Moved to `yaoki.drill.runner`."""

from yaoki.drill.runner import project_with_fault as stage
from yaoki.drill.runner import run_drill as rehearse

__all__ = ["rehearse", "stage"]
