import json
import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd import api
from filterd.core.records import Delivery, Document, Why
from filterd.engine.snippets.evidence import snippet_of
from filterd.engine.snippets.passages import SNIPPET_CHARACTERS, passage
from filterd.service import wire
from filterd.service.stages.match.forwarding import pack_candidates
from tests.engine.plain_passage import plain_passage
from tests.invented import about, stories
from tests.service.harness import filterd, json_lines, write_documents
from tests.service.stages.test_shard import dated
from tests.service.wire_service import write_rules

FILLER = "Nothing of note took place on that day. " * 20


def marked(snippet):
    return [snippet.text[start:end] for start, end in snippet.highlights]


def test_the_passage_is_the_sentence_with_most_of_the_evidence():
    text = f"Wheat, wheat and wheat. {FILLER}The 🌾 <b>export\n  subsidy</b> on WHEAT ends. {FILLER}"
    snippet = snippet_of(Document("1", text=text), Why(["wheat", "export"], ["export subsidy"], None))
    assert snippet.text.startswith("…The 🌾 <b>export subsidy</b> on WHEAT ends. Nothing") and snippet.text[-1] == "…"
    assert marked(snippet) == ["export subsidy", "WHEAT"]


@pytest.mark.parametrize(
    ("document", "why", "expected"),
    [
        (Document("1", text="天气很好。" * 99 + "地铁今天开通。"), Why(["地铁"], [], None), ["地铁"]),
        (Document("1", text=FILLER + "Boats were called off."), Why(["cal*"], [], None, "cal*"), ["called"]),
        (Document("1", text="The economy grew."), Why(["economic"], [], None), ["economy"]),
        (Document("1", "Intel", "Intelligence"), Why(["Intel"], [], None, entities=["Intel"]), []),
        (Document("1", text="A bank of note, in England"), Why([], ["bank of england"], None), ["bank", "England"]),
        (Document("1", "Only a title on wheat"), Why(["wheat"], [], None), ["wheat"]),
        (Document("1", "Wheat", FILLER), Why(["wheat", "meta.note:*", "meta.day:note", '"*'], [], None), []),
        (Document("1"), Why(["wheat", "?"], [], None), []),
    ],
)
def test_evidence_of_each_kind_is_highlighted(document, why, expected):
    assert marked(snippet_of(document, why)) == expected


@given(
    st.text("ab .\n。", max_size=80), st.lists(st.tuples(st.integers(-2, 90), st.integers(0, 90))), st.integers(1, 40)
)
def test_any_passage_is_short_and_its_highlights_are_in_order_inside_it(text, spans, length):
    snippet = passage(text, spans, length)
    edges = [0, *(edge for span in snippet.highlights for edge in span), len(snippet.text)]
    assert edges == sorted(edges) and len(snippet.text) <= length + 2
    assert "".join(snippet.text.strip("…").split()) in "".join(text.split())


@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "bb", "é"]), st.text(" \n\t\u3000", min_size=1, max_size=3), st.booleans())
    )
)
def test_highlights_stay_on_their_words_when_white_space_is_collapsed(words):
    text, spans = "", []
    for word, space, is_marked in words:
        spans += [(len(text), len(text) + len(word))] * is_marked
        text += word + space
    snippet = passage(text, spans, len(text))
    assert snippet.text == " ".join(text.split())
    assert marked(snippet) == [word for word, _, is_marked in words if is_marked]


@pytest.mark.parametrize("seed", range(5))
def test_passages_equal_the_plain_ones(seed):
    chance = random.Random(seed)
    for _ in range(1000):
        text = "".join(chance.choices('aaaaaAAAbbbéİ😀     \n\n\u3000.")' * 3 + "。", k=chance.randrange(90)))
        starts = chance.choices(range(-1, 90), k=chance.randrange(20))
        given = text, [(start, start + chance.choice([0, 1, 1, 2, 9])) for start in starts], chance.randrange(1, 50)
        assert passage(*given) == plain_passage(*given), given


def test_a_match_has_the_snippet_that_its_document_and_why_give_alone():
    profiles = [api.Profile(topic, api.Settings(), about(topic, 3)) for topic in ("grain", "rail")]
    profiles += [api.Profile("rule", api.Settings(rule="whea* OR fare")), api.Profile("line", api.Settings("wheat"))]
    documents = stories(200, seed=1, share=0.4)
    found = api.Engine(api.train(profiles), include=["snippet"]).match(documents)
    assert len({match.profile for one in found for match in one.matches}) == 4
    for one in found:
        assert [match.snippet for match in one.matches] == [
            snippet_of(documents[one.position], match.why) for match in one.matches
        ]


def test_replay_includes_the_same_with_any_number_of_jobs(tmp_path):
    model = write_rules(tmp_path / "model", grain="wheat", farm="wheat OR sheep")
    records = [{"id": f"d{n}", "title": "News", "text": f"{FILLER}Wheat is up.", "desk": [n]} for n in range(3)]
    files = [
        write_documents(tmp_path / "several.jsonl", records[1:]),
        write_documents(tmp_path / "one.jsonl", records[:1]),
    ]
    serial, parallel = (
        filterd("replay", model, *files, "--include", "snippet,document", "--jobs", jobs).stdout for jobs in (1, 2)
    )
    matches = json_lines(serial)
    assert serial == parallel and len(matches) == 6 and any("duplicate_of" in match for match in matches)
    for match in matches:
        ((start, end),) = match["snippet"]["highlights"]
        assert match["snippet"]["text"][start:end] == "Wheat" and match["document"] in records
        assert len(match["snippet"]["text"]) <= SNIPPET_CHARACTERS + 2


def test_matches_carry_only_what_is_asked_for(tmp_path):
    model = api.load_model(write_rules(tmp_path / "model", grain="wheat"))
    for include in ([], ["snippet"], ["document"]):
        (found,) = api.Engine(model, include=include).match([Document("1", text="wheat")])
        assert {"snippet", "document"} & json.loads(wire.encoder("json")(found.matches[0])).keys() == set(include)
    with pytest.raises(api.FilterdError, match="include must be a list"):
        api.Engine(model, include="snippet")


@pytest.mark.parametrize(
    ("size", "profiles", "record_bytes", "is_kept"),
    [
        (200_000, 2, 512 << 10, True),
        (300_000, 1, 512 << 10, False),
        (200_000, 200, 512 << 10, False),
        (9000, 2, 8000, False),
    ],
)
def test_the_daemon_leaves_out_a_document_that_kafka_has_no_room_for(tmp_path, size, profiles, record_bytes, is_kept):
    deliveries = {f"p{number}": Delivery() for number in range(profiles)}
    model = api.load_model(write_rules(tmp_path / "model", **dict.fromkeys(deliveries, "wheat")))
    (step,) = api.Engine(model, include=["document"]).steps([Document("1", text="wheat " + "z" * size)])
    records = pack_candidates(dated(step.candidates), deliveries, {}, record_bytes)
    sent = [wire.unpack(record, msgspec.msgpack.Decoder(wire.Forwarded)).candidates.unpacked() for record in records]
    assert max(map(len, records)) <= record_bytes
    assert [match.document is not None for own in sent for match in own.matches()] == [is_kept] * profiles
