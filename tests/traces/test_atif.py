import pytest

from tests.traces.samples import at, atif, atif_call, read


@pytest.mark.parametrize(
    ("tool", "output", "extra", "failed"),
    [
        ("Bash", "no\n\n[error] tool reported failure", {}, True),
        ("Bash", "Exit code 1 is what it printed", {"tool_result_is_error": False}, False),
        ("shell", "no", {"tool_metadata": {"exit_code": 1}, "status": "completed"}, True),
        ("exec_command", "Chunk ID: 1\nProcess exited with code 1\nOutput:\n", {}, True),
        ("run_shell_command", "Output: no\nExit Code: 2\nSignal: (none)", {}, True),
        ("bash", "<returncode>1</returncode>\n<output>no</output>", {}, True),
        ("bash", '{"returncode": 1, "output": "no"}', {}, True),
        ("bash_command", "error: only the screen says so", {}, False),
    ],
)
def test_each_agents_way_of_marking_a_failure_is_read(tool, output, extra, failed, tmp_path):
    [end] = read(tmp_path, [atif(atif_call("x", output, tool=tool, extra=extra))], "tool_end")

    assert end.failed is failed


def test_each_call_of_a_step_has_its_own_result(tmp_path):
    step = atif_call("x", "fine")
    step["tool_calls"].append({"tool_call_id": "b", "function_name": "Read"})
    step["observation"]["results"].insert(0, {"source_call_id": "b", "extra": {"is_error": True}})

    assert [end.failed for end in read(tmp_path, [atif(step)], "tool_end")] == [False, True]


def test_keystrokes_sent_together_share_the_screen_that_followed(tmp_path):
    step = atif_call("x", "")
    step["tool_calls"] *= 2
    step["observation"]["results"] = [{"content": "screen"}]

    assert [end.output for end in read(tmp_path, [atif(step)], "tool_end")] == ["screen"] * 2


def test_a_reply_split_over_steps_is_one_reply_and_copied_context_is_none(tmp_path):
    words = {"source": "agent", "timestamp": at(5), "message": "Looking."}
    document = atif(atif_call("old", "", is_copied_context=True), words, atif_call("ls", "", 5))

    kinds = [event.type for event in read(tmp_path, [document])]
    assert kinds == ["start", "model", "tool_start", "tool_end"]
