"""Measure how much of real agent output is masked, and how time grows on hostile input.

    python -m benchmarks.redaction [--show]

The corpus is public, so nearly all that is masked in it is ordinary text or an example.
`--show` prints each changed line.
"""

import gzip
import json
import sys
import time
from collections.abc import Iterator

from benchmarks.corpus import corpus_folder, indexed_runs
from yaoki.redaction.redactor import Redactor

REPEATED = [
    *(
        "a",
        "aB",
        "a1.",
        " ",
        "\\",
        '"',
        "'",
        "(",
        "[secret]",
        "sk-",
        "eyJ",
        "eyJabcdefgh-",
        "12345",
    ),
    *("token:", "token=(", "password='", 'password=\\"', "PASSWORD=a ", "key=", "password ", "pw>"),
    *("--token ", "curl ", "curl -u ", "mysql -p", '"mysql" "-p', "echo sudo -", "htpasswd -b "),
    *("://", "://a:", "a://b@", "?key", "cookie:", "cookie: a=b; ", "bearer ", "identified by "),
    *("-----BEGIN PRIVATE KEY-----", ":a@tcp", "password: |\n ", "redis-cli "),
    *("pass", "password=" + "a" * 400 + "&", "password='''a", "auth=(", "sk-a."),
]
OPENINGS = ["", "password=", "?key=$", 'password=\\"', "https://a:", "curl -u "]


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def seconds_for(text: str) -> float:
    started = time.process_time()
    Redactor({}).text(text)
    return time.process_time() - started


def measure_corpus(*, show: bool) -> None:
    texts = []
    for run in indexed_runs():
        with gzip.open(corpus_folder() / run["file"], "rt", encoding="utf-8") as lines:
            texts += [text for line in lines for text in strings(json.loads(line))]
    started = time.process_time()
    redacted = list(map(Redactor({}).text, texts))
    seconds = time.process_time() - started
    changed = set()
    for text, masked in zip(texts, redacted, strict=True):
        if masked != text:
            changed |= set(masked.splitlines()) - set(text.splitlines())
    distinct = len({line for text in texts for line in text.splitlines()})
    if show:
        print(*sorted(changed), sep="\n")
    print(f"{len(changed)} of {distinct:,} distinct lines are changed")
    print(f"{sum(map(len, texts)) / seconds / 1e6:.1f} million characters a second")


def measure_growth() -> None:
    rows = []
    for opening in OPENINGS:
        for part in REPEATED:
            short, long = (seconds_for(opening + part * (n // len(part))) for n in (8192, 65536))
            rows.append((long, long / max(short, 0.002), opening, part))
    print("The slowest on 64 KiB: {0:.2f} s, for {2!r} + {3!r} repeated".format(*max(rows)))
    steepest = max(rows, key=lambda row: row[1])
    print("8 times the input takes at most {1:.0f} times as long: {2!r} + {3!r}".format(*steepest))


if __name__ == "__main__":
    measure_corpus(show="--show" in sys.argv)
    measure_growth()
