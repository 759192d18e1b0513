"""The scripted model in the part of yaoki's small model."""

import json
from typing import Any

from yaoki.drill.script import Request, Say

SUMMARY = "The figures are gathered, in batch kingfisher; the report is not yet published."
"""Only the small model says this, so an agent that is sent it was sent the summary."""


def answer_small_model(request: Request) -> Say:
    """It writes summaries. Whatever else it is asked for it leaves blank, for yaoki's rules."""
    fields: dict[str, Any] = (request.schema or {}).get("properties", {})
    answer = {name: _blank(field) for name, field in fields.items()}
    return Say(json.dumps(answer | {"summary": SUMMARY} if "summary" in fields else answer))


def _blank(field: dict[str, Any]) -> object:
    return [] if field.get("type", "").lower() == "array" else ""
