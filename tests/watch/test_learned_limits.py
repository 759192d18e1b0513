import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.watch.script import Script
from yaoki.config.limits import Limits
from yaoki.traces.events import Alive, ApiError, End, Exit, Intervention
from yaoki.watch.learned_limits import Timings, limits_in_force, timings_of


def night(pause_s=3, model_s=280, tool_s=2):
    """A run with one pause of the model, which the watchdog ends if it passes `model_s`."""
    run = Script()
    run.add(Alive, after=1, sign="started")
    run.call("ls", takes=tool_s)
    if pause_s > model_s:
        run.add(Intervention, after=model_s + 3, mode="stalled", tier=1)
    run.reply("Done.", after=pause_s if pause_s <= model_s else 3)
    run.add(End, ok=True)
    run.add(Exit, after=9, code=0)
    return timings_of(run.events)


def learned(history, **settings):
    return limits_in_force(Limits(**settings), history)[0]


def test_ten_quick_runs_catch_a_hung_model_call_within_120_s():
    limits, origins = limits_in_force(Limits(), [night()] * 10)
    assert limits.model_s + limits.poll_s <= 120
    assert origins["model_s"] == "110 s, learned from 10 runs"
    assert origins["tool_s"] == "30 min, default"


def test_a_few_quick_runs_tighten_nothing():
    assert learned([night()] * 4) == Limits()


def test_runs_that_never_reached_the_model_are_not_quick_runs():
    run = Script()
    run.add(Alive, sign="started")
    run.add(ApiError, after=1, kind="auth")
    run.add(Exit, code=1)
    assert learned([timings_of(run.events)] * 10).model_s == Limits().model_s


def test_a_setting_always_wins():
    limits, origins = limits_in_force(Limits(model_s=280, tool_s=5), [night(tool_s=900)] * 10)
    assert (limits.model_s, limits.tool_s, limits.tools) == (280, 5, {})
    assert origins["model_s"] == "280 s, set"
    assert learned([night(tool_s=900)] * 10, tools={"Bash": 7}).tools == {"Bash": 7}


def test_each_tool_learns_its_own_limit():
    assert learned([night(tool_s=1500)]).tools == {"Bash": 4500}
    assert learned([night()] * 10).tools == {"Bash": 900}


@pytest.mark.parametrize(("quick_nights", "interrupted"), [(0, 2), (10, 3)])
def test_a_job_that_always_pauses_400_s_learns_to_be_left_alone(quick_nights, interrupted):
    history, limits = [night()] * quick_nights, []
    for _ in range(30):
        limits.append(learned(history).model_s)
        history.insert(0, night(pause_s=400, model_s=limits[-1]))
    assert min(limits[interrupted:]) > 400


def test_one_hang_teaches_nothing():
    assert learned([night(pause_s=9999), *[night()] * 10]).model_s == 110


def test_an_outage_is_not_a_slow_model():
    run = Script()
    run.call("ls")
    run.add(ApiError, after=1, kind="overloaded")
    run.reply("Back.", after=600)
    assert timings_of(run.events).longest["model_s"] < 10


def test_replies_that_stream_for_long_keep_room_under_the_hard_limit():
    run = Script()
    run.live(900, "stream")
    run.reply("A long answer.")
    assert 4 * learned([timings_of(run.events)] * 10).model_s > 900


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=30))
def test_a_learned_limit_stays_between_its_floor_and_ceiling(silences):
    history = [Timings(longest={"model_s": seconds}) for seconds in silences]
    assert 110 <= learned(history).model_s <= 1200
