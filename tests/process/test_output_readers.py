import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yaoki.process.output_readers import LineSplitter, OutputTail


@given(st.lists(st.text("aé七 ", min_size=1).map(lambda text: f"<{text}>")), st.integers(1, 9))
def test_lines_come_out_whole_however_the_bytes_arrive(lines, size):
    data = "".join(f"{line}\r\n" for line in lines).encode()
    splitter = LineSplitter()
    chunks = [data[at : at + size] for at in range(0, len(data), size)]
    assert [line for chunk in chunks for line in splitter.feed(chunk)] == lines


def test_a_tail_never_gives_half_a_word():
    tail = OutputTail(limit=20)
    tail.feed(b"key=secret-secret-secret then\nunfini")
    assert tail.take(whole_lines=True) == "[...] then"
    tail.feed(b"shed\n")
    assert tail.take(whole_lines=True) == "unfinished"


@pytest.mark.parametrize("filler", ["x", "\\", '"', "七\n", "\x01"])
def test_an_oversized_event_is_shortened_with_a_warning_and_keeps_its_fields(filler):
    event = {"output": f"first{filler * 1_500_000}last", "id": "c1"}
    data = json.dumps(event).encode() + b'\n{"id":"c2"}\n'
    splitter = LineSplitter(limit=1_000_000)
    chunks = [data[at : at + 65_537] for at in range(0, len(data), 65_537)]
    big, following = [json.loads(line) for chunk in chunks for line in splitter.feed(chunk)]

    assert (big["output"][:5], big["output"][-4:], big["id"]) == ("first", "last", "c1")
    assert len(big["output"]) < 1_000_000
    assert following == {"id": "c2"}
    assert "shortened" in splitter.warnings.pop()


def test_an_oversized_line_with_no_long_string_keeps_its_first_fields_or_is_reported():
    splitter = LineSplitter(limit=1000)
    data = json.dumps({"id": "c1", "rows": [0] * 1000}).encode() + b"\n" + b"x" * 2000 + b"\n"

    assert [json.loads(line)["id"] for line in splitter.feed(data)] == ["c1"]
    assert any("dropped" in warning for warning in splitter.warnings)
