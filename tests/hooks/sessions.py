"""Writes session files as Claude Code, Codex and Gemini CLI keep them."""

import json
import os
import re
import uuid
from datetime import UTC, datetime, timedelta

FAILS = ("python report.py", 127, "bash: line 1: python: command not found")
WORKS = ("python3 report.py", 0, "The report is written.")


def write_session(agent, home, folder, calls, *, age_s=7200, session_id=None, began=None):
    """Write a session of shell calls, each `(command, exit code, output)`. Return its file."""
    last = datetime.now(UTC) - timedelta(seconds=age_s)
    write = {"claude": _claude, "codex": _codex, "gemini": _gemini}[agent]
    path, rows = write(home, str(folder), session_id or str(uuid.uuid4()), calls)
    stamp = {"timestamp": (began or last).isoformat()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(stamp | row)}\n" for row in rows))
    os.utime(path, (last.timestamp(), last.timestamp()))
    return path


def _claude(home, folder, session_id, calls):
    def row(kind, content, **message):
        message["content"] = content
        return {"type": kind, "cwd": folder, "sessionId": session_id, "message": message}

    rows = [row("user", "Write the report.")]
    for command, code, output in calls:
        use = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": command}}
        text = f"Exit code {code}\n{output}" if code else output
        result = {"type": "tool_result", "tool_use_id": "t", "content": text, "is_error": code > 0}
        rows += [row("assistant", [use]), row("user", [result])]
    rows.append(row("assistant", "Done.", stop_reason="end_turn"))
    return home / ".claude/projects" / re.sub(r"\W", "-", folder) / f"{session_id}.jsonl", rows


def _codex(home, folder, session_id, calls):
    items = [{"type": "message", "role": "user", "content": "Write the report."}]
    for command, code, output in calls:
        call = {"name": "exec_command", "arguments": json.dumps({"cmd": command})}
        text = f"Process exited with code {code}\nOutput:\n{output}"
        items.append({"type": "function_call", "call_id": "c", **call})
        items.append({"type": "function_call_output", "call_id": "c", "output": text})
    rows = [
        {"type": "session_meta", "payload": {"id": session_id, "cwd": folder}},
        *({"type": "response_item", "payload": item} for item in items),
        {"type": "event_msg", "payload": {"type": "task_complete", "last_agent_message": "Done."}},
    ]
    return home / f".codex/sessions/2026/05/03/rollout-{session_id}.jsonl", rows


def _gemini(home, folder, session_id, calls):
    own = home / ".gemini/tmp" / re.sub(r"\W", "-", folder)
    own.mkdir(parents=True, exist_ok=True)
    (own / ".project_root").write_text(folder)
    rows = [{"sessionId": session_id, "projectHash": "0"}]
    rows.append({"id": "prompt", "type": "user", "content": "Write the report."})
    for number, (command, code, output) in enumerate(calls):
        response = {"output": f"Output: {output}" + (f"\nExit Code: {code}" if code else "")}
        call = {"name": "run_shell_command", "args": {"command": command}, "status": "success"}
        call["result"] = [{"functionResponse": {"response": response}}]
        rows.append({"id": str(number), "type": "gemini", "toolCalls": [call]})
    rows.append({"id": "last", "type": "gemini", "content": "Done."})
    return own / f"chats/session-{session_id}.jsonl", rows
