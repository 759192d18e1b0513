import pytest

from tests.watch.script import Script
from yaoki.traces.events import (
    Alive,
    ApiError,
    Compaction,
    Start,
)


def test_a_context_error_is_bloat_unless_the_agent_compacts_promptly():
    run = Script()
    run.add(ApiError, kind="context")
    assert run.verdict(after=60) is None
    assert run.verdict(after=100).mode == "context_bloat"
    assert run.stops() == [("context_bloat", 0)]
    run.add(Compaction, after=60)
    assert run.verdict(after=100) is None


def test_a_nearly_full_window_is_bloat_once_a_session():
    run = Script(window=1000)
    run.reply("a", context_tokens=920)
    run.reply("b", context_tokens=999, lane="helper")
    assert run.verdict() is None
    for _ in range(2):
        for tokens in range(930, 990, 10):
            run.reply(f"{tokens}", context_tokens=tokens)
        run.add(Start, context_window=1000)
        assert run.verdict() is None
    assert run.stops() == [("context_bloat", 0)] * 2


@pytest.mark.parametrize(("file", "stops"), [("same", [("context_bloat", 3)]), ("part{n}", [])])
def test_compacting_again_and_again_is_bloat_only_with_no_new_work(file, stops):
    run = Script()
    for n in range(3):
        run.call(f"cat {file.format(n=n)}", "a great deal")
        run.add(Compaction)
    assert run.stops() == stops


def test_a_command_has_seconds_to_show_that_it_is_compacting():
    run = Script()
    run.add(Start, agent="command")
    run.add(ApiError, after=20, kind="context")
    assert run.verdict(after=5) is None
    assert run.verdict(after=6).mode == "context_bloat"
    run.live(88, "stream", every=4)
    assert run.verdict() is None
    assert run.verdict(after=3).mode == "context_bloat"


def compacting():
    run = Script(window=1000, compact_s=900)
    run.reply("Reading.", context_tokens=900)
    run.add(Alive, sign="compacting")
    return run


def test_a_compaction_has_a_limit_of_its_own_that_further_notices_do_not_extend():
    run = compacting()
    run.live(900, "compacting", every=300)
    assert run.verdict() is None
    assert "compact_s of 15 min" in run.verdict(after=1).evidence


def test_a_compaction_holds_off_the_rules_on_a_full_context():
    run = Script(window=1000)
    run.reply("Reading.", context_tokens=990)
    run.add(ApiError, kind="context")
    run.add(Alive, sign="compacting")
    assert run.verdict(after=400) is None
    run.add(Compaction, after=400)
    assert run.verdict() is None


@pytest.mark.parametrize(
    "ending", [lambda run: run.add(Compaction), Script.reply, lambda run: run.call("ls")]
)
def test_the_usual_limit_starts_afresh_after_a_compaction(ending):
    run = compacting()
    run.now += 850
    ending(run)
    assert run.verdict(after=279) is None
    assert "model_s" in run.verdict(after=281).evidence


@pytest.mark.parametrize(("kind", "mode"), [("context", "context_bloat"), ("overloaded", None)])
def test_a_compaction_ends_at_an_error_unless_the_agent_retries(kind, mode):
    run = compacting()
    run.add(ApiError, kind=kind)
    assert getattr(run.verdict(after=100), "mode", None) == mode


def test_a_sub_agents_work_does_not_end_its_parents_compaction():
    run = compacting()
    run.call("ls", lane="helper")
    assert run.verdict(after=600) is None
