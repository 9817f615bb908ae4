import time
from types import SimpleNamespace

import pytest

from filterd.service.stages.learn.throttle import Throttle


@pytest.mark.parametrize(("is_needed", "cpu", "wall"), [(False, 10, 10), (True, 0.4, 0.4), (True, 10, 475)])
def test_only_long_work_is_slowed_and_only_while_that_is_needed(monkeypatch, is_needed, cpu, wall):
    clock = SimpleNamespace(cpu=0.0, slept=0.0)
    monkeypatch.setattr(time, "thread_time", lambda: clock.cpu)
    monkeypatch.setattr(time, "monotonic", lambda: clock.cpu + clock.slept)
    monkeypatch.setattr(time, "sleep", lambda seconds: setattr(clock, "slept", clock.slept + seconds))
    throttle = Throttle(lambda: is_needed)
    while clock.cpu < cpu:
        clock.cpu += 0.001
        throttle.pause()
    assert time.monotonic() == pytest.approx(wall, rel=0.01)
