"""Whole commands on large ledgers, against a plain Python scan of the same file. CPU time.

Every error text is distinct, lines are out of order, and no command has a cache to warm.
An argument sets the number of records.
"""

import json
import os
import random
import resource
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

SCAN = "import json\nfor line in open('failures.jsonl', encoding='utf-8'): json.loads(line)"
SETTINGS = 'timezone = "Asia/Tokyo"\n[jobs.job-7]\nprompt = "Back up the disk."\n'
ERRORS = [
    "ModuleNotFoundError: No module named '{name}' (pid {number})",
    "rsync: write failed on /tmp/tmp{number:08x}/{name}.tar: No space left on device (28)",
    "HTTP 503 from https://{name}.example/v1/items after {number} ms",
    "{name} への接続がタイムアウトしました ({number} ms)",
]


def ledger_text(size: int, *, by_hand: bool) -> str:
    chance, now = random.Random(size), datetime.now(UTC)
    names = ["".join(chance.choices("abcdefghijklmnop", k=7)) for _ in range(size // 20)]
    lines = []
    for number in range(size):
        time = now - timedelta(days=chance.uniform(0, 120))
        name = names[int(len(names) * chance.random() ** 3)]
        record: dict[str, object] = {
            "ts": f"{time:%Y-%m-%dT%H:%M}" if by_hand else time.isoformat(timespec="seconds"),
            "task": f"job-{chance.randrange(20)}",
            "tool": "run_command",
            "error": chance.choice(ERRORS).format(name=name, number=number),
            "fix": chance.choice(["", f"reinstall {name}, then run the same command again"]),
            "tags": chance.sample(["disk", "network", "python", "auth"], chance.randrange(3)),
        }
        if not by_hand:  # the observer's fixes are checked for harm as they are read
            record["evidence"] = {"trace": "trace.jsonl", "calls": [1, 2]}
        lines.append(json.dumps(record, ensure_ascii=False) + "\n")
    return "".join(lines)


def cpu_s(arguments: list[str], ledger: str, settings: str = "", repeats: int = 2) -> float:
    """The least of several tries, each in a new project."""
    times = []
    for _ in range(repeats):
        with TemporaryDirectory() as folder:
            Path(folder, "failures.jsonl").write_text(ledger, encoding="utf-8")
            if settings:
                Path(folder, "yaoki.toml").write_text(settings)
            env = os.environ | {"YAOKI_HOME": f"{folder}/state"}
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            command = [sys.executable, *arguments]
            subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def recall_against_scan(size: int) -> None:
    cases = [
        (["job-7"], ""),
        (["disk", "space"], ""),
        (["--error", "ModuleNotFoundError: No module named 'torch'"], ""),
        (["disk", "space"], SETTINGS),
        (["job-7"], SETTINGS),
    ]
    for by_hand in (False, True):
        ledger = ledger_text(size, by_hand=by_hand)
        print(f"{size:,} records, times {'without' if by_hand else 'with'} a zone")
        for words, settings in cases:
            scan = cpu_s(["-c", SCAN], ledger)
            took = cpu_s(["-m", "yaoki", "recall", *words], ledger, settings)
            name = f"recall {' '.join(words)[:10]}{', with yaoki.toml' if settings else ''}"
            print(f"  {name:36} {took:.2f} s, {took / scan:.2f} × the scan's {scan:.2f} s")


def growth(size: int) -> None:
    ledgers = [ledger_text(each, by_hand=False) for each in (0, size // 10, size)]
    for command in ("collapse", "report"):
        empty, small, large = (cpu_s(["-m", "yaoki", command], text) for text in ledgers)
        print(
            f"{command}: {small:.2f} s at {size // 10:,} and {large:.2f} s at {size:,}; "
            f"{(large - empty) / (small - empty):.1f} × after {empty:.2f} s of start-up"
        )


if __name__ == "__main__":
    records = int(sys.argv[1]) if sys.argv[1:] else 100_000
    recall_against_scan(records)
    growth(records)
