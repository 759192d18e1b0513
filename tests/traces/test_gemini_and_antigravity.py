from tests.traces.samples import (
    GEMINI_HEADER,
    SAMPLES,
    agy_calls,
    agy_step,
    agy_tool,
    gemini_call,
    read,
)
from yaoki.traces.events import describe_call
from yaoki.traces.readers.gemini_logs import GeminiChat
from yaoki.traces.readers.loose_json import Node


def commands(folder, rows):
    return [describe_call(call) for call in read(folder, rows, "tool_start")]


def test_a_gemini_chat_is_read_as_its_changes_leave_it(tmp_path):
    a, b, c, d = (gemini_call(name, name, "") for name in "abcd")

    assert commands(tmp_path, [GEMINI_HEADER, a, b, c, {"$rewindTo": "b"}, d]) == ["a", "d"]
    assert commands(tmp_path, [GEMINI_HEADER, a, {"$set": {"messages": [b]}}, c]) == ["b", "c"]
    assert commands(tmp_path, [GEMINI_HEADER, a, b, {"$patch": {"removeIds": ["a"]}}]) == ["b"]


def test_an_older_gemini_chat_is_one_document(tmp_path):
    document = {**GEMINI_HEADER, "messages": SAMPLES["gemini-chat"][1:]}

    assert commands(tmp_path, [document]) == ["make", "ls"]


def test_an_exit_code_that_a_command_printed_is_no_failure(tmp_path):
    rows = [
        gemini_call("a", "cat log", "Output: \nExit Code: 1\nthe end\nProcess Group PGID: 7"),
        gemini_call("b", "log", "one\nExit Code: 1", name="read_file"),
        gemini_call("c", "log", "File not found", name="read_file", status="error"),
    ]
    assert [end.failed for end in read(tmp_path, rows, "tool_end")] == [False, False, True]

    rows = [agy_calls(1, "cat log"), agy_step(2, "GENERIC", "log: The command exited with code 1")]
    assert [end.failed for end in read(tmp_path, rows, "tool_end")] == [False]


def test_a_call_with_no_result_does_not_take_a_later_calls(tmp_path):
    rows = [agy_calls(1, "a", "killed"), agy_step(2, "GENERIC"), agy_calls(4, "c")]
    rows += [agy_step(5, "GENERIC", status="ERROR")]
    a, _, c = read(tmp_path, rows, "tool_start")

    ends = [(end.id, end.failed) for end in read(tmp_path, rows, "tool_end")]
    assert ends == [(a.id, False), (c.id, True)]


def test_a_long_transcript_keeps_its_order(tmp_path):
    rows = [
        row for n in range(100) for row in (agy_step(2 * n + 1, "GENERIC"), agy_calls(2 * n, n))
    ]

    assert len(read(tmp_path, rows, "tool_end")) == 100


def test_a_model_error_and_a_later_checkpoint_are_not_results(tmp_path):
    rows = [
        agy_step(1, "ERROR_MESSAGE", "Try later", "SYSTEM", error_code=503),
        agy_step(2, "CHECKPOINT", "{{ CHECKPOINT 1 }}", "SYSTEM"),
    ]
    _, error, compaction = read(tmp_path, rows)

    assert (error.kind, compaction.type) == ("overloaded", "compaction")


def test_the_time_until_a_person_types_again_is_not_the_agents_silence(tmp_path):
    rows = [agy_calls(0, "rm x"), agy_step(1, "ERROR_MESSAGE"), agy_step(3000, "USER_INPUT")]

    assert [end.t for end in read(tmp_path, rows, "end")] == [0]


def test_a_denied_step_in_the_stream_has_failed(tmp_path):
    [end] = read(tmp_path, [agy_tool(2, "rm x", "ERROR", error={"message": "denied"})], "tool_end")

    assert (end.failed, end.output) == (True, "denied")


def test_a_hooks_text_does_not_hide_gemini_clis_exit_code():
    output = "Output: no file\nExit Code: 1\n\n<hook_context>Try the other path.</hook_context>"
    result = [{"functionResponse": {"response": {"output": output}}}]
    call = {"name": "run_shell_command", "status": "success", "result": result}
    *_, end = GeminiChat().read_all([Node({"id": "1", "type": "gemini", "toolCalls": [call]})])
    assert (end.exit_code, end.output) == (1, "Output: no file\nExit Code: 1")
