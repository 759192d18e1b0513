import pytest

from tests.watch.script import Script
from yaoki.traces.events import (
    End,
)


def test_a_busy_sub_agent_does_not_hide_its_siblings_loop():
    run = Script()
    run.begin({"prompt": "survey"}, tool="Task")
    for n in range(7):
        run.call("ls", "a", lane="stuck")
        run.call(f"cat {n}", f"text {n}", lane="busy")
    assert "sub-agent stuck" in run.verdict().evidence


def test_sub_agents_that_each_make_the_same_call_are_not_a_loop():
    run = Script()
    for n in range(30):
        run.call("git status", "clean", lane=f"agent{n}")
        run.add(End, ok=True, lane=f"agent{n}")
    assert run.stops() == []
    assert run.verdict(after=60) is None


@pytest.mark.parametrize("tool", ["Task", "Agent", "spawn_agent", "invoke_subagent", "delegate"])
@pytest.mark.parametrize("named_after_call", [True, False])
@pytest.mark.parametrize("returns_at_once", [True, False])
def test_a_brief_passed_down_a_chain_is_a_loop(tool, named_after_call, returns_at_once):
    run, lane = Script(), None
    for n in range(6):
        assert run.verdict() is None
        run.reply("I will delegate this.", lane=lane)
        call = run.begin({"prompt": f"Fix the build (level {n})."}, tool, lane)
        if returns_at_once:
            run.finish(call, f"started helper {n}", lane=lane)
        lane = call if named_after_call else f"helper{n}"
    assert run.stops() == [("looping", 6)]
    assert run.judge.progress <= 1


def test_a_chain_is_a_loop_even_if_each_link_reads_the_same_file_first():
    run, lane = Script(), None
    for _ in range(6):
        run.call("cat README", "A project.", lane=lane)
        lane = run.begin({"prompt": "Fix the build."}, "Task", lane)
    assert "passed the work to a sub-agent" in run.verdict().evidence


def test_a_deep_chain_in_which_each_agent_works_is_left_alone():
    run, lane = Script(), None
    for n in range(30):
        run.call(f"./convert part{n}", lane=lane)
        lane = run.begin({"prompt": "Convert the rest."}, "Task", lane)
    assert run.stops() == []


@pytest.mark.parametrize("named_after_call", [True, False])
def test_a_wide_fan_out_of_one_brief_is_left_alone(named_after_call):
    run = Script()
    calls = [run.begin({"prompt": "Review it."}, "Task") for _ in range(9)]
    for call in calls:
        run.begin({"prompt": "Review it."}, "Task", call if named_after_call else f"lead of {call}")
    assert run.stops() == []
