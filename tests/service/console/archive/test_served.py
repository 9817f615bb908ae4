"""The archive of a real console. The tests share it and its daemon, and go in order."""

import csv

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.console.client import TOKEN, Console
from tests.service.harness import PATIENCE, eventually

LONG_TEXT = "Zinc fell. " + "Nothing else happened. " * 5000 + "The last word is xylophone."
EARLIER = [{"id": "early", "title": "Zinc before the profile", "text": "Zinc rose.", "timestamp": "2020-01-01T10:00Z"}]
STORIES = [
    {"id": "long", "title": "=Zinc()", "text": LONG_TEXT, "timestamp": "2020-02-01T10:00Z"},
    {"id": "both", "title": "锌价上涨", "text": "Zinc and tin are mined here.", "timestamp": "2020-03-01T10:00Z"},
    {"id": "tin", "title": "Tin", "text": "Tin is scarce.", "timestamp": "2020-04-01T10:00Z"},
]


@pytest.fixture(scope="module")
def earlier_stories():
    return EARLIER


@pytest.fixture(scope="module")
def console(site):
    running = Console(site).wait_ready()
    running.put("zinc", rule="zinc", owner="metals")
    running.put("tin", rule="tin", route=site.topic("tin"))
    eventually(lambda: site.replicas[0].metric("filterd_profiles") == 2, "the profiles")
    site.send(STORIES)
    eventually(lambda: len(listed(running)) == 5, "the matches")
    yield running
    assert not running.events("a call failed")


def listed(console, query=""):
    answer = console.call("GET", f"/api/matches?{query}")
    return [(one["profile"], one["doc_id"]) for one in answer.json["matches"]] if answer.status == 200 else []


def test_a_new_profile_starts_with_what_it_would_have_caught_and_publishes_none_of_it(console, site):
    matches = console.fetch("/api/matches?profile=zinc")["matches"]
    assert [one.get("backfilled") for one in matches] == [None, None, True] and matches[-1]["doc_id"] == "early"
    assert matches[-1]["snippet"]["text"] == "Zinc rose."
    assert {one["doc_id"] for one in site.read("matches")} == {"long", "both"}


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("q=xylophone", {("zinc", "long")}),
        ("q=%E9%94%8C%E4%BB%B7", {("zinc", "both"), ("tin", "both")}),
        ("q=mined&owner=metals", {("zinc", "both")}),
        ("owner=metals&profile=tin", set()),
        ("since=2020-03-01T10:00:01Z", {("tin", "tin")}),
        ("since=2020-02-01&until=2020-02-01&q=&verdict=", {("zinc", "long")}),
        ("since=7d", set()),
        ("verdict=relevant", set()),
    ],
)
def test_matches_are_searched_and_filtered(console, query, found):
    assert console.call("GET", f"/api/matches?{query}").status == 200 and set(listed(console, query)) == found


@pytest.mark.parametrize(
    "query", ["q=*", "since=soon", "until=1e999", "verdict=yes", "format=xml", "cursor=1-x&format=csv"]
)
def test_a_bad_filter_is_refused_by_name(console, query):
    answer = console.call("GET", f"/api/matches?{query}")
    assert (answer.status, answer.json["faults"][0]["key"]) == (422, query.partition("=")[0])


def test_an_export_has_all_that_is_found(console):
    answer = console.call("GET", "/api/matches?format=csv&profile=zinc")
    rows = {row["doc_id"]: row for row in csv.DictReader(answer.text.removeprefix("\ufeff").splitlines())}
    assert answer.headers["content-type"] == "text/csv; charset=utf-8" and set(rows) == {"early", "long", "both"}
    assert (rows["long"]["title"], rows["both"]["title"], rows["both"]["owner"]) == ("'=Zinc()", "锌价上涨", "metals")


def test_a_banner_comes_and_goes_with_the_daemon_and_reprocessing_shows_nothing_twice(console, site, chromium):
    before = listed(console)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.clock.install()
        page.goto(f"{console.url}/#token={TOKEN}")
        expect(page.get_by_text("Zinc before the profile")).to_be_visible(timeout=1000 * PATIENCE)

        def has_banner():
            page.clock.fast_forward(5000)
            return page.get_by_text("The daemon is not running").is_visible()

        assert not has_banner()
        site.replicas[0].stop()
        eventually(has_banner, "the banner")
        assert console.metric("filterd_console_daemon_down") == 1 and console.get("/readyz") == (200, "ok\n")
        site.cli("reprocess", "--since", "earliest")
        site.start()
        eventually(lambda: not has_banner(), "the banner to go")
    eventually(lambda: not any(one.get("backfilled") for one in console.fetch("/api/matches")["matches"]), "the rerun")
    assert sorted(listed(console)) == sorted(before)


def test_an_erased_document_leaves_every_console(console, site):
    other = Console(site).wait_ready()
    eventually(lambda: listed(other) == listed(console), "the second archive")
    assert console.call("DELETE", "/api/documents").status == 422
    assert console.call("DELETE", "/api/documents?id=both").status == 204
    assert len(listed(console)) == 3 and not listed(console, "q=mined")
    assert console.call("GET", "/document?profile=tin&id=both").status == 410
    eventually(lambda: listed(other) == listed(console), "the second console")
    eventually(lambda: other.call("POST", "/api/preview", {"rule": "mined"}).json["caught"] == 0, "its previews")
    other.kill()


def test_a_lost_archive_is_rebuilt_while_the_console_runs(console, site):
    before = listed(console)
    (site.folder / "state").rename(site.folder / "lost")  # at once, or the console would rebuild it during a deletion
    eventually(lambda: console.events("the archive is being rebuilt from what Kafka has"), "the loss to be seen")
    eventually(lambda: listed(console) == before, "the matches")


def test_it_outlives_kafkas_retention_a_restart_and_topics_made_anew(console, site):
    before = listed(console)
    console.kill()
    for topic in ("documents", "matches"):
        site.delete(topic)
    site.expire("tin")
    site.send([{"id": f"new{number}", "text": f"Zinc, {'again ' * number}"} for number in range(6)])
    again = Console(site).wait_ready()
    eventually(lambda: len(listed(again)) == len(before) + 6, "the new matches")
    assert listed(again)[6:] == before and listed(again, "q=xylophone") == [("zinc", "long")]
    assert "Nothing else happened" in again.call("GET", "/document?profile=zinc&id=long").text
