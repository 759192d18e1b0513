import pytest

from tests.traces.samples import STREAM_INIT, at, claude_calls, claude_gets, claude_says, read


def result(**fields):
    return {"type": "result", "subtype": "success", **fields}


def prompt(words, second):
    return {"type": "user", "timestamp": at(second), "message": {"content": words}}


def test_a_reused_id_is_answered_at_its_latest_call(tmp_path):
    rows = [
        claude_calls("m1", "a", "never ran"),
        claude_calls("m2", "a", "ls"),
        claude_gets("a", "x"),
    ]
    first, second = read(tmp_path, rows, "tool_start")

    assert [end.id for end in read(tmp_path, rows, "tool_end")] == [second.id] != [first.id]


def test_a_sub_agents_events_carry_its_lane(tmp_path):
    inner = {"parent_tool_use_id": "task"}
    rows = [STREAM_INIT, claude_calls("m1", "task", "delegate")]
    rows += [claude_calls("m2", "a", "ls", **inner), claude_gets("a", "x", **inner)]

    lanes = [event.lane for event in read(tmp_path, [*rows, claude_gets("task", "y")])]
    assert lanes == [None, None, None, "task", "task", "task", None]


def test_the_context_includes_cached_tokens(tmp_path):
    assert read(tmp_path, [claude_calls("m", "a", "ls")], "model")[0].context_tokens == 100


@pytest.mark.parametrize(
    ("fields", "kinds"),
    [
        ({"is_error": True, "result": "Credit balance is too low"}, ["billing"]),
        ({"is_error": True, "terminal_reason": "prompt_too_long"}, ["context"]),
        ({"terminal_reason": "aborted_tools"}, []),
        ({"subtype": "error_max_turns"}, []),
    ],
)
def test_a_failed_result_is_no_success_whatever_its_subtype(fields, kinds, tmp_path):
    _, *errors, end = read(tmp_path, [STREAM_INIT, result(**fields)])

    assert ([error.kind for error in errors], end.ok) == (kinds, False)


def test_a_usage_limit_is_reported_once_with_its_reset_time(tmp_path):
    limit = {"status": "rejected", "resetsAt": 1777770000 + 3600}  # an hour after at(0)
    rows = [
        STREAM_INIT,
        {"type": "rate_limit_event", "rate_limit_info": limit},
        claude_says("m", {"type": "text", "text": "You've hit your limit"}, error="rate_limit"),
        result(is_error=True, result="You've hit your limit"),
    ]
    _, error, end = read(tmp_path, rows)

    assert (error.kind, error.retry_in_s, end.ok) == ("quota", 3600, False)


def test_a_retry_notice_keeps_its_kind_and_says_that_it_is_one(tmp_path):
    retry = {"type": "system", "subtype": "api_retry", "error_status": 401, "retry_delay_ms": 500}
    [error] = read(tmp_path, [STREAM_INIT, retry], "api_error")

    assert (error.kind, error.status, error.retry_in_s, error.will_retry) == (
        "auth",
        401,
        0.5,
        True,
    )


@pytest.mark.parametrize(
    ("status", "code", "window", "kind"),
    [
        (429, "long_context_credits_required", None, "billing"),
        (429, "usage_limit_reached", "five_hour", "quota"),
        (400, "org_disabled_credential", None, "refused"),
    ],
)
def test_its_error_code_decides_whatever_the_words(status, code, window, kind, tmp_path):
    limit = {"status": "rejected", "resetsAt": 1777770000 + 60, "rateLimitType": window}
    fields = {"error": "unknown", "api_error": code, "api_error_status": status}
    rows = [STREAM_INIT, {"type": "rate_limit_event", "rate_limit_info": limit}]
    rows += [claude_says("m", {"type": "text", "text": "New words."}, **fields)]
    [error] = read(tmp_path, rows, "api_error")

    assert (error.kind, error.status, error.message) == (kind, status, "New words.")
    assert error.retry_in_s == (60 if window else None)


def test_the_start_of_a_compaction_is_reported(tmp_path):
    rows = [{"type": "system", "subtype": "status", "status": s} for s in ("compacting", None)]

    signs = [event.sign for event in read(tmp_path, [STREAM_INIT, *rows], "alive")]
    assert signs == ["started", "compacting"]


def test_a_person_thinking_between_turns_is_not_the_agents_silence(tmp_path):
    rows = [prompt("Hi", 0), claude_says("m", {"type": "text", "text": "Hello"}, 3)]

    assert [end.t for end in read(tmp_path, [*rows, prompt("More", 3000)], "end")] == [3]


def test_rows_written_again_on_resuming_count_once(tmp_path):
    row = claude_calls("m", "a", "ls", uuid="u1")

    assert len(read(tmp_path, [row, row], "tool_start")) == 1
