import pytest

from tests.watch.script import Script
from yaoki.traces.events import HELD_MARK, ApiError, Check, End, Exit, Intervention, Output
from yaoki.watch.verdicts import Blocked, Wait


def test_an_error_that_the_job_names_is_waited_out_and_never_climbs_the_ladder():
    run = Script(wait_on=["HTTP 503"])
    for n in range(30):
        run.call(f"report --part {n}", "sending\nHTTP 503 from reports\nbye", 22)
    assert run.stops() == []
    assert run.verdict().evidence == "An output matches the job's wait_on: HTTP 503 from reports"


def test_a_named_error_between_new_results_is_nothing_to_wait_for():
    run = Script(wait_on=["503"])
    for n in range(10):
        run.call("report", "503", 22)
        assert run.verdict() is None
        run.call(f"cat {n}", "text")


def test_a_command_that_dies_of_a_named_error_is_waited_for():
    run = Script(wait_on=["503"])
    run.add(Output, text="reports: 503")
    run.add(Output, text="giving up")
    run.add(Exit, code=1)
    assert isinstance(run.verdict(), Wait)


def test_an_error_that_the_job_names_as_blocking_blocks_at_once():
    run = Script(blocked_on=["^licence expired"])
    run.call("solve", "starting\nlicence expired", 1)
    assert isinstance(run.verdict(), Blocked)


def test_words_in_a_tools_output_are_not_the_agents_errors():
    run = Script()
    run.call("curl api", "429 rate limit; 401 invalid API key; context too long", 22)
    assert run.verdict() is None
    run.add(Exit, code=1)
    assert run.verdict().mode == "session_dead"


@pytest.mark.parametrize(
    ("kind", "remedy"), [("auth", "Renew"), ("billing", "Add some"), ("no_model", "`model`")]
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
    assert run.verdict().seconds == 7200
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


def test_an_agents_own_retries_are_cut_short_after_refusal_s():
    run = Script(refusal_s=20)
    run.call("ls", "a")
    for delay_s in (1, 2, 4, 8):
        run.add(ApiError, delay_s, kind="rate_limit", will_retry=True)
        assert run.verdict() is None
    run.add(ApiError, 16, kind="rate_limit", will_retry=True)
    assert (run.verdict().kind, run.verdict().errors) == ("rate_limit", 5)


@pytest.mark.parametrize(("delay_s", "named_s"), [(37, None), (3600, 3600)])
def test_an_agents_own_backoff_is_not_taken_for_the_time_of_a_reset(delay_s, named_s):
    run = Script(refusal_s=20)
    for after_s in (1, 8, 16):
        run.add(ApiError, after_s, kind="rate_limit", will_retry=True, retry_in_s=delay_s)
    assert run.verdict().seconds == named_s


def test_a_held_call_is_no_failure_and_matches_no_pattern():
    run = Script(blocked_on=["licence expired"])
    for n in range(12):
        run.call(f"solve {n}", f"{HELD_MARK} It failed with: licence expired", 1)
    assert (run.verdict(), run.replay().failed_calls) == (None, 0)


def test_errors_with_progress_between_are_not_one_long_refusal():
    run = Script(refusal_s=20)
    for name in ("north", "south", "east", "west"):
        run.add(ApiError, 15, kind="rate_limit")
        assert run.verdict() is None
        run.add(Output, 1, text=f"wrote the {name} report")
