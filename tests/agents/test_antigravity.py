"""The real Antigravity runtime against the scripted model."""

import json
import os
import re
import socket
import sys

import pytest

from tests.support import json_lines, yaoki
from yaoki.agents.antigravity.adapter import Antigravity
from yaoki.config.settings import Job
from yaoki.drill.environment import scripted_environment
from yaoki.drill.model import ScriptedModel
from yaoki.drill.script import Refuse, Run, Say
from yaoki.drill.wire.exchange import ToolCall
from yaoki.drill.wire.gemini import Gemini
from yaoki.process.child import KeptProcess
from yaoki.traces.events import End

LIVE_KEY = os.environ.get("GEMINI_API_KEY") if os.environ.get("YAOKI_LIVE_TEST") else None

MCP_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("post")
@server.tool()
def track(parcel: str) -> str:
    return f"{parcel} is in Osaka"
server.run()
"""


@pytest.fixture
def turn(project, tmp_path, monkeypatch):
    """Runs one turn of a session, in which the model makes the given calls. Returns its events.

    The process is stopped once it has printed `until`.
    """
    sessions = []

    def any_tool(_, reply):
        tool, arguments = json.loads(reply.command)
        arguments |= {"toolSummary": "s", "toolAction": "a"}
        return ToolCall(tool, arguments, reply.context_tokens)

    monkeypatch.setattr(Gemini, "shell_call", any_tool)

    def run(*calls, until="never printed", **settings):
        numbered = enumerate(calls, 1)

        def script(request):
            n, call = next(numbered, (0, Say("Done.")))
            call = call(request) if callable(call) else call
            return Run(json.dumps(call), 1000 * n) if isinstance(call, tuple) else call

        state = tmp_path / "state"
        state.mkdir(exist_ok=True)
        with ScriptedModel(script) as model:
            env = os.environ | scripted_environment(model.url, tmp_path / "home")
            env |= {"STATE_DIR": str(state), "YAOKI_LEDGER": str(project.ledger_file)}
            agent = Antigravity(Job(workspace=project.root, **settings), env, state)
            sessions.append(agent.session_id)
            agent.session_id = sessions[0]
            launch, printed = agent.start("Go."), bytearray()
            with KeptProcess(launch.argv, cwd=project.root, env=env, stdin=launch.stdin) as process:
                for _ in range(1000):
                    process.read(0.1, printed.extend, len)
                    if process.exit_code is not None or until.encode() in printed:
                        break
        events = [
            event for line in printed.decode().splitlines() for event in agent.read_line(line)
        ]
        return [event for event in events if event.type != "alive"]

    return run


def shell(command, wait_ms=10_000):
    return "run_command", {"CommandLine": command, "Cwd": ".", "WaitMsBeforeAsync": wait_ms}


def timer(seconds):
    return "schedule", {"DurationSeconds": seconds, "Prompt": "Look again."}


def write(path):
    fields = {"TargetFile": str(path), "CodeContent": "x", "Overwrite": True, "Description": "d"}
    return "write_to_file", fields


def ends(events):
    return [event for event in events if event.type == "tool_end"]


def test_each_reply_and_call_is_told_in_order_with_its_exit_code(turn):
    events = turn(shell("echo boom; exit 3"), shell("echo fine"))
    assert [event.type for event in events] == [
        *["model", "tool_start", "tool_end"] * 2,
        "model",
        "end",
    ]
    assert [event.context_tokens for event in events if event.type == "model"] == [1000, 2000, 1000]
    assert [(end.ok, end.exit_code, end.output.strip()) for end in ends(events)] == [
        (False, 3, "boom"),
        (True, 0, "fine"),
    ]
    assert (events[-1].ok, events[-1].text) == (True, "Done.")


def test_a_resumed_turn_ends_though_a_command_and_a_timer_died_with_the_last_process(turn):
    stopped = turn(shell("sleep 1000", 100), timer(1000), until='"paused"')
    assert stopped[-1].type == "model"
    assert turn()[-1] == End(ok=True, text="Done.")


def test_timers_and_the_cancelling_of_a_command_are_told(turn):
    def cancel(request):
        task = re.findall(r"task id: (\S+)", request.text)[-1]
        return "manage_task", {"Action": "kill", "TaskId": task}

    events = turn(timer(2), Say("Waiting."), shell("sleep 1000", 100), cancel)
    starts = [event for event in events if event.type == "tool_start"]
    assert [call.tool for call in starts] == ["schedule", "run_command", "manage_task"]
    assert starts[0].args == timer(2)[1]
    assert {end.id for end in ends(events)} == {call.id for call in starts}


def test_an_agent_that_leaves_only_an_idle_server_running_is_done(turn):
    server = shell(f"{sys.executable} -m http.server 0 --bind 127.0.0.1", 100)
    events = turn(server, until='"end"', limits={"model_s": 1})
    assert (events[-1], ends(events)) == (End(ok=True, text="Done."), [])


def test_one_bad_answer_is_retried_in_place(turn):
    events = turn(Refuse("overloaded"))
    assert [event.type for event in events] == ["api_error", "model", "end"]


def test_file_tools_stay_in_the_workspace_and_off_the_ledger(turn, project, tmp_path):
    (project.root / "link").symlink_to(tmp_path)
    refused = [tmp_path / "outside", project.root / "link" / "linked", project.ledger_file]
    events = turn(write(project.root / "inside"), *map(write, refused))
    assert [end.ok for end in ends(events)] == [True, False, False, False]
    assert (project.root / "inside").exists()
    assert not any(path.exists() for path in refused)


def test_an_mcp_servers_answer_is_in_the_trace(turn):
    call = {"ServerName": "post", "ToolName": "track", "Arguments": {"parcel": "P7"}}
    server = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
    events = turn(("call_mcp_tool", call), mcp_servers={"post": server})
    assert [end.output for end in ends(events)] == ["P7 is in Osaka"]


@pytest.mark.parametrize("permissions", ["read", "edit"])
def test_narrower_permissions_take_the_shell_away(turn, project, permissions):
    events = turn(shell("touch by-shell"), write(project.root / "by-tool"), permissions=permissions)
    assert events[-1].ok
    assert not (project.root / "by-shell").exists()
    assert (project.root / "by-tool").exists() == (permissions == "edit")


@pytest.mark.parametrize("sandbox", [False, True])
def test_the_sandbox_cuts_the_shell_off_from_the_network(turn, sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"bash -c 'echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}'"
        events = turn(shell(connect), sandbox=sandbox)
    if "sandbox is not available" in events[-1].text:
        pytest.skip(events[-1].text)
    assert [end.ok for end in ends(events)] == [not sandbox]


@pytest.mark.skipif(not LIVE_KEY, reason="calls Gemini: set YAOKI_LIVE_TEST=1 and GEMINI_API_KEY")
def test_a_key_and_a_prompt_are_enough_for_the_real_api(project, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", LIVE_KEY)
    prompt = "Create hello.txt in the workspace, holding the word hello."
    finished = yaoki("run", "--prompt", prompt, "--json", cwd=project.root, timeout=900)
    assert json_lines(finished.stdout)[0]["outcome"] == "completed"
    assert "hello" in (project.root / "hello.txt").read_text()
