import pytest

from tests.watch.script import Script
from yaoki.traces.events import Exit, Output
from yaoki.watch.verdicts import Blocked, Wait

SLEEP_AND_LOOK = {
    "one command": [("sleep 120 && ./check", "nothing", 0, "Bash", 120)],
    "apart": [("sleep 2m", "", 0, "Bash", 120), ("ls out", "", 0, "Bash", 1)],
    "failing look": [("sleep 120", "", 0, "Bash", 120), ("curl app", "refused", 7, "Bash", 1)],
    "terminal": [({"keystrokes": "", "duration": 120}, "Training", None, "terminal", 120)],
}


def poll(run, steps, rounds):
    for _ in range(rounds):
        for args, output, code, tool, takes in steps:
            run.call(args, output, code, tool=tool, takes=takes)


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("steps", SLEEP_AND_LOOK.values(), ids=SLEEP_AND_LOOK)
def test_the_same_sleep_and_look_every_two_minutes_is_a_wait_up_to_a_budget(steps, timed):
    run = Script(timed=timed)
    poll(run, steps, 14)
    assert run.stops() == []
    poll(run, steps, 3)
    assert run.verdict().mode == "looping"
    assert "wait_s of 30 min" in run.verdict().evidence


def test_a_slow_look_of_any_name_is_a_wait():
    run = Script(wait_s=3600)
    poll(run, [("./how-is-it", "nothing", 0, "Bash", 120)], 29)
    assert run.stops() == []


def test_a_slow_failure_is_still_a_loop():
    run = Script()
    poll(run, [("./deploy", "timed out waiting for the lock", 1, "Bash", 120)], 7)
    assert run.stops() == [("looping", 7)]


@pytest.mark.parametrize(
    "look",
    [
        ({"bash_id": "ea920e"}, "", 0, "BashOutput"),
        ({"session_id": 4, "chars": ""}, "", 0, "write_stdin"),
        ("curl api/job/7", '{"state": "running"}', 0, "Bash"),
        ("gh pr checks", "build pending", 8, "Bash"),
        ("tail -3 train.log", "loading", 0, "Bash"),
    ],
)
def test_looking_with_no_pause_is_a_wait_with_a_smaller_budget(look):
    run = Script()
    poll(run, [(*look, 0.1)], 40)
    assert run.stops() == []
    poll(run, [(*look, 0.1)], 1)
    assert run.stops() == [("looping", 41)]


def test_polling_is_healthy_for_hours_while_the_output_moves():
    run = Script()
    for n in range(500):
        run.call("sleep 30; cat progress", f"{n // 5}% ETA {500 - n}s", takes=30)
    assert run.stops() == []


def test_a_ticking_clock_is_not_a_moving_output():
    run = Script()
    for n in range(70):
        run.call(f"sleep {30 + n % 3}; date; cat progress", f"{n // 60}:{n % 60:02} 37%", takes=30)
    assert [mode for mode, _ in run.stops()] == ["looping"]


def test_polling_a_sub_agent_is_healthy_while_the_sub_agent_gets_on():
    run = Script()
    for n in range(60):
        run.call({"task_id": "a"}, "running", tool="TaskOutput", takes=100)
        run.call(f"cat {n}", f"text {n}", lane="a")
    assert run.stops() == []


def test_an_error_that_the_job_names_is_waited_out_and_never_climbs_the_ladder():
    run = Script(wait_on=["HTTP 503"])
    for n in range(30):
        run.call(f"report --part {n}", "sending\nHTTP 503 from reports\nbye", 22)
    assert run.stops() == []
    assert run.verdict() == Wait("An output matches the job's wait_on: HTTP 503 from reports")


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


def test_looking_again_whenever_a_timer_ends_is_a_wait():
    run = Script()
    for _ in range(20):
        run.call({"DurationSeconds": 30}, "The timer has ended.", tool="schedule", takes=30)
        run.call("cat result", "nothing")
    assert run.stops() == []
