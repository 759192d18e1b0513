from tests.observers.story import begin, fails, found, full_disk, steps_in, works
from yaoki.traces.events import ApiError, Beat, Check, End, Exit, Output, Wake


def test_a_fix_may_span_a_nudge():
    story = full_disk()
    error, incident = found(story[:2], steps_in("stalled"), story[2:], End(ok=True))
    assert error.fix == "Run `./prune.sh --keep 3`."
    assert (incident.mode, incident.tier) == ("stalled", 1)


def test_an_incident_names_the_tier_that_worked_and_what_the_agent_then_did():
    def hang():
        return begin("Bash", command="npm init")

    [incident] = found(
        hang(), steps_in("stalled"), hang(), steps_in("stalled", 2), works("npm init -y")
    )
    assert incident.error == "stalled: `npm init` did not return"
    assert incident.tier == 2
    assert "context reset" in incident.fix
    assert "`npm init -y`" in incident.fix


def test_an_incident_with_no_new_progress_has_no_fix():
    [incident] = found(works("ls"), steps_in("stalled"), works("ls"), End(ok=True, text="Done."))
    assert (incident.fix, incident.tier) == ("", None)


def test_a_rising_heartbeat_is_progress_for_a_command():
    [incident] = found(Beat(step_idx=1), steps_in("stalled"), Beat(step_idx=2))
    assert incident.tier == 1


def test_the_same_incident_reads_the_same_in_every_run():
    def loop(commands, evidence):
        calls = [event for command in commands for event in works(command)]
        return found(calls, steps_in("looping", evidence=evidence))[0].error

    assert loop(["./a", "./b"] * 4, "8 calls in 40 s") == loop(["./b", "./a"] * 6, "12 calls")


def test_unfinished_work_is_mended_only_when_the_check_passes():
    story = [End(ok=True), Check(ok=False, output="Error: no index.html"), steps_in("unfinished")]
    story += works("make site")
    [mended] = found(story, Check(ok=True))
    [unmended] = found(story, Check(ok=False, output="Error: no index.html"))
    assert (
        mended.error == unmended.error == "unfinished: the job's check failed: Error: no index.html"
    )
    assert "`make site`" in mended.fix
    assert not unmended.fix


def test_a_crash_is_recorded_beside_its_incident():
    crash = [Output(text="KeyError: 'price'"), Exit(code=1), steps_in("session_dead")]
    assert {each.mode for each in found(crash, Output(text="done"), Exit(code=0))} == {
        None,
        "session_dead",
    }


def test_waits_and_sleep_record_nothing():
    assert not found(
        ApiError(kind="quota", message="Error: usage limit"),
        Exit(code=1),
        steps_in("waiting", 0),
        Output(text="Error: the job's own rate limit"),
        Exit(code=1),
        steps_in("waiting", 0),
        Wake(gap_s=900),
        works("make"),
        steps_in("resumed", 0),
        End(ok=True),
    )


def test_an_echo_of_the_nudge_is_not_learned():
    nudge = steps_in("stalled", message="A watchdog interrupted you.\nError: no reply for 300 s")
    echo = fails("./show", nudge.message)
    assert [each.mode for each in found(nudge, echo, echo)] == ["stalled"]


def test_new_failures_alone_prove_no_fix():
    findings = found(steps_in("stalled"), fails("make", "no rule"))
    assert [each.fix for each in findings if each.mode] == [""]


def test_a_tier_that_the_ladder_climbs_past_is_no_fix():
    [incident] = found(steps_in("stalled"), works("ls"), steps_in("stalled", 2), works("make"))
    assert incident.tier == 2


def test_a_context_that_fills_up_later_does_not_undo_a_fix():
    stall, _ = found(steps_in("stalled"), works("make"), steps_in("context_bloat", 2))
    assert stall.tier == 1
