"""Codex records a call's result only as the text that the model saw. This reads that text."""

import re

from yaoki.traces.lines import json_object
from yaoki.traces.readers.calls import Outcome
from yaoki.traces.readers.node import Node

_HEADER_STARTS = ("Chunk ID:", "Command:", "Exit code:", "Wall time", "Script ", "Process ")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})\b", re.MULTILINE)
_REFUSAL = re.compile(
    r"(?:\w+ ){1,2}(?:failed|rejected|error)\b|failed (?:to|in) |unsupported (?:custom tool )?call"
    r"|aborted\b|unable to |err(?:or)?:",
    re.IGNORECASE,
)


def codex_outcome(text: str) -> Outcome:
    if chunk := _chunk(text):
        return chunk
    header, found, body = text.partition("\nOutput:")
    if not (found and header.startswith(_HEADER_STARTS)):
        return Outcome(text, False if _REFUSAL.match(text) else None)
    # The header is left out because its ids and times differ between two like results.
    body = body.lstrip("\r\n")
    if header.startswith("Script "):
        return _script_outcome(header, body)
    codes = _EXIT_CODE.findall(header)
    return Outcome.of_command(body, int(codes[-1]) if codes else None)


def _script_outcome(header: str, body: str) -> Outcome:
    """The JavaScript tool prints whatever it likes, often the results of the commands it ran."""
    parts = [_chunk(line) or Outcome(line) for line in body.split("\n")]
    codes = [part.exit_code for part in parts if part.exit_code is not None]
    outcome = Outcome.of_command(
        "\n".join(part.output for part in parts), max(codes, key=bool, default=None)
    )
    return outcome._replace(ok=False) if header.startswith("Script failed") else outcome


def _chunk(text: str) -> Outcome | None:
    result = Node(json_object(text) if '"output"' in text else None)
    if "chunk_id" in result or "exit_code" in result:
        return Outcome.of_command(result["output"].text, result["exit_code"].integer)
    if "exit_code" in result["metadata"]:
        return Outcome.of_command(result["output"].text, result["metadata"]["exit_code"].integer)
    return None
