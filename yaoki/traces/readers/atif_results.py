"""Whether a call in an ATIF trajectory failed. The format leaves that to each agent."""

import re

from yaoki.traces.lines import json_object
from yaoki.traces.readers.antigravity_transcript import antigravity_outcome
from yaoki.traces.readers.calls import Outcome
from yaoki.traces.readers.claude import claude_outcome
from yaoki.traces.readers.codex_outputs import codex_outcome
from yaoki.traces.readers.gemini_chat import gemini_shell_outcome
from yaoki.traces.readers.node import Node

_OUTCOME_BY_TOOL = {
    "run_shell_command": gemini_shell_outcome,
    "run_command": antigravity_outcome,
    **dict.fromkeys(
        ("exec", "exec_command", "write_stdin", "shell", "shell_command", "apply_patch"),
        codex_outcome,
    ),
}
_ERROR_FLAGS = ("tool_result_is_error", "is_error", "isError", "error")
_NESTED = ("tool_result_metadata", "tool_metadata", "metadata")
_CLAUDE_FAILURE = "[error] tool reported failure"
_RETURN_CODE = re.compile(r"\s*<returncode>(-?\d{1,10})</returncode>")


def atif_outcome(tool: str, content: str, extras: list[Node]) -> Outcome:
    places = [*extras, *(extra[name] for extra in extras for name in _NESTED)]
    flags = [place[name] for place in places for name in _ERROR_FLAGS if name in place]
    statuses = {place["status"].text.lower() for place in places}
    failed = any(flags) or bool(statuses & {"error", "failed"})
    failed = failed or (not flags and content.endswith(_CLAUDE_FAILURE))

    outcome = _in_words(tool, content, failed=failed)
    codes = (place[name].integer for place in places for name in ("exit_code", "returncode"))
    if (exit_code := next((code for code in codes if code is not None), None)) is not None:
        outcome = Outcome.of_command(outcome.output, exit_code)
    if failed or (flags and outcome.ok is None):
        return outcome._replace(ok=not failed)
    return outcome


def _in_words(tool: str, content: str, *, failed: bool) -> Outcome:
    if tool in _OUTCOME_BY_TOOL:
        return _OUTCOME_BY_TOOL[tool](content)
    if found := _RETURN_CODE.match(content):
        return Outcome.of_command(content[found.end() :].strip(), int(found[1]))
    if tool.lower() == "bash" and "returncode" in (result := Node(json_object(content))):
        return Outcome.of_command(result["output"].text or content, result["returncode"].integer)
    if failed:
        return claude_outcome(content.removesuffix(_CLAUDE_FAILURE).rstrip(), is_error=True)
    return Outcome(content)
