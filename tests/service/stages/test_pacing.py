from filterd.kafka.structs import Record
from filterd.service.stages.match.pacing import Pacer


def batch(timestamp):
    return [Record("in", 0, 0, timestamp, None, b"")] * 1000


def test_a_partition_that_is_served_more_often_keeps_only_a_bounded_lead():
    pacer, reached, waiting, lead = Pacer(), {"fast": 0, "slow": 0}, set(), 0
    for step in range(300):
        partition = "slow" if step % 3 == 0 or "fast" in waiting else "fast"
        reached[partition] += 1
        waiting = pacer.too_far_ahead({partition: batch(reached[partition])}, dict.fromkeys(reached, 10**6), step / 100)
        assert "slow" not in waiting
        lead = max(lead, reached["fast"] - reached["slow"])
    assert lead == 6


def test_nobody_waits_for_a_partition_that_is_stuck_or_has_no_backlog():
    pacer, lags = Pacer(), {"fast": 10**6, "slow": 10**6}
    assert pacer.too_far_ahead({"slow": batch(1), "fast": batch(2) * 6}, lags, 0) == {"fast"}
    assert pacer.too_far_ahead({}, lags, 6) == set()
    assert pacer.too_far_ahead({"slow": batch(1), "fast": batch(3) * 6}, lags | {"slow": 10}, 7) == set()
