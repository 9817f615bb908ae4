"""What is sent when, on a simulated clock and without Kafka."""

from collections import Counter
from concurrent.futures import Future
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from filterd.service.notifications import dispatcher
from filterd.service.notifications.destinations import Destination
from filterd.service.notifications.old_news import OldNews
from filterd.service.notifications.records import Notification
from filterd.service.notifications.sender import SendFailure

DAY = 86400
CRASH, TIMEOUT = SendFailure.of_status(500), SendFailure.of_timeout(15)


class Simulation:
    """Stands in for the clock, the journal, the sender and the profiles.

    `answer` is given a message's ids, and returns the seconds that the attempt takes, and its failure.
    """

    def __init__(self, monkeypatch, answer, **keys):
        self.now, self._answer, self._pending, self._offsets = 0.0, answer, [], count()
        self.stored, self.rejected, self.counts, self.attempts, self.arrived = {}, {}, Counter(), [], {}
        self.parcels = []  # those that were acknowledged
        self._unread = []  # as in the stage, what is appended joins its queue only after the pruning
        monkeypatch.setattr(dispatcher, "time", SimpleNamespace(time=lambda: self.now, monotonic=lambda: self.now))
        monkeypatch.setattr(dispatcher, "wait", lambda _, seconds, __: self._pass(seconds))
        self.dispatcher = dispatcher.Dispatcher(Destination("desk", **keys), self, self, self)

    def queue(self, profile, *ids):
        for one in ids:
            self.append(Notification("match", one, self.now, b"{}", profile))
        self._read_back()

    def run(self, seconds):
        end = self.now + seconds
        while self.now < end:
            if not self.dispatcher.work(0.25):
                self._pass(0.1)
            self.dispatcher.prune()
            self._read_back()

    def _read_back(self):
        for offset in self._unread:
            self.dispatcher.queues.add(offset, self.stored[offset])
        self._unread.clear()

    def _pass(self, seconds):
        self.now = min([self.now + seconds, *(at for at, *_ in self._pending)])
        for at, parcel, failure, outcome in self._pending:
            if at <= self.now:
                outcome.set_result(failure)
                if failure is None:
                    self.parcels.append(parcel)
                    self.arrived |= {one.id: at for one in parcel.notifications}
        self._pending = [pending for pending in self._pending if not pending[-1].done()]

    def begin(self, parcel):
        ids, outcome = [one.id for one in parcel.notifications], Future()
        seconds, failure = self._answer(ids)
        self.attempts.append((self.now, ids))
        self._pending.append((self.now + seconds, parcel, failure, outcome))
        return outcome

    def append(self, notification):
        self.stored[offset := next(self._offsets)] = notification
        self._unread.append(offset)

    def load(self, offsets):
        return {offset: self.stored[offset] for offset in offsets}

    def settle(self, offsets):
        for offset in offsets:
            del self.stored[offset]

    def reject(self, _, notification, reason):
        self.rejected[notification.id] = reason

    def count(self, result, number=1):
        self.counts[result] += number

    def flush(self):
        pass

    def may_send(self, _):
        return True

    def stopped(self, _):
        return []


@pytest.fixture
def webhook(monkeypatch):
    return lambda answer, **keys: Simulation(monkeypatch, answer, webhook="http://127.0.0.1/", **keys)


@pytest.fixture
def chat(monkeypatch):
    return lambda answer: Simulation(monkeypatch, answer, apprise_file=Path("url"))


def named(prefix, number):
    return [f"{prefix}{n}" for n in range(number)]


def failing_on_bad(seconds, failure, otherwise=0.01):
    return lambda ids: (seconds, failure) if any(one.startswith("bad") for one in ids) else (otherwise, None)


@pytest.mark.parametrize("answer", [(0.01, CRASH), (0.01, SendFailure.of_status(503)), (15, TIMEOUT)])
def test_a_good_one_arrives_within_5_s_beside_ten_that_fail_until_they_are_given_up(webhook, answer):
    desk = webhook(failing_on_bad(*answer), retry_for=600)
    desk.queue("grain", *named("bad", 10))
    for good in named("good", 20):
        desk.queue("grain", good)
        queued = desk.now
        desk.run(37)
        assert desk.arrived[good] - queued < 3.5
    assert sorted(desk.rejected) == named("bad", 10) and not desk.stored
    assert len(desk.attempts) < 20 + 10 * 22


@pytest.mark.parametrize("answer", [(0.1, None), (0.01, CRASH), (15, TIMEOUT)])
def test_a_flood_does_not_delay_another_profile(webhook, answer):
    desk = webhook(failing_on_bad(*answer))
    desk.queue("flood", *named("bad", 3000))
    for urgent in named("urgent", 10):
        desk.queue("alarm", urgent)
        queued = desk.now
        desk.run(7)
        assert desk.arrived[urgent] - queued < 1.5


def test_an_outage_pauses_the_destination_and_keeps_the_order(webhook):
    desk = webhook(lambda _: (0.01, SendFailure("refused", is_outage=True) if desk.now < 600 else None))
    desk.queue("grain", *named("", 100))
    desk.run(670)
    assert list(desk.arrived) == named("", 100) and len(desk.attempts) < 100 + 22


