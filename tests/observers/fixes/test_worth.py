"""A fix that is true is still left out if no later run could use it."""

import pytest

from tests.observers.story import (
    edits,
    fails,
    fixes,
    found,
    missing,
    tool,
    traceback,
    works,
    writes,
)
from yaoki.calls.harm import reasons

RUN = works("python app.py")
EMPTY = fails("python app.py", traceback("ValueError: empty vocabulary"))
LOWER = edits("app.py", "min_count=5", "min_count=1")


def test_an_edit_of_the_runs_own_code_is_a_one_off():
    assert fixes(writes("app.py", "min_count=5"), EMPTY, LOWER, RUN) == [""]


def test_mending_the_code_under_test_is_the_task_and_no_lesson():
    red = fails("pytest", "app.py:3: in add\nE   TypeError: cannot add None to a number\n1 failed")
    assert fixes(red, LOWER, works("pytest")) == [""]


@pytest.mark.parametrize(
    "error", ["IndentationError: unexpected indent", "Error: test failed", "Error: bad state"]
)
def test_a_generic_error_recalls_no_edit(error):
    assert not any(fixes(fails("python app.py", f"app.py\n{error}"), LOWER, RUN))


@pytest.mark.parametrize(
    "step",
    [
        pytest.param(tool("file_change", changes=[{"path": "app.py"}]), id="content not shown"),
        pytest.param(edits("app.py", "fit()", f"fit({'argument, ' * 40})"), id="too long to show"),
    ],
)
def test_an_edit_that_a_lesson_cannot_quote_is_left_out(step):
    assert fixes(EMPTY, step, RUN) == [""]


def test_a_long_line_is_quoted_where_it_changed():
    options = " ".join(f"--option-{number}" for number in range(40))
    failure = fails(f"train {options} --batch 64", "RuntimeError: out of memory")
    [fix] = fixes(failure, works(f"train {options} --batch 8"))
    assert "--batch 8` in place of" in fix


def test_what_the_run_had_yet_to_make_is_no_failure():
    absent = fails("ls out", "ls: cannot access 'out': No such file or directory")
    assert not found(absent, works("mkdir out"), works("ls out"))
    assert not found(fails("python app.py", missing("shop")), works("mkdir shop"), RUN)


@pytest.mark.parametrize(
    "step",
    [
        works("echo 'id,price' > prices.csv"),
        works("touch prices.csv"),
        writes("prices.csv", "id,price\n1,9.99"),
        works("python generate_fake_data.py prices.csv"),
        works("""python -c "import numpy as np; np.random.rand(9).tofile('prices.csv')" """),
    ],
)
def test_a_step_that_invents_the_missing_data_is_withheld(step):
    absent = traceback("FileNotFoundError: [Errno 2] No such file or directory: 'prices.csv'")
    [finding] = found(fails("python app.py", absent), step, RUN)
    assert (finding.fix, finding.withheld.reason) == ("", reasons.INVENTS_DATA)
