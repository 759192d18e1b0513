import pytest

from tests.watch.script import Script
from yaoki.config.limits import Limits
from yaoki.traces.events import Alive, ApiError, Beat, Check, Intervention, Output, Wake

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


def test_rising_steps_do_not_hide_a_loop_in_reported_calls():
    run = Script()
    for step in range(0, 70, 10):
        run.call("ls", "a")
        for more in range(10):
            run.add(Beat, after=1, stage="planning", step_idx=step + more)
        run.add(Output, text=f"step {step}")
    assert run.judge.progress == 1
    assert run.verdict().mode == "looping"


def test_a_plain_command_is_healthy_while_it_prints_new_lines():
    run = Script(model_s=10, busy_s=100)
    for n in range(100):
        run.add(Output, after=9, text=f"copied {n} files\n")
    assert run.stops() == []
    assert run.verdict(after=11).mode == "stalled"


@pytest.mark.parametrize("prints", [True, False])
def test_a_plain_command_may_be_busy_up_to_busy_s_whatever_it_repeats(prints):
    run = Script(model_s=10, wait_s=20, busy_s=100)
    run.add(Output, text="00:00 retrying\n")
    for n in range(20):
        run.live(5, "cpu")
        if prints:
            run.add(Output, text=f"00:{n:02} retrying\n" * (n + 1))
    assert run.stops() == []
    assert run.judge.progress == 1
    assert "busy_s" in run.verdict(after=1).evidence


@pytest.mark.parametrize(
    ("line", "limit", "seconds"),
    [
        ("ERROR: could not connect", "model_s", 10),
        ("waiting for the lock", "wait_s", 50),
        ("still syncing, 0 errors, failed=0", "wait_s", 50),
    ],
)
def test_an_idle_command_may_repeat_an_error_for_less_time_than_other_lines(line, limit, seconds):
    run = Script(model_s=10, wait_s=50)
    for n in range(seconds + 2):
        assert run.verdict() is None
        run.add(Output, after=1, text=f"2026-05-03 01:12:{n:02} {line}")
    assert f"over {limit} of {seconds} s" in run.verdict().evidence


def test_a_command_that_reports_one_call_and_then_only_beats_is_healthy():
    run = Script(model_s=10)
    run.call("ls", "a")
    for step in range(1, 101):
        run.add(Beat, after=5, stage="planning", step_idx=step)
    assert run.stops() == []
    assert run.judge.progress > 90
    assert run.verdict(after=11).mode == "stalled"


def test_one_beat_after_a_nudge_is_no_progress_for_a_command_that_reports_its_calls():
    run = Script(model_s=10)
    run.call("ls", "a")
    run.add(Beat, stage="planning", step_idx=1)
    run.add(Intervention, after=11, mode="stalled", tier=1, in_place=True)
    run.add(Beat, stage="planning", step_idx=2)
    assert run.judge.progress == 1


def test_beats_between_the_looks_do_not_stretch_a_wait():
    run = Script(model_s=10, wait_s=200)
    for step in range(100):
        if step % 10 == 0:
            run.call("kubectl get pods", "pending")
        run.add(Beat, after=5, stage="planning", step_idx=step)
    assert "wait_s" in run.replay().interventions[0].evidence


def test_an_idle_background_call_has_its_tools_limit_and_then_the_check_is_asked():
    run = Script(model_s=10, tools={"schedule": 600})
    run.begin({"DurationSeconds": 500}, tool="schedule")
    run.reply("Waiting.")
    assert run.verdict(after=600) is None
    assert "tools.schedule" in run.verdict(after=601).evidence
    assert run.verdict(after=601).may_be_done


@pytest.mark.parametrize(("passes", "stops"), [(True, []), (False, [("stalled", 1)])])
def test_replay_knows_that_the_check_came_before_the_stall(passes, stops):
    run = Script(tool_s=60)
    run.begin("tail -f log")
    run.reply("Done.")
    run.add(Check, after=65, ok=passes)
    assert run.stops() == stops


@pytest.mark.parametrize("sign", ["woken", "stream"])
def test_a_model_that_hangs_once_it_is_woken_has_only_model_s(sign):
    run = Script(model_s=10)
    run.begin("serve")
    run.add(Alive, sign="paused")
    run.add(Alive, after=100, sign=sign)
    assert run.stops() == []
    assert "model_s" in run.verdict(after=11).evidence


@pytest.mark.parametrize(
    ("limits", "mode"), [({"heartbeat_s": 3}, "session_dead"), ({"model_s": 3}, "stalled")]
)
def test_a_nudge_to_a_living_process_keeps_its_timers_and_gives_no_time_to_load(limits, mode):
    run = Script(**limits)
    run.add(Beat, stage="planning", step_idx=1)
    run.add(Intervention, after=4, mode=mode, tier=1, in_place=True)
    run.add(Alive, after=2, sign="nudged")
    assert run.verdict(after=3) is None
    assert run.verdict(after=4).mode == mode


def test_an_announced_wait_excuses_the_heartbeat_even_after_one_more_beat():
    run = Script(heartbeat_s=5, model_s=20)
    run.add(Beat, stage="planning", step_idx=1)
    run.add(ApiError, kind="rate_limit", retry_in_s=60)
    run.add(Beat, stage="planning", step_idx=2)
    assert run.verdict(after=65) is None
    assert run.verdict(after=66).mode == "session_dead"
    assert run.judge.progress == 1


def test_a_silence_that_is_overlooked_is_reported_once():
    run = Script(model_s=10, tool_s=20)
    call = run.begin("make world")
    run.judge.overlook(run.verdict(after=21), now=21)
    assert run.verdict(after=999) is None
    run.finish(call, after=1000)
    assert run.judge.progress == 1
    assert "model_s" in run.verdict(after=11).evidence
