"""One small run in each format: `make` fails with status 2, then `ls` works, then "Done."."""

import json

from yaoki.traces.formats import open_trace

PROMPT = "Build the café site."


def at(second):
    return f"2026-05-03T01:{second // 60:02}:{second % 60:02}Z"


def write(folder, rows):
    path = folder / "trace"
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
    return path


def read(folder, rows, kind=None):
    events = open_trace(write(folder, rows)).events()
    return [event for event in events if event.type == kind or not (kind or event.type == "alive")]


def claude_says(message_id, block, second=0, **fields):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 95}
    message = {"id": message_id, "content": [block], "usage": usage}
    return {"type": "assistant", "timestamp": at(second), "message": message, **fields}


def claude_calls(message_id, call_id, command, second=0, **fields):
    block = {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": command}}
    return claude_says(message_id, block, second, **fields)


def claude_gets(call_id, output, second=0, is_error=False, **fields):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": is_error}
    return {"type": "user", "timestamp": at(second), "message": {"content": [block]}, **fields}


def codex(kind, second=0, **payload):
    return {"timestamp": at(second), "type": kind, "payload": payload}


def codex_call(call_id, command, output, second=0):
    call = {"name": "exec_command", "arguments": json.dumps({"cmd": command}), "call_id": call_id}
    return [
        codex("response_item", second, type="function_call", **call),
        codex(
            "response_item", second + 1, type="function_call_output", call_id=call_id, output=output
        ),
    ]


def codex_item(stage, item_id, kind="command_execution", **fields):
    return {"type": f"item.{stage}", "item": {"id": item_id, "type": kind, **fields}}


def gemini_call(message_id, command, output, second=0, name="run_shell_command", status="success"):
    call = {"name": name, "args": {"command": command}, "status": status}
    call |= {
        "timestamp": at(second + 1),
        "result": [{"functionResponse": {"response": {"output": output}}}],
    }
    return {"id": message_id, "type": "gemini", "timestamp": at(second), "toolCalls": [call]}


def agy_step(index, kind, content="", source="MODEL", **fields):
    step = {"step_index": index, "source": source, "type": kind, "status": "DONE"}
    return {**step, "created_at": at(index), "content": content, **fields}


def agy_calls(index, *commands):
    calls = [{"name": "run_command", "args": {"CommandLine": json.dumps(c)}} for c in commands]
    return agy_step(index, "PLANNER_RESPONSE", tool_calls=calls)


def agy_update(index, kind, state="DONE", **fields):
    step = {"step_index": index, "step_type": kind, "state": state, **fields}
    return {"event": "step_update", "step_update": step}


def agy_tool(index, command, state="DONE", **info):
    info = {"parameters": {"CommandLine": command}, **info}
    return agy_update(index, "tool", state, tool_name="run_command", tool_info=info)


def atif(*steps):
    return {"schema_version": "ATIF-v1.6", "agent": {"name": "any"}, "steps": list(steps)}


def atif_call(command, output, second=0, tool="Bash", **fields):
    call = {"tool_call_id": "a", "function_name": tool, "arguments": {"command": command}}
    observation = {"results": [{"source_call_id": "a", "content": output}]}
    step = {"source": "agent", "timestamp": at(second), "message": ""}
    return {**step, "tool_calls": [call], "observation": observation, **fields}


_CLAUDE_WORK = [
    claude_says("m1", {"type": "text", "text": "Building."}, 1),
    claude_calls("m1", "a", "make", 2),
    claude_gets("a", "Exit code 2\nNo rule", 3, is_error=True),
    claude_calls("m2", "b", "ls", 4),
    claude_gets("b", [{"type": "text", "text": "index.html"}], 5),
    claude_says("m3", {"type": "text", "text": "Done."}, 9),
]
STREAM_INIT = {"type": "system", "subtype": "init", "session_id": "s", "model": "big"}
GEMINI_HEADER = {"sessionId": "s", "projectHash": "p"}

SAMPLES = {
    "yaoki": [
        {"t": 0, "type": "start", "prompt": PROMPT},
        {"t": 2, "type": "model"},
        {"t": 2, "type": "tool_start", "id": "a", "tool": "sh", "args": {"command": "make"}},
        {"t": 3, "type": "tool_end", "id": "a", "exit_code": 2, "output": "No rule"},
        {"t": 4, "type": "model"},
        {"t": 4, "type": "tool_start", "id": "b", "tool": "sh", "args": {"command": "ls"}},
        {"t": 5, "type": "tool_end", "id": "b", "ok": True, "output": "index.html"},
        {"t": 9, "type": "model", "text": "Done."},
        {"t": 9, "type": "end", "ok": True, "text": "Done."},
    ],
    "claude-stream-json": [
        STREAM_INIT,
        *_CLAUDE_WORK,
        {"type": "result", "subtype": "success", "is_error": False, "result": "Done."},
    ],
    "claude-session": [
        {"type": "user", "sessionId": "s", "timestamp": at(0), "message": {"content": PROMPT}},
        *_CLAUDE_WORK,
        {"type": "system", "subtype": "turn_duration", "timestamp": at(9)},
    ],
    "codex-rollout": [
        codex("session_meta", id="s"),
        codex("response_item", role="user", content=[{"text": "<environment_context>…"}]),
        codex("response_item", role="user", content=[{"text": PROMPT}]),
        *codex_call("a", "make", "Chunk ID: 1\nProcess exited with code 2\nOutput:\nNo rule", 2),
        *codex_call("b", "ls", "Exit code: 0\nWall time: 1 seconds\nOutput:\nindex.html", 4),
        codex("event_msg", 9, type="agent_message", message="Done."),
        codex("response_item", 9, role="assistant", content=[{"text": "Done."}]),
        codex("event_msg", 9, type="task_complete", last_agent_message="Done."),
    ],
    "codex-exec-json": [
        {"type": "thread.started", "thread_id": "s"},
        {"type": "turn.started"},
        codex_item("started", "a", command="make"),
        codex_item("completed", "a", command="make", exit_code=2, aggregated_output="No rule"),
        codex_item("completed", "b", command="ls", exit_code=0, aggregated_output="index.html"),
        codex_item("completed", "c", "agent_message", text="Done."),
        {"type": "turn.completed"},
    ],
    "gemini-chat": [
        GEMINI_HEADER,
        {"id": "u", "type": "user", "timestamp": at(0), "content": [{"text": PROMPT}]},
        {"id": "a", "type": "gemini", "timestamp": at(2), "content": ""},
        gemini_call("a", "make", "Output: No rule\nExit Code: 2\nProcess Group PGID: 7", 2),
        gemini_call("b", "ls", "Output: index.html\nProcess Group PGID: 8", 4),
        {"id": "c", "type": "gemini", "timestamp": at(9), "content": "Done."},
    ],
    "antigravity-transcript": [
        agy_step(0, "USER_INPUT", f"<USER_REQUEST>\n{PROMPT}\n</USER_REQUEST>\n…", "USER_EXPLICIT"),
        agy_calls(1, "make"),
        agy_step(2, "RUN_COMMAND", "\t\tThe command failed with exit code: 2\nNo rule"),
        agy_step(3, "CHECKPOINT", "{{ CHECKPOINT 0 }}", "SYSTEM"),
        agy_step(5, "GENERIC", "index.html", exit_code=0),
        agy_calls(4, "ls"),
        agy_step(9, "PLANNER_RESPONSE", "Done."),
    ],
    "antigravity-stream-json": [
        {"event": "init", "conversation_id": "s", "init": {}},
        agy_update(1, "checkpoint"),
        agy_tool(2, "make", "ACTIVE"),
        agy_tool(2, "make", "ACTIVE"),
        agy_tool(2, "make", output="The command exited with code 2.\nNo rule"),
        agy_tool(3, "ls", output="index.html"),
        agy_update(4, "agent_response", "ACTIVE", text_delta="Do"),
        agy_update(4, "agent_response", text_delta="ne."),
        {"event": "result", "result": {"status": "SUCCESS", "response": "Done."}},
    ],
    "atif": [
        atif(
            {"source": "user", "timestamp": at(0), "message": PROMPT},
            atif_call("make", "Exit code 2\nNo rule", 2, extra={"tool_result_is_error": True}),
            atif_call("ls", "index.html", 4),
            {"source": "agent", "timestamp": at(9), "message": "Done."},
        )
    ],
}
