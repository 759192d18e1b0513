"""Measure how often a live model uses a lesson, by its wording and the moment at which it comes.

`make wording` fetches llama.cpp and the model, then runs this. No command is run: the model's next
command is only compared with the right one. A run that is cut short can be resumed.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import chain, combinations, count
from math import comb, sqrt
from pathlib import Path
from threading import Lock
from urllib.parse import urlsplit

from benchmarks.live import llama_server
from benchmarks.wording_samples import SHIPPED, SYSTEM, Moment, Sample, Series, plan, read_traps

_SLOTS = 4
# One batch for all slots, and each keeps its last prompt. Flash attention is slower on a CPU.
_FLAGS = f"--parallel {_SLOTS} --ctx-size 2560 --kv-unified --cache-ram 0 --flash-attn off".split()
_Z = 1.96

Scores = list[bool | None]
"""For each trap in turn, whether the reply was right. None if there is no reply yet."""


def ask(url: str, sample: Sample, slot: int) -> str:
    """Return the model's next command. Its reply is begun with `$`, so that it is a command."""
    messages = [{"role": "system", "content": SYSTEM}]
    for number, turn in enumerate((*sample.turns, "$")):
        messages.append({"role": "assistant" if number % 2 else "user", "content": turn})
    body = {"messages": messages, "temperature": 0, "max_tokens": 20, "stop": ["\n", "&&", ";"]}
    address = urlsplit(url)
    with closing(HTTPConnection(address.netloc, timeout=900)) as connection:
        connection.request(
            "POST", f"{address.path}/chat/completions", json.dumps(body | {"id_slot": slot})
        )
        return json.load(connection.getresponse())["choices"][0]["message"]["content"]


def read_replies(saved: Path) -> dict[str, str]:
    return dict(map(json.loads, saved.read_bytes().splitlines())) if saved.exists() else {}


def collect(url: str, missing: Sequence[Series], saved: Path) -> None:
    """Append each reply to `saved` as it comes. Each of the server's slots takes whole series."""
    lock, numbers, total = Lock(), count(1), sum(map(len, missing))
    waiting = iter(missing)

    def work(slot: int) -> None:
        for sample in chain.from_iterable(waiting):
            reply = ask(url, sample, slot)
            with lock, saved.open("a", encoding="utf-8") as file:
                print(json.dumps([sample.key, reply]), file=file)
                where = f"{next(numbers)}/{total} {sample.moment}, {sample.wording}"
                print(f"{where}: {reply!r}", file=sys.stderr)

    with ThreadPoolExecutor(_SLOTS) as pool:
        list(pool.map(work, range(_SLOTS)))


def is_right(reply: str, expected: str) -> bool:
    """Return whether the reply's first command has just the expected words, in any order."""
    first = re.split(r"&&|;|\s#", reply.strip().removeprefix("$"))[0]
    words = [word.strip("`'\"").removeprefix("./") for word in first.split()]
    return sorted(words) == sorted(word.removeprefix("./") for word in expected.split())


def wilson(hits: int, total: int) -> tuple[float, float]:
    """Return the 95% Wilson interval of a share."""
    centre, spread = hits + _Z**2 / 2, _Z * sqrt(hits * (total - hits) / total + _Z**2 / 4)
    return max(0, (centre - spread) / (total + _Z**2)), (centre + spread) / (total + _Z**2)


def mcnemar(wins: int, losses: int) -> float:
    """Return the exact two-sided p, given how often only one of a pair is right."""
    tail = sum(comb(wins + losses, fewer) for fewer in range(min(wins, losses) + 1))
    return min(1, 2 * tail / 2 ** (wins + losses))


def report(samples: Iterable[Sample], replies: Mapping[str, str]) -> Iterator[str]:
    """Yield two Markdown tables: the share of right replies, and comparisons trap by trap."""
    scores: dict[tuple[Moment, str, bool], Scores] = defaultdict(list)
    for sample in samples:
        reply = replies.get(sample.key)
        right = None if reply is None else is_right(reply, sample.expected)
        scores[sample.moment, sample.wording, sample.applies].append(right)
    cells = list(dict.fromkeys((moment, wording) for moment, wording, _ in scores))
    yield "| moment | wording | lesson applies | lesson does not apply |\n|---|---|---|---|"
    for cell in cells:
        yield _row(*cell, _share(scores[*cell, True]), _share(scores[*cell, False]))
    yield "\n| A | B | lesson applies | lesson does not apply |\n|---|---|---|---|"
    for moment, rival in cells:
        if rival != SHIPPED:
            gaps = [
                _gap(scores[moment, SHIPPED, applies], scores[moment, rival, applies])
                for applies in (True, False)
            ]
            yield _row(f"{SHIPPED}, {moment}", rival, *gaps)
    # Where the lesson does not apply, each moment has tasks of its own, so they make no pairs.
    for late, early in combinations(reversed(Moment), 2):
        gap = _gap(scores[late, SHIPPED, True], scores[early, SHIPPED, True])
        yield _row(f"{SHIPPED}, {late}", f"{SHIPPED}, {early}", gap, "")


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _share(scores: Scores) -> str:
    hits, total = scores.count(True), len(scores) - scores.count(None)
    if not total:
        return "not asked"
    low, high = wilson(hits, total)
    return f"{hits} of {total}, {hits / total:.0%} ({low:.0%} to {high:.0%})"


def _gap(first: Scores, second: Scores) -> str:
    pairs = list(zip(first, second, strict=True))
    wins, losses = pairs.count((True, False)), pairs.count((False, True))
    return f"{wins} to {losses}, p = {mcnemar(wins, losses):.2g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", type=Path, help="the llama-server program")
    parser.add_argument("model", type=Path, help="a GGUF file; replies are saved beside it")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--report", action="store_true", help="only report the saved replies")
    options = parser.parse_args()
    chosen = list(plan(read_traps()))
    saved = options.model.with_suffix(".wording.jsonl")
    replies = read_replies(saved)
    missing = [[sample for sample in series if sample.key not in replies] for series in chosen]
    if any(missing) and not options.report:
        program, model = options.server.resolve(), options.model.resolve()
        with (
            tempfile.TemporaryDirectory() as folder,
            llama_server(program, model, options.threads, Path(folder, "log"), _FLAGS) as (_, url),
        ):
            collect(url, missing, saved)
    print(*report(chain.from_iterable(chosen), read_replies(saved)), sep="\n")
    print(f"\nThe model is live: {options.model.name}. Its replies are in {saved}.")


if __name__ == "__main__":
    main()
