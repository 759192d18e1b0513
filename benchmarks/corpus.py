"""Where the benchmarks find the corpus of public agent runs, which is not part of the project."""

import json
import os
import sys
import zlib
from pathlib import Path
from typing import Any


def corpus_folder() -> Path:
    """Return the corpus's folder, or exit with a message if it is missing."""
    beside_checkout = Path(__file__).parent.parent.parent / "shared" / "corpus"
    folder = Path(os.environ.get("YAOKI_CORPUS", beside_checkout))
    if not folder.is_dir():
        sys.exit("This benchmark needs the corpus of agent runs. Set YAOKI_CORPUS to its folder.")
    return folder


def indexed_runs(index: str = "runs.jsonl") -> list[dict[str, Any]]:
    """Return the rows of one of the corpus's indexes. `file` is relative to the corpus folder."""
    with (corpus_folder() / index).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def is_in_second_half(task: str) -> bool:
    """Split the runs by task, so that rules drawn from one half can be scored on the other."""
    return zlib.crc32(task.encode()) % 2 == 1
