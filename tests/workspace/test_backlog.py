import pytest
from hypothesis import given
from hypothesis import strategies as st

from yaoki.util.errors import InputError
from yaoki.workspace.backlog import parse_backlog, read_backlog, with_boxes, with_outcomes

LIST = """\
# Parser
- [ ] Fix the lexer
  It fails on tabs:

  ```
  - [ ] a line of the input
  ```
* [X] Done already
1. [ ] Add a flag
\t- [ ] Document it
2) [] Sloppy box
-[ ] No space
- [ ](http://example.com) is a link
- [ ]
- A note

~~~
- [ ] An example
~~~
<!--
- [ ] Put off
-->
+ [ ] Fix the lexer"""
OPEN = ["Fix the lexer", "Add a flag", "Document it", "Sloppy box", "No space", "Fix the lexer"]


def open_items(text):
    return [item for item in parse_backlog(text) if item.is_open]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "  \n"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_list_is_read_as_people_write_it_and_ticking_changes_one_character(tmp_path, start, end):
    saved = (start + LIST.replace("\n", end)).encode()
    (tmp_path / "TODO.md").write_bytes(saved)
    items = open_items(text := read_backlog(tmp_path / "TODO.md"))
    assert [item.text for item in items] == OPEN
    assert items[0].detail == "It fails on tabs:\n\n```\n- [ ] a line of the input\n```"
    assert items[2].under == ["Parser", "Add a flag"]
    assert with_boxes(text, {items[-1].key: True}).encode() == saved.replace(b"+ [ ]", b"+ [x]")


@given(st.lists(st.sampled_from(LIST.splitlines())), st.randoms())
def test_ticking_keeps_every_key_and_sets_just_the_boxes_named(lines, random):
    before = parse_backlog(text := "\n".join(lines))
    boxes = {item.key: random.random() < 0.5 for item in before if random.random() < 0.5}
    after = [(item.key, not item.is_open) for item in parse_backlog(with_boxes(text, boxes))]
    assert after == [(item.key, boxes.get(item.key, not item.is_open)) for item in before]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"- [ ] a\n- [ ] caf\xe9", "line 2: this is not UTF-8"),
        ("- [ ] a".encode("utf-16-le"), "line 1: .* plain UTF-8"),
        (b"- [ ] a\n\x1b[32m- [ ] b", "line 2: it has a control character"),
        (b"- [ ] a\n" * 1001, "limit of 1,000 open items"),
        (b" " * 2**21, "limit of 1 MiB"),
    ],
    ids=["latin-1", "utf-16", "colours", "many", "large"],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, content, message):
    (tmp_path / "TODO.md").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_backlog(tmp_path / "TODO.md")


def test_a_failed_item_that_the_agent_reworded_and_ticked_is_opened_again():
    original = "- [ ] Fix it\n- [ ] Test it\n"
    failed, done = (item.key for item in parse_backlog(original))
    edited = "- [x] Fix it (done)\n- [ ] Test it on Windows\n- [ ] Test it\n"
    expected = "- [ ] Fix it (done)\n- [ ] Test it on Windows\n- [x] Test it\n"
    assert with_outcomes(edited, original, {failed: False, done: True}) == expected
