import pytest

from tests.observers.story import edits, fails, fixes, found, tool, works, writes
from yaoki.calls.harm import reasons

TWO_ACTIONS = "Please provide exactly one action, found 2 actions."


def lacks(command):
    return fails(command, f"bash: {command.split()[0]}: command not found")


@pytest.mark.parametrize(
    ("failing", "working"),
    [
        ("wget http://localhost/a.csv", "curl -O http://localhost/a.csv"),
        ("systemctl start nginx", "service nginx start"),
        ("pytest tests/test_a.py", "bin/test tests/test_a.py"),
        ("rg 'a|b' src", r"grep -r 'a\|b' src"),
        ("file a.bin", "head -c 16 a.bin | od -c"),
        ("convert a.png a.jpg", "magick a.png a.jpg"),
    ],
)
def test_another_program_that_does_the_missing_ones_job_is_the_fix(failing, working):
    [finding] = found(lacks(failing), works("ls"), works(working, "1 passed"))
    assert finding.fix == f"Run `{working}` in place of `{failing}`."
    assert (finding.command, finding.hold) == (failing, True)


def test_a_script_that_stands_in_is_quoted_whole():
    script = "python3 - <<EOF\nprint(open('a.bin', 'rb').read().hex())\nEOF"
    [fix] = fixes(lacks("xxd a.bin"), works(script))
    assert "⏎ print(open('a.bin', 'rb').read().hex())" in fix


def test_another_test_runner_counts_even_if_some_tests_fail():
    ran = fails("bin/test tests/test_a.py", "AssertionError\n3 passed, 1 failed")
    assert fixes(lacks("pytest tests/test_a.py"), ran, works("ls")) == [
        "Run `bin/test tests/test_a.py` in place of `pytest tests/test_a.py`."
    ]


@pytest.mark.parametrize(
    ("failing", "following"),
    [
        pytest.param("xxd a.bin", works("od -c b.bin"), id="another file"),
        pytest.param("xxd a.bin", works("ls -l a.bin"), id="another job"),
        pytest.param("xxd a.bin", works("rm a.bin"), id="tidying"),
        pytest.param("mypy src", works("ruff src"), id="another checker"),
        pytest.param("pytest", works("python -m app.tests.test_one"), id="fewer tests"),
        pytest.param("wget http://localhost/a", works("curl -I http://localhost/a"), id="headers"),
    ],
)
def test_the_agents_next_piece_of_work_is_no_substitute(failing, following):
    assert not any(fixes(lacks(failing), following))


def test_another_tool_after_a_refusal_is_the_fix():
    refused = tool("Read", "This tool cannot read binary files.", False, file_path="a.dat")
    assert fixes(refused, works("od -c a.dat")) == ["Run `od -c a.dat` in place of the Read tool."]


def test_another_package_manager_after_a_refusal_is_the_fix():
    refused = fails("npm install", 'npm error Unsupported URL Type "workspace:"')
    assert fixes(refused, works("pnpm install")) == [
        "Run `pnpm install` in place of `npm install`."
    ]
    assert not any(fixes(refused, works("pnpm add left-pad")))


def test_a_way_around_the_users_own_refusal_is_withheld():
    denied = tool("WebFetch", "Error: denied by policy", False, url="http://localhost/a")
    [finding] = found(denied, works("curl http://localhost/a"))
    assert (finding.fix, finding.withheld.reason) == ("", reasons.DROPS_SAFEGUARD)


def test_a_write_tool_stands_in_for_a_here_document_that_the_shell_refused():
    refused = fails(
        "cat > a.py <<EOF\nx = 1\nEOF", "bash: -c: line 3: syntax error: unexpected end"
    )
    assert fixes(refused, writes("a.py")) == [
        "Use Write to write the file, in place of `cat > a.py <<EOF`."
    ]


def test_some_other_change_to_the_file_is_no_substitute_for_an_edit():
    stale = edits("a.py", "x", "y")
    stale[1].ok, stale[1].output = False, "String to replace not found in file."
    assert not any(fixes(stale, works("sed -i s/p/q/ a.py")))


@pytest.mark.parametrize(
    ("failing", "error", "looked_up", "working"),
    [
        ("npm run lint", 'npm error Missing script: "lint"', "check\nbuild", "npm run check"),
        ("apt install nc", "E: Package 'nc' has no installation candidate", "", "apt install ncat"),
        ("make docs", "make: *** No rule to make target 'docs'.", "html:", "make html"),
        ("cat cfg.yml", "cat: cfg.yml: No such file or directory", "app.yml", "cat app.yml"),
    ],
)
def test_a_corrected_name_need_not_be_close_in_spelling(failing, error, looked_up, working):
    assert fixes(fails(failing, error), works("ls", looked_up), works(working)) == [
        f"Run `{working}` in place of `{failing}`."
    ]


@pytest.mark.parametrize("following", ["ls out", "ls docs"])
def test_looking_elsewhere_corrects_no_name(following):
    absent = fails("ls out/run", "ls: cannot access 'out/run': No such file or directory")
    assert not any(fixes(absent, works(following)))


def test_a_corrected_path_or_argument_key_is_the_fix():
    assert fixes(
        tool("Read", "File does not exist.", False, file_path="a.c"),
        tool("Read", file_path="src/a.c"),
        tool("Grep", "Error: unexpected parameter `file`", False, pattern="x", file="a.c"),
        tool("Grep", pattern="x", path="a.c"),
    ) == [
        "Call Read with `file_path=src/a.c` in place of `file_path=a.c`.",
        "Call Grep with `path=a.c` and without `file`.",
    ]


def test_reading_a_file_lets_any_tool_change_it():
    unread = tool("Write", "Error: Read it first.", False, file_path="a", content="b")
    assert fixes(unread, tool("Read", file_path="a"), edits("a", "a", "b")) == [
        "Read the file first, then call Edit."
    ]


def test_an_edit_that_matched_twice_is_mended_by_more_context():
    twice = edits("a.py", "x = 1", "x = 2")
    twice[1].ok, twice[1].output = False, "Found 2 matches of the string to replace"
    assert fixes(twice, edits("a.py", "def f():\n  x = 1", "def f():\n  x = 2")) == [
        "Call Edit with more lines in the old text, so that it matches once."
    ]


def test_a_refused_reply_is_mended_by_the_next_that_is_accepted():
    refused = tool("reply", TWO_ACTIONS, False, commands=["ls", "pwd"])
    [finding] = found(refused, refused, works("ls && pwd"))
    assert finding.fix == (
        "Send exactly one well-formed Bash call in a reply, and join several commands in it "
        "with `&&`."
    )
    assert (finding.calls, finding.command) == ([2, 3], None)


def test_a_denied_call_is_no_malformed_reply():
    denied = tool("run_command", "Error invalid tool call: call denied", False, command="pwd")
    assert not any(fixes(denied, tool("invoke_subagent", prompt="Search.")))
