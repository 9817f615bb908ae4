"""Rival edits, whole saves, and a profile's history, through the API."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.service.console.client import Console, profile_path
from tests.service.harness import eventually
from tests.service.wire_service import story


@pytest.fixture(scope="module")
def second_console(site, console, tmp_path_factory):
    return Console(site, console_data=tmp_path_factory.mktemp("second")).wait_ready()


def history(console, name, query=""):
    return console.fetch(f"{profile_path(name)}/history{query}")["revisions"]


def restore(console, name, revision, **headers):
    return console.call("POST", f"{profile_path(name)}/restore", {"revision": revision}, **headers)


def answer(doc_id, relevant):
    return {"doc_id": doc_id, "relevant": relevant, "document": story(doc_id, "metals")}


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


def test_of_two_rival_edits_one_is_stored_and_the_other_is_refused(console, second_console, site):
    path, accepted = profile_path("contested"), []
    condition = {"if_none_match": "*"}
    for trial in range(30):
        answers = at_once(
            lambda trial=trial, condition=condition: console.call("PUT", path, {"rule": f"a{trial}"}, **condition),
            lambda trial=trial, condition=condition: second_console.call(
                "PUT", path, {"rule": f"b{trial}"}, **condition
            ),
        )
        winner, loser = sorted(answers, key=lambda one: one.status)
        assert (winner.status, loser.status) == (200 if trial else 201, 412)
        accepted.append(winner.json["rule"])
        condition = {"if_match": winner.headers["etag"]}
    for one in (console, second_console):
        assert [revision["keys"]["rule"] for revision in history(one, "contested", "?limit=100")] == accepted[::-1]

    def held(start):
        last = {record.key: record.value for record in site.raw("internal.judgements")}
        return sum(key.startswith(start + b':["contested"') and value is not None for key, value in last.items())

    eventually(lambda: (held(b"trained"), held(b"revision")) == (1, 30), "the log to be tidied")


def test_an_edit_and_a_deletion_do_not_both_succeed_but_two_edits_without_conditions_do(console, second_console):
    path = profile_path("doomed")
    for trial in range(8):
        saved = at_once(
            lambda trial=trial: console.put("doomed", rule=f"a{trial}"),
            lambda trial=trial: second_console.put("doomed", rule=f"b{trial}"),
        )
        console.call("PUT", path, {}, if_match="none")  # any edit first reads the log to its end
        last_two = [one["revision"] for one in history(console, "doomed")[:2]]
        assert set(last_two) == {one.json["revision"] for one in saved}
        edit, deletion = at_once(
            lambda tag=last_two[0]: console.call("PUT", path, {"rule": "tin"}, if_match=tag),
            lambda tag=last_two[0]: second_console.call("DELETE", path, if_match=tag),
        )
        assert (edit.status, deletion.status) in ((200, 412), (412, 204))


def test_a_save_has_its_answers_or_is_not_stored_and_can_be_repeated(console, second_console, site):
    path, recent = profile_path("whole"), site.read("documents")[0]["id"]
    draft = {"keywords": ["zinc"], "answers": [answer("yes", True), {"doc_id": recent, "relevant": False}]}
    draft["answers"].append({"doc_id": "skipped", "relevant": None})
    unknown = draft | {"answers": [*draft["answers"], {"doc_id": "nowhere", "relevant": True}]}
    assert console.call("PUT", path, unknown).json["faults"][0]["key"] == "answers"
    assert console.call("GET", path).status == 404

    first, again = (one.call("PUT", path, draft, if_none_match="*") for one in (console, second_console))
    assert (first.status, first.json) == (again.status, again.json) and first.status == 201
    assert "answers" not in first.json and second_console.judgements("whole") == {"yes": True, recent: False}

    edit = {"keywords": ["tin"], "answers": [answer("yes", False)]}
    second, again = (console.call("PUT", path, edit, if_match=first.headers["etag"]) for _ in range(2))
    assert (second.status, second.json) == (again.status, again.json) and second.status == 200
    stale = edit | {"answers": [answer("lost", True)]}
    assert console.call("PUT", path, stale, if_match=first.headers["etag"]).status == 412
    assert console.judgements("whole") == {"yes": False, recent: False} and len(history(console, "whole")) == 2

    console.judge("whole", story("yes", "metals"), True)
    assert console.call("POST", "/api/feedback", {"profile": "whole", "doc_id": recent, "relevant": None}).status == 202
    eventually(lambda: second_console.judgements("whole") == {"yes": True}, "later verdicts to replace the answers")


def test_a_save_that_kafka_refuses_leaves_neither_keys_nor_answers(console, site):
    before = console.put("refused", keywords=["zinc"]).json
    site.configure("internal.judgements", {"cleanup.policy": "compact", "max.message.bytes": "40000"})
    try:
        long = [answer(f"long-{n}", True) for n in range(60)]
        for one in long:
            one["document"]["text"] += " ".join(str(hash((one["doc_id"], n))) for n in range(200))
        assert console.call("PUT", profile_path("refused"), {"keywords": ["tin"], "answers": long}).status == 413
    finally:
        site.configure("internal.judgements", {"cleanup.policy": "compact", "max.message.bytes": "8000000"})
    assert (console.fetch(profile_path("refused")), console.judgements("refused")) == (before, {})


def test_any_revision_can_be_brought_back_and_a_deleted_profile_has_its_judgements(console):
    first = console.put("kept", keywords=["zinc"], answers=[answer("answered", True), answer("undone", True)]).json
    second = console.put("kept", keywords=["tanker"]).json
    assert restore(console, "kept", first["revision"], if_match=first["revision"]).status == 412
    assert restore(console, "kept", "unknown").status == 422
    assert restore(console, "kept", first["revision"], if_match=second["revision"]).json["life"] == first["life"]
    assert "kept" in console.matching("metals")

    console.call("POST", "/api/feedback", {"profile": "kept", "doc_id": "undone", "relevant": None})
    console.judge("kept", story("judged", "ships"), False)
    console.matching("oil")  # by when the replica has stored both
    console.delete("kept")
    console.put("kept", keywords=["wheat"], answers=[answer("another's", True)])
    console.delete("kept")
    assert console.fetch("/api/deleted-profiles")["profiles"][0]["name"] == "kept"
    back = restore(console, "kept", first["revision"], if_none_match="*")
    assert back.status == 201 and back.json["life"] != first["life"]
    assert console.judgements("kept") == {"answered": True, "judged": False}
    assert "kept" in console.matching("metals")

    revisions = history(console, "kept")
    keywords = [one["keys"] and one["keys"]["keywords"][0] for one in revisions]
    assert keywords == ["zinc", None, "wheat", None, "zinc", "tanker", "zinc"]
    assert revisions[0]["brings_back"] == first["revision"] and {one["by"] for one in revisions} == {"admin"}
    assert datetime.now(UTC) - datetime.fromisoformat(revisions[-1]["at"]) < timedelta(minutes=5)
    page = console.fetch(f"{profile_path('kept')}/history?limit=4")
    assert page["revisions"] + history(console, "kept", f"?cursor={page['next']}") == revisions
    assert console.call("GET", f"{profile_path('kept')}/history?cursor=x").status == 422
    assert console.call("GET", f"{profile_path('never')}/history").status == 404
