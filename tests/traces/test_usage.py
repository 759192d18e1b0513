"""The usage of each model call, from rows shaped as Claude Code and Codex write them."""

from yaoki.traces.events import Usage
from yaoki.traces.readers.loose_json import Node
from yaoki.traces.readers.usage import ClaudeUsage, CodexUsage

CALL = Usage(model="m", input_tokens=1110, cached_tokens=1000, cache_write_tokens=100)


def reply(reply_id="a", output=1):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 1000, "output_tokens": output}
    return {"id": reply_id, "model": "m", "usage": usage | {"cache_creation_input_tokens": 100}}


def stream(kind, **fields):
    return {"type": "stream_event", "event": {"type": kind, **fields}}


def read(reader, *rows):
    return [usage for row in rows for usage in reader.read(Node(row))]


def used(**fields):
    return CALL.model_copy(update=fields)


def test_a_streamed_reply_counts_once_with_its_final_output():
    block = {"type": "assistant", "message": reply()}
    start = stream("message_start", message=reply())
    delta = stream("message_delta", usage={"output_tokens": 300})
    found = read(ClaudeUsage(), start, block, block, delta, stream("message_stop"), block)
    assert found == [used(output_tokens=300)]


def test_a_reply_that_was_cut_off_counts_and_so_does_its_unstreamed_retry():
    retry = {"type": "assistant", "message": reply("b", 50)}
    rows = [stream("message_start", message=reply()), retry, {"type": "result"}]
    assert read(ClaudeUsage(), *rows) == [used(output_tokens=50), used(output_tokens=1)]


def test_a_sub_agent_counts_from_its_own_file_alone():
    printed = {"type": "assistant", "parent_tool_use_id": "t", "message": reply()}
    logged = [{"type": "assistant", "agentId": "x", "message": reply(output=n)} for n in (1, 300)]
    assert read(ClaudeUsage(), printed, *logged) == [
        used(output_tokens=1, lane="x"),
        Usage(model="m", output_tokens=299, lane="x"),
    ]


def test_claudes_total_is_taken_unless_it_is_a_guess():
    def result(basis):
        models = {"m": {"costBasis": basis}}
        return {"type": "result", "subtype": "success", "total_cost_usd": 2, "modelUsage": models}

    assert read(ClaudeUsage(), result("list"), result("unknown")) == [Usage(session_cost_usd=2)]


def record(response, thread="s", session="s"):
    usage = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 5}
    ids = {"response_id": response, "thread_id": thread, "session_id": session}
    return {"type": "token_usage_record", "payload": {**ids, "model": "m", "usage": usage}}


def token_count(total):
    info = {"total_token_usage": {"input_tokens": total}, "last_token_usage": {"input_tokens": 100}}
    return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}


def test_a_codex_response_counts_once():
    found = read(CodexUsage(), record("r"), token_count(100), record("r"))
    assert found == [Usage(model="m", input_tokens=100, cached_tokens=60, output_tokens=5)]


def test_an_older_codex_counts_each_change_of_its_total():
    context = {"type": "turn_context", "payload": {"model": "m"}}
    found = read(CodexUsage(), context, token_count(100), token_count(100), token_count(200))
    assert found == [Usage(model="m", input_tokens=100)] * 2


def test_of_codexs_other_files_only_the_sessions_sub_agents_count():
    reader = CodexUsage()
    rows = [record("1", "child"), record("2", "other", "other"), record("3")]
    assert [each.lane for row in rows for each in reader.read_other(Node(row), "s")] == ["child"]
