from yaoki.agents.command import Command
from yaoki.config.settings import Job
from yaoki.heartbeat import write_heartbeat


def test_a_beat_is_told_before_an_error_of_the_same_poll(tmp_path):
    write_heartbeat(tmp_path, stage="planning", step_idx=1)
    (tmp_path / "events.jsonl").write_text('{"type":"api_error","kind":"quota"}\n')
    events = Command(Job(workspace=tmp_path), {}, tmp_path).poll()
    assert [event.type for event in events] == ["beat", "api_error"]
