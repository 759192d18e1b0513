import pytest

from tests.watch.script import Script
from yaoki.traces.events import ApiError, Check, Compaction, End, Exit, Intervention, Output, Start
from yaoki.watch.verdicts import Blocked, Done, Wait


def test_a_process_that_stays_after_its_result_is_done_after_a_short_grace():
    run = Script()
    run.begin("serve")
    run.add(End, ok=True, text="Deployed.")
    run.live(5, "cpu")
    assert run.verdict() is None
    assert run.verdict(after=5) == Done()
    assert run.unfinished() is None


def test_further_work_takes_an_end_back():
    run = Script()
    run.add(End, ok=True)
    run.call("ls")
    assert run.verdict(after=60) is None


@pytest.mark.parametrize(("ok", "code"), [(True, 1), (False, 0), (None, -9)])
def test_a_failed_turn_or_a_bad_exit_is_a_death(ok, code):
    run = Script()
    run.add(End, ok=ok)
    run.add(Exit, code=code)
    assert run.verdict().mode == "session_dead"
    assert run.stops() == [("session_dead", 0)]


def test_exit_0_with_no_output_and_no_work_is_not_a_success():
    run = Script()
    run.add(Exit, after=3, code=0)
    assert run.verdict() == Done()
    assert run.unfinished().mode == "unfinished"
    assert run.unfinished(changed_files=True) is None
    assert run.stops() == [("unfinished", 0)]


@pytest.mark.parametrize(("calls", "code"), [(5, 0), (1, 126)])
def test_an_agent_that_stops_its_own_loop_and_exits_0_is_not_a_success(calls, code):
    run = Script()
    for _ in range(calls):
        run.call("make", "no", code)
    run.add(End, ok=True)
    run.add(Exit, code=0)
    assert run.unfinished(changed_files=True).mode == "unfinished"
    assert run.stops() == [("unfinished", calls)]


def test_fine_words_do_not_excuse_a_loop_that_ended_between_two_polls():
    run = Script()
    for _ in range(50):
        run.call("make", "no", 2)
    run.add(End, ok=True, text="All done!")
    assert "ended in a loop" in run.unfinished().evidence


def test_a_reply_after_a_few_failures_is_taken_at_its_word():
    run = Script()
    for _ in range(4):
        run.call("make", "no", 2)
    run.add(End, ok=True, text="The build is broken upstream; here is why.")
    assert run.unfinished() is None


def test_the_check_has_the_last_word():
    run = Script()
    run.add(Exit, code=0)
    run.add(Check, ok=False, output="smoke: 404 on /")
    assert "smoke: 404 on /" in run.unfinished(changed_files=True).evidence
    run.add(Intervention, mode="unfinished", tier=1)
    assert run.verdict() is None
    run.add(Exit, code=0)
    run.add(Check, ok=True)
    assert run.unfinished() is None
    assert run.stops() == [("unfinished", 0)]


@pytest.mark.parametrize(
    ("kind", "remedy"), [("auth", "Renew"), ("billing", "Top it up"), ("no_model", "`model`")]
)
def test_an_expired_login_blocks_at_once_and_says_what_to_do(kind, remedy):
    run = Script()
    run.add(ApiError, kind=kind, message="no")
    assert isinstance(run.verdict(), Blocked)
    assert remedy in run.verdict().evidence
    run.add(Exit, code=1)
    assert run.stops() == []


@pytest.mark.parametrize("kind", ["rate_limit", "quota", "overloaded"])
def test_a_usage_limit_is_waited_out_until_its_reset(kind):
    run = Script()
    run.add(ApiError, kind=kind, retry_in_s=7200)
    run.add(End, ok=False)
    run.add(Exit, code=1)
    assert run.verdict() == Wait(run.verdict().evidence, 7200)
    run.add(Intervention, after=7201, mode="waiting")
    run.call("ls")
    assert run.stops() == []
    assert [found.mode for found in run.replay().outages] == ["waiting"]


def test_an_error_from_before_the_last_reply_does_not_explain_a_death():
    run = Script()
    run.add(ApiError, kind="rate_limit")
    run.reply("Back.")
    run.add(Exit, code=1)
    assert run.verdict().mode == "session_dead"


