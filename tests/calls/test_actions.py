from yaoki.calls.actions import Kind, actions_of
from yaoki.calls.shell import parse
from yaoki.traces.events import ToolStart


def test_a_shell_line_is_split_around_quotes_and_here_documents():
    line = "A=1 sudo cat <<'END' >a.txt && echo 'x; y' # z\none; two\nEND\nmake 2>&1 | tail"
    cat, echo, make, _ = parse(line)
    assert (cat.prefix, cat.writes, cat.body) == (("A=1", "sudo"), ("a.txt",), "one; two")
    assert (echo.words, make.text, make.joiner) == (("echo", "x; y"), "make", "|")


def test_commands_after_a_patch_are_kept():
    line = "apply_patch <<EOF\n*** Begin Patch\n*** Add File: a.c\n+x\n*** End Patch\nEOF\nmake"
    patch, make = actions_of(ToolStart(tool="shell", args={"command": line}))
    assert (patch.kind, patch.files, make.text) == (Kind.EDIT, ("a.c",), "make")
