import pytest

from yaoki.watch.clock import AwakeClock


@pytest.mark.parametrize(
    ("monotonic", "wall", "charged", "missed"),
    [
        pytest.param(0.5, 0.5, 0.5, 0, id="an ordinary tick"),
        pytest.param(0.5, 900.5, 0.5, 900, id="sleep that stops the monotonic clock"),
        pytest.param(900, 900, 0, 900, id="a pause, or sleep that does not stop it"),
        pytest.param(0.5, -3600, 0.5, 0, id="the wall clock is set back"),
    ],
)
def test_only_time_awake_is_charged(monotonic, wall, charged, missed):
    clock = AwakeClock(iter([100, 100 + monotonic]).__next__, iter([5000, 5000 + wall]).__next__)
    assert clock.now() == 0
    assert clock.now() == charged
    assert clock.take_missed() == missed
    assert clock.take_missed() == 0
