from filterd.routing.watermarks import Report, Watermarks
from filterd.routing.windows import NO_TIME


def two_partitions():
    marks = Watermarks()
    marks.expect({"in": 2})
    return marks


def quiet(*partitions):
    return [Report("in", partition, tick=True, quiet=True) for partition in partitions]


def test_the_slowest_partition_sets_the_watermark():
    marks = two_partitions()
    marks.update([Report("in", 0, 500.0)], 1)
    assert marks.value == NO_TIME
    marks.update([Report("in", 1, 200.0)], 2)
    assert marks.value == 200


def test_a_partition_that_was_idle_before_a_burst_is_still_waited_for():
    marks = two_partitions()
    marks.update(quiet(0, 1), 1)
    marks.update(quiet(0, 1), 2)
    marks.update([Report("in", 0, 500.0)], 3)
    marks.update(quiet(1), 4)
    assert (marks.value, marks.idle_at()) == (NO_TIME, None)
    marks.update(quiet(1), 5)
    assert marks.value == 500


def test_silence_is_not_idleness():
    marks = two_partitions()
    marks.update([Report("in", 0, 500.0), Report("in", 1, 100.0)], 1)
    for clock in range(2, 50):
        marks.update(quiet(0), clock)
    assert (marks.value, marks.idle_at()) == (100, None)


def test_the_idle_clock_stops_with_the_first_reader_that_dies():
    marks = two_partitions()
    for clock in (1, 2):
        marks.update(quiet(0, 1), clock)
    marks.update(quiet(0), 900)
    assert marks.idle_at() == 2
    marks.update([Report("in", 1, tick=True)], 901)
    assert marks.idle_at() is None


def test_a_resent_tick_counts_once():
    marks = two_partitions()
    marks.update([Report("in", 0, 500.0)], 1)
    marks.update(quiet(1), 2)
    marks.update(quiet(1), 2)
    assert marks.value == NO_TIME


def test_an_added_partition_holds_the_watermark_but_does_not_turn_it_back():
    marks = two_partitions()
    marks.update([Report("in", 0, 100.0), Report("in", 1, 100.0)], 1)
    marks.expect({"in": 3})
    marks.expect({"in": 2})  # from a replica that has not heard of it yet
    marks.update([Report("in", 0, 900.0), Report("in", 1, 900.0)], 2)
    assert marks.value == 100


def undated(arrived, *partitions):
    return [Report("in", partition, tick=True, arrived=arrived) for partition in partitions]


def test_undated_documents_close_windows_but_make_no_archive_late():
    marks = two_partitions()
    for clock in (1, 2, 3):
        marks.update(undated(9000.0, 0) + quiet(1), clock)
    assert (marks.passed(), marks.value) == (9000, NO_TIME)
    marks.note_documents(dated=True)
    marks.update(quiet(1), 4)
    assert marks.passed() == NO_TIME
    marks.update([Report("in", 0, 500.0), Report("in", 1, 200.0)], 5)
    assert marks.passed() == marks.value == 200


def test_a_partition_with_no_dates_holds_the_others_back_only_to_its_arrivals():
    marks = two_partitions()
    marks.update([Report("in", 0, 500.0)], 1)
    for clock in (2, 3):
        marks.update(undated(300.0, 1), clock)
    assert marks.value == 300
    marks.update(undated(9000.0, 1), 4)
    assert marks.value == 500
