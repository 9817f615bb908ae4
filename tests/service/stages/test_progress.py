"""The times and reports of one input partition, with no broker."""

import time
from datetime import UTC, datetime

import numpy as np

from filterd.core.records import Document
from filterd.documents.dates import epoch_seconds
from filterd.kafka.structs import Partition
from filterd.service.stages.match.progress import PartitionProgress
from filterd.service.stages.member import Bookmark

YEAR = 365 * 86400
NOW = time.time() // 1


def new_progress(state=None):
    """It goes through a commit, as it does when another replica takes the partition over."""
    progress = PartitionProgress(Partition("in", 0), Bookmark.of(Bookmark(0, "id", state).as_commit()), 2)
    progress.tick(0, 0)
    return progress


def read(progress, *years, arrival=NOW):
    seconds = epoch_seconds(Document("", timestamp=year and datetime(year, 1, 1, tzinfo=UTC)) for year in years)
    return progress.read(seconds, np.full(len(years), float(arrival)), arrival).tolist()


def test_an_undated_or_future_document_takes_the_newest_date_or_else_its_arrival():
    progress = new_progress()
    assert read(progress, None, 1971, None, 1970, 9999) == [NOW, YEAR, YEAR, 0, YEAR]
    assert progress.report().newest == YEAR
    assert read(progress, None, 9999, arrival=NOW + 100) == [NOW + 100] * 2
    assert progress.report().newest is None


def test_the_next_reader_goes_on_with_the_same_date_and_counts():
    first = new_progress()
    read(first, 1971)
    first.forwarded[1] = 7
    second = new_progress(first.stored())
    assert (read(second, None), second.forwarded) == ([YEAR], [0, 7])


def test_a_partition_is_quiet_only_with_no_lag_and_no_document_since_the_last_tick():
    progress = new_progress()
    assert [progress.tick(0, lag).quiet for lag in (0, 5)] == [True, False]
    read(progress, 1971)
    assert [progress.tick(5, 0).quiet for _ in range(2)] == [False, True]


def test_tombstones_leave_a_partition_quiet_unless_it_is_behind_with_them():
    progress, ticks = new_progress(), []
    for reached, lag in ((10, 1), (20, 500), (100, 420)):
        read(progress)
        ticks.append(progress.tick(reached, lag))
    assert [(tick.quiet, tick.arrived) for tick in ticks] == [(True, None), (True, None), (False, NOW)]


def test_a_dated_backlog_is_waited_for_behind_a_run_of_tombstones():
    progress = new_progress()
    read(progress, 1971)
    progress.tick(1, 500)
    read(progress)
    tick = progress.tick(100, 401)
    assert (tick.quiet, tick.arrived) == (False, None)
