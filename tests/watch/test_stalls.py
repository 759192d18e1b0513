import pytest

from tests.watch.script import Script
from yaoki.traces.events import Alive, Beat, Intervention, Output, Wake
from yaoki.watch.limits import Limits

DEFAULTS = Limits()


def test_an_agent_that_never_prints_a_byte_meets_the_start_up_limit():
    run = Script()
    assert run.verdict(after=DEFAULTS.startup_s) is None
    assert "startup_s of 480 s" in run.verdict(after=DEFAULTS.startup_s + 1).evidence


@pytest.mark.parametrize("sign", ["started", "stream"])
def test_a_dead_reply_stream_is_caught_within_300_s_with_the_poll(sign):
    run = Script()
    run.add(Alive, sign=sign)
    assert run.verdict(after=200) is None
    assert run.verdict(after=300 - DEFAULTS.poll_s).mode == "stalled"


@pytest.mark.parametrize("sign", ["log", "stream"])
def test_a_second_sign_of_life_counts_up_to_a_hard_limit(sign):
    run = Script(model_s=100)
    run.call("ls")
    run.live(400, sign)
    assert run.stops() == []
    assert "no progress" in run.verdict(after=1).evidence


def test_a_quiet_tool_has_its_own_limit():
    run = Script(tools={"fetch": 60})
    call = run.begin("make world")
    assert run.verdict(after=11 * 60) is None
    assert "Call 1, Bash `make world`" in run.verdict(after=1801).evidence
    run.finish(call)
    run.begin("page", tool="fetch")
    assert "tools.fetch of 60 s" in run.verdict(after=61).evidence


def test_a_busy_tool_is_alive_up_to_busy_s():
    run = Script(tool_s=60, busy_s=600)
    run.begin("train")
    run.live(600, "cpu")
    assert run.stops() == []
    assert "busy_s" in run.verdict(after=1).evidence


def test_a_sub_agent_may_work_for_hours_while_its_parent_is_idle():
    run = Script()
    run.begin({"prompt": "survey"}, tool="Task")
    for n in range(20):
        run.call(f"build {n}", "built", takes=11 * 60, lane="helper")
    assert run.stops() == []


def test_a_busy_background_call_does_not_hide_a_hung_model():
    run = Script()
    run.begin("serve")
    run.call("curl localhost", "hello")
    run.live(290, "cpu")
    assert run.judge.tool_is_open
    assert "The model, after call 2" in run.verdict().evidence


def test_a_model_that_has_replied_may_await_a_busy_background_call():
    run = Script()
    run.begin("make world")
    run.reply("Waiting for the build.")
    run.live(3000, "cpu")
    assert run.stops() == []


def test_what_a_finished_sub_agent_left_open_does_not_hide_a_hung_model():
    run = Script()
    task = run.begin({"prompt": "survey"}, tool="Task")
    run.begin("ls", lane="helper")
    run.finish(task, "surveyed")
    assert run.verdict(after=290).mode == "stalled"


def test_after_sleep_the_gap_is_not_charged_and_the_network_has_a_moment():
    run = Script(model_s=100)
    run.call("ls")
    run.add(Wake, after=99, gap_s=15 * 60)
    assert run.verdict(after=DEFAULTS.wake_s) is None
    assert run.verdict(after=DEFAULTS.wake_s + 1).mode == "stalled"


def test_a_nudged_process_has_time_to_load_however_short_model_s_is():
    run = Script(model_s=2)
    run.begin("sleep 1000")
    run.add(Intervention, after=2000, mode="stalled", tier=1)
    assert not run.judge.tool_is_open
    assert run.verdict(after=30) is None
    assert run.verdict(after=31).mode == "stalled"
    run.add(Alive, after=10, sign="started")
    assert run.verdict(after=3).mode == "stalled"


def test_without_times_nothing_is_overdue():
    run = Script(timed=False)
    run.call("ls")
    assert run.verdict(after=1e6) is None


@pytest.mark.parametrize(("stage", "limit"), [("tool_call", 50), ("planning", 10)])
def test_a_beat_is_judged_by_the_limit_of_its_stage(stage, limit):
    run = Script(model_s=10, tool_s=50)
    for step in range(1, 31):
        run.add(Beat, after=9, stage=stage, step_idx=step, last_tool="rsync")
    assert run.judge.progress == run.judge.pulse.step_idx == 30
    assert run.verdict(after=limit) is None
    assert "Step 30" in run.verdict(after=limit + 1).evidence


def test_a_timer_beat_keeps_the_session_alive_but_hides_no_stall():
    run = Script(model_s=100, heartbeat_s=30)
    run.add(Beat, stage="planning", step_idx=1)
    run.live(60, "heartbeat")
    assert run.verdict(after=30) is None
    assert run.verdict(after=31).mode == "session_dead"
    run.live(45, "heartbeat")
    assert run.verdict().mode == "stalled"


def test_changing_stage_for_ever_on_one_step_is_a_stall():
    run = Script(model_s=10)
    for stage in ["planning", "llm_response"] * 10:
        run.add(Beat, after=5, stage=stage, step_idx=3)
    assert run.verdict().mode == "stalled"


def test_a_restarted_command_may_retrace_its_steps_but_that_is_no_progress():
    run = Script(model_s=10)
    for _ in range(2):
        for step in range(1, 21):
            run.add(Beat, after=9, stage="planning", step_idx=step)
        run.add(Intervention, mode="stalled", tier=1)
    assert run.stops() == []
    assert run.judge.progress == 20


def test_rising_steps_are_no_progress_for_a_command_that_reports_its_calls():
    run = Script()
    for step in range(1, 8):
        run.call("ls", "a")
        run.add(Beat, stage="planning", step_idx=step)
        run.add(Output, text=f"step {step}")
    assert run.judge.progress == 1
    assert run.verdict().mode == "looping"


def test_a_plain_command_is_healthy_while_it_prints_new_lines():
    run = Script(model_s=10, busy_s=100)
    for n in range(100):
        run.add(Output, after=9, text=f"copied {n} files\n")
    assert run.stops() == []
    assert run.verdict(after=11).mode == "stalled"


@pytest.mark.parametrize("busy", [True, False])
def test_a_plain_command_may_be_busy_or_repeat_itself_up_to_busy_s(busy):
    run = Script(model_s=10, busy_s=100)
    run.add(Output, text="00:00 retrying\n")
    for n in range(20):
        if busy:
            run.live(5, "cpu")
        else:
            run.add(Output, after=5, text=f"00:{n:02} retrying\n" * (n + 1))
    assert run.stops() == []
    assert run.judge.progress == 1
    assert "busy_s" in run.verdict(after=1).evidence