def test_what_failed_for_a_while_all_arrives_once(webhook):
    desk = webhook(lambda _: (0.01, CRASH if desk.now < 300 else None))
    desk.queue("grain", *named("", 500))
    desk.run(365)
    assert len(desk.parcels) == len(desk.arrived) == 500 and not desk.stored


def test_a_profile_past_its_bound_loses_only_its_own_oldest(webhook, monkeypatch):
    monkeypatch.setattr(dispatcher, "MOST_WAITING", 10)
    desk = webhook(lambda _: (0.01, None))
    desk.queue("alarm", "urgent")
    desk.queue("flood", *named("", 13))
    desk.dispatcher.prune()
    desk.run(1)
    assert desk.rejected == dict.fromkeys("012", "its profile has over 10 waiting") and len(desk.arrived) == 11


def test_chat_folds_a_profiles_matches_only_when_it_is_behind(chat):
    desk = chat(lambda _: (1, None))
    desk.queue("grain", "a", "b", "c")
    desk.run(4)
    desk.queue("flood", *named("", 3000))
    desk.queue("alarm", "urgent")
    desk.run(3)
    sizes = [len(parcel.notifications) + parcel.unlisted for parcel in desk.parcels]
    assert sizes == [1, 1, 1, 3000, 1] and desk.counts["sent"] == 3004 and not desk.stored


@pytest.mark.parametrize("failure", [CRASH, SendFailure.of_status(400)])
def test_one_bad_match_does_not_take_a_folded_message_down_with_it(chat, failure):
    desk = chat(failing_on_bad(1, failure, otherwise=1))
    desk.queue("grain", "first", "bad", *named("", 148))
    desk.run(120)
    assert desk.arrived.keys() == {"first", *named("", 98)} and desk.counts["sent"] == 149
    assert [*desk.rejected, *(one.id for one in desk.stored.values())] == ["bad"]


@pytest.mark.parametrize("failure", [CRASH, SendFailure.of_status(400)])
@pytest.mark.parametrize(("pace", "limit"), [(0.05, 5), (1, 17)])  # at a second each, 14 messages may be needed
@pytest.mark.parametrize("place", range(11))
def test_a_good_match_that_is_folded_with_ten_bad_ones_is_soon_found(chat, failure, pace, limit, place):
    desk, bad = chat(failing_on_bad(pace, failure, otherwise=pace)), named("bad", 10)
    desk.queue("grain", *bad[:place], "good", *bad[place:])
    desk.run(limit)
    assert "good" in desk.arrived


@pytest.mark.parametrize("failure", [CRASH, SendFailure.of_status(400)])
def test_a_new_match_does_not_wait_for_the_search_among_bad_ones(chat, failure):
    desk = chat(failing_on_bad(1, failure, otherwise=1))
    desk.queue("grain", *named("bad", 100))
    for good in named("good", 20):
        desk.run(7)
        desk.queue("grain", good)
        desk.run(3)
        assert good in desk.arrived


def test_matches_that_were_only_counted_do_not_vanish_in_silence_with_a_rejected_one(chat):
    desk = chat(failing_on_bad(1, SendFailure.of_status(400), otherwise=1))
    desk.queue("grain", "bad", *named("", 149))
    desk.run(120)
    assert desk.counts["sent"] == 99 and "also counted 50 more" in desk.rejected["bad"]


def test_chat_catches_up_in_a_few_messages_after_failing(chat):
    desk = chat(lambda _: (1, CRASH if desk.now < 300 else None))
    for one in named("", 300):
        desk.queue("grain", one)
        desk.run(1)
    desk.run(30)
    assert len(desk.arrived) == 300 and len(desk.parcels) < 30


def test_a_retry_goes_only_to_the_recipients_that_lack_it(chat):
    desk = chat(lambda _: (1, SendFailure("452", delivered=frozenset(["desk"])) if desk.now < 10 else None))
    desk.queue("grain", "a")
    desk.run(80)
    assert [one.delivered for parcel in desk.parcels for one in parcel.notifications] == [{"desk"}]


def test_chat_that_hangs_gets_one_attempt_at_a_time_whose_success_counts(chat):
    desk = chat(lambda ids: (40 if ids == ["first"] else 1, None))
    desk.queue("grain", "first", "second")
    desk.run(45)
    assert desk.attempts == [(0, ["first"]), (40, ["second"])] and desk.counts == {"failed": 2, "sent": 2}


def test_old_news_is_told_once_its_backlog_has_ended_and_then_once_a_day():
    news, now = OldNews(), 20_000.0 * DAY

    def add(offset):
        return news.add(offset, Notification("digest", "", now, b"", f"p{offset}", dated=offset * DAY), now)

    assert all(map(add, range(173))) and not add(100) and news.take_notice(now + 9) is None
    told = news.take_notice(now + 10).result
    assert b"173 digests of p0, p1, p2, p3, p4 and others, dated 1970-01-01 to 1970-06-22." in told
    assert add(173) and news.take_notice(now + DAY) is None
    assert b"1 digest of p173, dated 1970-06-23." in news.take_notice(now + DAY + 10).result
    assert news.take_notice(now + 3 * DAY) is None
