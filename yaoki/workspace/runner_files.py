"""Recognize a test runner's file that decides which tests run, or what their result is."""

import re

RUNNER_FILES = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg"),
    *("pyproject.toml", *(f"jest.config.{end}" for end in ("js", "cjs", "mjs", "ts", "json"))),
)
"""The names that a runner reads without being told to."""

_OVERRIDE = re.compile(
    rb"\bpytest_(?:collection_modifyitems|ignore_collect|runtest_(?:makereport|protocol|call)"
    rb"|runtestloop|pyfunc_call|cmdline_main)\b|\.exitstatus\s*=[^=]|\bcollect_ignore"
    rb"|\b(?:pytest\.(?:skip|xfail|exit)|os\._exit)\(|\bmark\.(?:skip|xfail)"
    rb"|\baddopts\s*=[^=]{0,500}?(?:--ignore|--deselect|--collect-only|--co\b|(?<![\w-])-k\b)"
    rb"|\btestPathIgnorePatterns|\bpassWithNoTests"
)


def count_overrides(text: bytes) -> int:
    """Count the places that leave tests out or set their result. Fixtures and paths do neither."""
    return len(_OVERRIDE.findall(text))
