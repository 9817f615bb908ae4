"""The daemon's digests equal replay's, also on input that is not all dated documents."""

import time

from filterd.core.records import Delivery
from tests.service import wire_service
from tests.service.harness import Results, eventually, write_documents
from tests.service.wire_service import story


def archive(hours=24):
    return [one for hour in wire_service.hours(hours) for one in hour]


def test_a_backlog_with_some_undated_documents_gives_the_digests_of_a_replay(deploy, wire_model, tmp_path):
    stories = archive()
    for one in stories[5::17]:
        del one["timestamp"]
    site = deploy(wire_model)
    site.cli("send", write_documents(tmp_path / "backlog.jsonl", stories))
    replica = site.start(batch=50)
    site.await_results(site.replay(stories))
    assert replica.metric("filterd_late_total") == 0


def test_an_archive_after_the_quick_start_gets_a_digest_for_each_hour(deploy, wire_model):
    site = deploy(wire_model)
    site.start_sharing(2)
    site.send([story("undated", "grain")])
    (first,) = site.await_records("digests", 1)
    time.sleep(2)  # for more quiet ticks
    site.send(archive())
    expected = site.replay(archive())
    digests = site.await_records("digests", len(expected.digests) + 1)
    assert Results([], [digest for digest in digests if digest != first]).digests == expected.digests


def test_an_undated_stream_that_never_pauses_gets_digests_by_its_records_timestamps(deploy, tmp_path):
    site = deploy(wire_service.write_rules(tmp_path / "model", always="story"))
    site.start().wait_ready()
    hours = iter(range(1000))

    def another_hour():
        hour = next(hours)
        site.send([story(f"{hour}-{number}") for number in range(8)], timestamp_ms=1 + hour * 3_600_000)
        return site.count("digests") >= 3

    eventually(another_hour, "digests")
    assert {(digest["total"], digest["window_start"][:4]) for digest in site.read("digests")} == {(8, "1970")}


def test_a_partition_of_tombstones_and_bad_records_holds_no_digest_back(deploy, wire_model):
    site = deploy(wire_model)
    replica = site.start().wait_ready()
    expected = site.replay(stories := archive(6))
    site.send(stories, partition=0)
    eventually(
        lambda: site.send([None, b"{"], partition=1) and site.count("digests") >= len(expected.digests), "digests"
    )
    site.await_results(expected)
    assert replica.metric("filterd_open_windows") == 0


def test_reprocessing_publishes_what_a_replay_of_the_new_model_does(deploy, tmp_path):
    site = deploy(wire_service.write_rules(tmp_path / "model", grain="wheat"))
    site.send(stories := archive())
    replica = site.start()
    site.await_results(site.replay(stories))
    assert "stop every replica first" in site.cli("reprocess", "--since", "earliest", status=2).stderr
    replica.stop()
    before = site.count("matches"), site.count("digests")

    wire_service.write_rules(site.model, grain="wheat", oil=("crude", Delivery(top_k=2)))
    assert f"{len(stories)} records will be read again" in site.cli("reprocess", "--since", "earliest").stderr
    replicas, expected = [site.start(), site.start()], site.replay(stories)
    eventually(lambda: site.count("digests") >= before[1] + len(expected.digests), "every digest again")
    got = Results([], site.read("digests"))
    assert got.digests == expected.digests
    assert site.count("matches") >= before[0] + len(expected.matches)
    assert sum(replica.metric("filterd_late_total") for replica in replicas) == 0
