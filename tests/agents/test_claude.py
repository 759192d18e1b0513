import json
import shutil
import sys

import pytest

from tests.agents.installed import needs, of_type, rig_for
from yaoki.config.limits import Limits
from yaoki.drill.script import Run, Say
from yaoki.util.errors import InputError
from yaoki.watch.judge import Judge
from yaoki.watch.verdicts import Done

pytestmark = needs("claude")


@pytest.fixture
def rig(tmp_path):
    with rig_for("claude", tmp_path) as rig:
        yield rig


def test_a_result_without_an_exit_is_a_success(rig):
    rig.env["BASH_DEFAULT_TIMEOUT_MS"] = "500"  # then the command goes to the background
    adapter = rig.adapter()
    replies = Run("tail -f /dev/null"), Say("Done.")
    events = rig.run(adapter, adapter.start("Go."), *replies, until=lambda e: of_type(e, "end"))

    judge = Judge(Limits())
    for event in events:
        judge.observe(event.model_copy(update={"t": 0}))
    assert "background" in of_type(events, "tool_end")[0].output
    assert judge.verdict(1) is None
    assert judge.verdict(Limits().exit_s + 1) == Done()


def test_a_streaming_reply_and_a_growing_log_are_signs_of_life(rig):
    adapter = rig.adapter()
    events = rig.run(adapter, adapter.start("Go."), Say("One word after another.", over_s=0.3))
    assert "stream" in [event.sign for event in of_type(events, "alive")]

    [log] = (rig.folder / "home").glob(f".claude/projects/*/{adapter.session_id}.jsonl")
    list(adapter.poll())
    assert list(adapter.poll()) == []
    with log.open("a") as file:
        file.write("{}\n")
    assert [event.sign for event in adapter.poll()] == ["log"]


def test_a_tick_from_a_timer_is_no_sign_of_life(rig):
    tick = {"type": "tool_progress", "tool_use_id": "a", "elapsed_time_seconds": 30}
    assert list(rig.adapter().read_line(json.dumps(tick))) == []


def test_allow_tools_opens_one_command_to_a_job_without_a_shell(rig):
    adapter = rig.adapter(permissions="read", allow_tools=["Bash(git init *)"])
    events = rig.run(adapter, adapter.start("Go."), Run("git init -q"), Run("touch made.txt"))

    assert [end.failed for end in of_type(events, "tool_end")] == [False, True]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the sandbox is built in")
def test_a_sandbox_that_cannot_start_is_refused_before_the_run(rig):
    adapter = rig.adapter(sandbox=True, command=[shutil.which("claude")])

    with pytest.raises(InputError, match="bubblewrap and socat"):
        adapter.check_ready(adapter.job, {"PATH": str(rig.workspace)})


def test_its_own_timeouts_come_after_the_watchdogs(rig):
    env = rig.adapter(limits={"model_s": 900, "tools": {"Bash": 20_000}}).start("Go.").env

    assert int(env["CLAUDE_STREAM_IDLE_TIMEOUT_MS"]) > 900_000
    assert int(env["BASH_DEFAULT_TIMEOUT_MS"]) > 20_000_000
