"""Only a step that worked, and stayed in effect, gets the credit."""

import pytest

from tests.observers.story import edits, fails, fixes, missing, traceback, works

EMPTY = fails("python app.py", traceback("ValueError: empty vocabulary"))
LOWER = edits("app.py", "min_count=5", "min_count=1")
RUN = works("python app.py")


@pytest.mark.parametrize(
    "step",
    [
        works("chmod +x run.sh; ls", "chmod: changing permissions: Operation not permitted"),
        works("chmod +x run.sh || echo skipped", "skipped"),
        fails("./setup && chmod +x run.sh", "Error: setup is broken"),
    ],
)
def test_a_step_that_failed_gets_no_credit(step):
    denied = fails("./run.sh", "bash: ./run.sh: Permission denied")
    assert not any(fixes(denied, step, works("./run.sh")))


@pytest.mark.parametrize(
    "undoing", [edits("app.py", "min_count=1", "min_count=5"), works("git checkout app.py")]
)
def test_an_edit_that_was_undone_is_no_fix(undoing):
    assert any(fixes(EMPTY, LOWER, RUN))
    assert not any(fixes(EMPTY, LOWER, undoing, RUN))
    assert not any(fixes(EMPTY, LOWER, RUN, undoing))


def test_a_package_that_was_removed_again_is_no_fix():
    story = fails("python app.py", missing("yaml")), works("pip install yaml"), RUN
    assert fixes(*story, works("pip uninstall -y yaml")) == [""]


def test_a_pipeline_is_quoted_whole():
    failure = fails("./report", "sqlite3.OperationalError: no such table: book")
    assert fixes(failure, works("cat schema.sql | sqlite3 app.db | tail"), works("./report")) == [
        "Run `cat schema.sql | sqlite3 app.db`."
    ]


@pytest.mark.parametrize(
    ("failure", "steps"),
    [
        (fails("jq . a", "bash: jq: command not found"), ["apt update", "apt install jq"]),
        (
            fails("python app.py", missing("rich")),
            ["python -m venv env", ". env/bin/activate", "pip install rich"],
        ),
    ],
)
def test_what_a_fresh_machine_needs_first_is_part_of_the_fix(failure, steps):
    retry = works(failure[0].args["command"])
    assert fixes(failure, works(" && ".join(steps)), retry) == [
        f"Run `{'`, then run `'.join(steps)}`."
    ]
