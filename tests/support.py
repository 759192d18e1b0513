"""Helpers for tests that use yaoki as a user would."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

REPOSITORY = Path(__file__).parent.parent
CORPUS = Path(os.environ.get("YAOKI_CORPUS", REPOSITORY.parent / "shared" / "corpus"))
YAOKI = [sys.executable, "-P", "-m", "yaoki"]


def yaoki(*arguments, cwd=None, stdin="", timeout=300, env=None):
    command = [*YAOKI, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, input=stdin, capture_output=True, text=True, timeout=timeout, env=env
    )


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def wait_until(condition, timeout=120, pause=0.05):
    """The condition's first true value. The timeout only keeps a broken test from hanging."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return value