def test_the_agents_own_retries_are_not_charged_and_never_a_stall():
    run = Script(model_s=100)
    run.call("ls")
    run.add(ApiError, after=90, kind="overloaded", retry_in_s=500)
    assert run.verdict(after=600) is None
    assert isinstance(run.verdict(after=601), Wait)
    run.reply("Back.", after=550)
    assert run.verdict(after=99) is None


def test_retrying_for_ever_ends_in_a_wait():
    run = Script(model_s=100)
    for _ in range(50):
        run.add(ApiError, after=10, kind="rate_limit", retry_in_s=10)
    assert isinstance(run.verdict(), Wait)


def test_other_retry_notices_are_not_signs_of_life():
    run = Script(model_s=100)
    run.call("ls")
    for _ in range(11):
        run.add(ApiError, after=10, message="stream cut")
    assert run.verdict().mode == "stalled"


def test_a_context_error_is_bloat_unless_the_agent_compacts_promptly():
    run = Script()
    run.add(ApiError, kind="context")
    assert run.verdict(after=60) is None
    assert run.verdict(after=100).mode == "context_bloat"
    assert run.stops() == [("context_bloat", 0)]
    run.add(Compaction, after=60)
    assert run.verdict(after=100) is None


def test_a_nearly_full_window_is_bloat_once_a_session():
    run = Script(window=1000)
    run.reply("a", context_tokens=920)
    run.reply("b", context_tokens=999, lane="helper")
    assert run.verdict() is None
    for _ in range(2):
        for tokens in range(930, 990, 10):
            run.reply(f"{tokens}", context_tokens=tokens)
        run.add(Start, context_window=1000)
        assert run.verdict() is None
    assert run.stops() == [("context_bloat", 0)] * 2


@pytest.mark.parametrize(("file", "stops"), [("same", [("context_bloat", 3)]), ("part{n}", [])])
def test_compacting_again_and_again_is_bloat_only_with_no_new_work(file, stops):
    run = Script()
    for n in range(3):
        run.call(f"cat {file.format(n=n)}", "a great deal")
        run.add(Compaction)
    assert run.stops() == stops


@pytest.mark.parametrize(
    ("kind", "finding"),
    [("quota", "waiting"), ("context", "context_bloat"), ("other", "unfinished")],
)
def test_exit_0_right_after_a_model_error_is_no_success_unless_the_check_passes(kind, finding):
    run = Script()
    run.add(ApiError, kind=kind)
    run.add(Output, after=1, text="giving up")
    run.add(Exit, code=0)
    assert getattr(run.unfinished(changed_files=True), "mode", "waiting") == finding
    run.add(Check, ok=False)
    assert getattr(run.unfinished(), "mode", "waiting") == finding
    run.add(Check, ok=True)
    assert run.unfinished() is None


@pytest.mark.parametrize(("event", "after"), [(Output, 31), (End, 1)])
def test_a_command_need_not_report_the_retry_that_worked(event, after):
    run = Script()
    run.add(ApiError, kind="rate_limit", retry_in_s=30)
    run.add(event, after, text="The report is written.", ok=True)
    run.add(Exit, code=0)
    assert run.unfinished() is None


def test_a_refused_key_is_lifted_by_a_call_and_not_by_words():
    run = Script()
    run.add(ApiError, kind="auth")
    run.reply("Invalid API key.")
    run.add(ApiError, kind="overloaded")
    assert isinstance(run.verdict(), Blocked)
    run.call("ls")
    assert run.verdict() is None


def test_a_sub_agents_unknown_model_is_its_parents_business():
    run = Script()
    run.add(ApiError, kind="no_model", lane="helper")
    assert run.verdict() is None


def test_a_command_has_seconds_to_show_that_it_is_compacting():
    run = Script()
    run.add(Start, agent="command")
    run.add(ApiError, after=20, kind="context")
    assert run.verdict(after=5) is None
    assert run.verdict(after=6).mode == "context_bloat"
    run.live(88, "stream", every=4)
    assert run.verdict() is None
    assert run.verdict(after=3).mode == "context_bloat"
