"""When frames are drawn and work pauses, on a clock that the tests move."""

from types import SimpleNamespace

import pytest

from xai_widget.methods import case
from xai_widget.widget import hush, pacing
from xai_widget.widget.agenda import Urgency


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    for module in (hush, pacing):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(pacing, "HUSH", hush._Hush())
    return clock


def request(lacks_a_map):
    urgency = Urgency.NO_MAP if lacks_a_map else Urgency.HAS_MAPS
    return SimpleNamespace(busy=True, stage=0, steps=0, overtaken=None, urgency=lambda: urgency)


@pytest.fixture
def paced(clock):
    paced, first = pacing.Pacing(), request(True)
    assert paced.delay(first) <= 0
    paced.note(first, 0, clock.now)
    return paced


def test_a_first_frame_waits_only_for_a_first_step(paced):
    new = request(True)
    assert paced.delay(request(False)) <= 0 < paced.delay(new)
    new.steps = 1
    assert paced.delay(new) <= 0


def test_the_map_of_an_overtaken_request_is_drawn_at_once(paced):
    new = request(True)
    new.overtaken = request(True)
    assert paced.delay(new) <= 0


def test_a_drag_cannot_put_off_frames(clock, paced):
    while paced.delay(request(True)) > 0:
        clock.sleep(0.03)
        assert clock.now < 100.15


def test_a_drag_leaves_work_half_of_the_time(clock):
    quiet, worked = hush._Hush(), 0
    for _ in range(1000):
        quiet.begin("widget")
        worked += clock.now >= quiet.until
        clock.sleep(0.001)
    assert 450 < worked < 600


def test_only_its_owner_ends_a_hush_early(clock):
    quiet, owner = hush._Hush(), object()
    quiet.begin(owner)
    quiet.end(object())
    quiet.wait()
    assert clock.now == pytest.approx(100.05, abs=0.003)
    quiet.end(owner)
    quiet.begin(owner)
    quiet.end(owner)
    assert quiet.until <= clock.now


@pytest.mark.parametrize(("fixed", "each", "rows"), [(0.04, 0.021, 3), (0, 0.01, 8), (0, 0.09, 1), (1, 1, 1)])
def test_steps_settle_near_their_length(clock, monkeypatch, fixed, each, rows):
    monkeypatch.setattr(case, "time", SimpleNamespace(perf_counter=clock.monotonic))
    pace = case.Pace(0.1)
    for _ in range(5):
        taken, started = pace.rows("gradients", 50), clock.now
        clock.sleep(fixed + each * taken)
        pace.record("gradients", taken, started)
    assert taken == rows
