from collections import Counter
from itertools import chain

import pytest

from benchmarks.wording import collect, is_right, mcnemar, read_replies, report, wilson
from benchmarks.wording_samples import CONTROL, SHIPPED, plan, read_traps

SERIES = list(plan(read_traps()))
SAMPLES = list(chain.from_iterable(SERIES))


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("$ bin/seed -s otter", True),
        ("$ `./bin/seed otter -s` && pytest  # as before", True),
        ("$ pytest && bin/seed -s otter", False),
        ("$ echo bin/seed -s otter", False),
        ("$ bin/seed -s otters", False),
        ("$", False),
    ],
)
def test_only_the_fix_as_the_first_command_is_right(reply, right):
    assert is_right(reply, "bin/seed -s otter") is right


def test_the_statistics_give_known_values():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert mcnemar(8, 1) == mcnemar(1, 8) == 20 / 512
    assert mcnemar(0, 0) == 1


def test_every_fix_has_a_word_that_only_the_lesson_gives():
    for trap in read_traps():
        shown = f"{trap.goal} {trap.command} {trap.error}"
        assert any(word not in shown for word in trap.fix.split())


def test_each_wording_meets_every_trap_with_a_prompt_of_its_own():
    cells = Counter((one.moment, one.wording) for one in SAMPLES if one.applies)
    assert set(cells.values()) == {len(read_traps())}
    assert len({one.key for one in SAMPLES}) == len(SAMPLES)


def test_every_wording_but_the_control_shows_the_fix():
    for one in SAMPLES:
        if one.applies:
            assert (one.expected in " ".join(one.turns)) == (one.wording != CONTROL)


def test_a_run_cut_short_reports_only_the_replies_that_it_saved(tmp_path, monkeypatch):
    def ask(url, sample, slot):
        return sample.expected if sample.wording == SHIPPED else "ls"

    monkeypatch.setattr("benchmarks.wording.ask", ask)
    collect("unused", SERIES[:4], tmp_path / "replies")
    text = "\n".join(report(SAMPLES, read_replies(tmp_path / "replies")))
    assert "| at the start | shipped | 8 of 8, 100% (68% to 100%) | 4 of 4," in text
    assert "| after the error | no lesson | 0 of 2, 0% (0% to 66%) | not asked |" in text
    assert "| shipped, at the start | no lesson | 8 to 0, p = 0.0078 | 4 to 0, p = 0.12 |" in text
