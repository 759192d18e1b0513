import pytest

from tests.traces.samples import codex, codex_call, codex_item, read
from yaoki.traces.events import describe_call
from yaoki.traces.readers.codex_logs import parse_codex_result

SCRIPT = "Script completed\nWall time 0.1 seconds\nOutput:\n"


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (
            "Chunk ID: 9f\nProcess exited with code 0\nOutput:\nExit code: 1",
            ("Exit code: 1", True, 0),
        ),
        ("Chunk ID: 9f\nProcess running with session ID 4\nOutput:\n…", ("…", None, None)),
        ('{"output":"no","metadata":{"exit_code":127}}', ("no", False, 127)),
        (SCRIPT + '{"exit_code":0,"output":"a"}\n{"exit_code":3,"output":"b"}', ("a\nb", False, 3)),
        ("Script failed\nWall time 0 seconds\nOutput:\nTypeError", ("TypeError", False, None)),
        ("Plan updated", ("Plan updated", None, None)),
    ],
)
def test_a_result_is_read_from_its_header_and_loses_what_is_volatile(text, outcome):
    assert parse_codex_result(text) == outcome


@pytest.mark.parametrize(
    "text",
    ["apply_patch verification failed: no match", "unsupported call: x", "patch rejected by user"],
)
def test_a_call_that_never_ran_has_failed(text):
    assert parse_codex_result(text).ok is False


def test_a_script_shows_its_command_and_the_exit_code_that_it_left_out(tmp_path):
    source = 'text((await tools.exec_command({cmd: "echo \\"hi\\"; false"})).output)'
    rows = [
        codex("response_item", type="custom_tool_call", call_id="a", name="exec", input=source),
        codex("event_msg", type="item_completed", item={"exit_code": 1}),
        codex("response_item", type="custom_tool_call_output", call_id="a", output=SCRIPT + "hi"),
    ]
    *_, call, end = read(tmp_path, rows)

    assert (describe_call(call), end.exit_code) == ('echo "hi"; false', 1)


@pytest.mark.parametrize(
    ("calls", "folder"),
    [
        (['cmd: "make", workdir: "/web"'], "/web"),
        (['"workdir": "/web", "cmd": "make"', 'cmd: "ls", workdir: "/web"'], "/web"),
        (['cmd: "make", workdir: "/web"', 'cmd: "ls"'], None),
        (['cmd: "make", workdir: "/web"', 'cmd: "ls", workdir: "/api"'], None),
    ],
)
def test_a_script_shows_the_folder_that_all_its_commands_share(tmp_path, calls, folder):
    source = "".join(f"await tools.exec_command({{{call}}});" for call in calls)
    row = codex("response_item", type="custom_tool_call", call_id="a", name="exec", input=source)
    [call] = read(tmp_path, [row], "tool_start")

    assert call.args.get("workdir") == folder


def test_the_context_is_the_last_requests_and_is_forgotten_on_compaction(tmp_path):
    info = {"last_token_usage": {"input_tokens": 900}, "total_token_usage": {"input_tokens": 5000}}
    rows = [codex("event_msg", type="token_count", info=info), *codex_call("a", "ls", "")]
    rows += [codex("compacted"), *codex_call("b", "ls", "")]

    assert [reply.context_tokens for reply in read(tmp_path, rows, "model")] == [900, None]


def test_a_turn_that_failed_gives_its_error_and_then_its_end(tmp_path):
    error = {"message": "Try again in 2 hours.", "codex_error_info": "usage_limit_exceeded"}
    _, error, end = read(tmp_path, [codex("event_msg", type="task_complete", error=error)])

    assert (error.kind, error.retry_in_s, end.ok) == ("quota", 7200, False)


def test_edits_and_mcp_calls_are_calls_and_a_to_do_list_is_not(tmp_path):
    rows = [
        codex_item("completed", "a", "file_change", status="failed"),
        codex_item("completed", "b", "mcp_tool_call", tool="find", error={"message": "down"}),
        codex_item("completed", "c", "todo_list"),
    ]

    assert [call.tool for call in read(tmp_path, rows, "tool_start")] == ["file_change", "find"]
    assert [end.failed for end in read(tmp_path, rows, "tool_end")] == [True, True]


@pytest.mark.parametrize(
    ("info", "kind", "status"),
    [
        ("usage_limit_exceeded", "refused", None),
        ({"http_connection_failed": {"http_status_code": 401}}, "auth", 401),
        ("context_window_exceeded", "context", None),
    ],
)
def test_its_error_info_decides_whatever_the_words(info, kind, status, tmp_path):
    error = {"message": "New words.", "codex_error_info": info}
    [error] = read(tmp_path, [codex("event_msg", type="task_complete", error=error)], "api_error")

    assert (error.kind, error.status) == (kind, status)


def test_a_refused_websocket_is_a_retry_notice_and_no_bad_login(tmp_path):
    messages = [
        "Reconnecting... 2/5 (unexpected status 403 Forbidden: no, url: ws://localhost/responses)",
        "Reconnecting... 1/5 (unexpected status 401 Unauthorized: no, url: http://localhost)",
        "unexpected status 401 Unauthorized: no, url: http://localhost",
    ]
    rows = [{"type": "turn.started"}, *({"type": "error", "message": m} for m in messages)]

    errors = [(error.kind, error.will_retry) for error in read(tmp_path, rows, "api_error")]
    assert errors == [("other", True), ("auth", True), ("auth", None)]
