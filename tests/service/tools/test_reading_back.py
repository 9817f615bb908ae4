"""`tail` and `backtest` on a running deployment."""

import json
import time

import pytest

from filterd.documents.decoding import Decoder
from filterd.service.tools import history
from tests.service.harness import json_lines
from tests.service.wire_service import story, write_rules


def test_tail_and_backtest_show_one_profile_with_its_links(deploy, tmp_path):
    site = deploy(write_rules(tmp_path / "model", grain="wheat", any="story"), include="snippet,document")
    site.start()
    site.send([{"id": "old", "text": "Old wheat"}], timestamp_ms=int((time.time() - 7200) * 1000))
    linked = {"id": "linked", "title": "Story", "text": "Wheat is up.", "url": "https://news.example/1"}
    site.send([linked, {"id": "sly", "text": "Buy wheat", "url": "javascript:alert(1)"}, story("other"), b"{"])
    site.await_records("matches", 5)

    matches = json_lines(site.cli("tail", "matches", "--profile", "grain", "--limit", 3).stdout)
    assert {match["doc_id"] for match in matches} == {"old", "linked", "sly"}
    assert linked in [match["document"] for match in matches]
    text = site.cli("tail", "--profile", "grain", "--no-follow", "--format", "text").stdout
    assert "Story\n        https://news.example/1\n        “Wheat is up.”\n" in text
    assert "javascript" not in text and "other" not in text

    report = tmp_path / "report.html"
    done = site.cli("backtest", site.model, "--since", "1h", "--profile", "grain", "--json", "-o", report, status=1)
    findings = json.loads(done.stdout)
    assert (findings["documents"], findings["undated"]) == (3, 0) and f"rejected {site.prefix}" in done.stderr
    links = {sample["doc_id"]: sample["link"] for sample in findings["profiles"][0]["best"]}
    assert links == {"linked": "https://news.example/1", "sly": None}
    assert '<a href="https://news.example/1" rel="noreferrer">Story</a>' in report.read_text()
    assert "javascript" not in report.read_text()


def test_the_past_is_read_in_the_order_of_arrival_across_partitions(deploy, monkeypatch):
    site, began = deploy(None), int(time.time()) - 100
    monkeypatch.setattr(history, "_HELD_BYTES", 2000)  # so that each partition is read in several stretches
    site.create("documents")
    for number in range(30):
        value = json.dumps({"id": number, "text": "Wheat"}).encode()
        site.producer.send(site.topic("documents"), value, partition=number % 3, timestamp_ms=(began + number) * 1000)
    site.producer.flush()
    batches = history.batches_since(site.topics, began + 5, Decoder(), pytest.fail)
    assert [int(document.id) for batch in batches for document in batch] == list(range(5, 30))
