"""The files of a TREC experiment: topics that are read can be trained, and qrels and runs can be evaluated."""

import json
import math
from contextlib import suppress
from pathlib import Path

from filterd import api
from filterd.offline.trec.runs import read_run
from tests.fuzz import downstream, noise
from tests.fuzz.documents import DECLARATIONS
from tests.fuzz.runner import note

# fmt: off
_TOPICS = [
    "<top>\n<num> Number: 05{0}\n<title> Topic: tidal {1}\n<desc> Description:\nPower.\n<narr> Not wind. {1}\n"
    "<con> Concept(s):\n1. sea wall (dyke), {1}\n2. NOT sale\n</top>\n",
    "<TOPIC><NUM>00{0}</NUM><TITLE>潮汐{1}</TITLE><NARR><REL>发电。</REL></NARR><CONC>潮汐，{1}</CONC></TOPIC>\n",
    '<inex_topic topic_id="{0}"><title>//a[about(., tidal -wind {1})]</title><keywords>a, b</keywords></inex_topic>\n',
]
_TOPIC_WORDS = [
    "<top>", "</top>", "<num>", "<title>", "<desc>", "<con>", "<deſc>", "<tıtle>", "<!--", "<![CDATA[", "about(",
    " NOT ", "&#0;", "&#xD800;", "\\ud800", "\n1. ", " -", "0", *'()<>",;',
]
_COLUMN_WORDS = [
    "topic,docno,grade\n", "query\tdoc\tscore\n", "sep=;\n", " Q0 ", "inf", "ınf", "nan", "1e999", "%20", "%ff",
    *'{#",;\t \n.19',
]
# fmt: on


def check(chance):
    _check_topics(chance)
    for _ in range(5):
        _check_qrels_and_run(chance)


def _check_topics(chance):
    layout = chance.choice(_TOPICS)
    data = "".join(layout.format(number, noise.text(chance, 5)) for number in range(2)).encode()
    if chance.random() < 0.2:
        data = chance.choice(DECLARATIONS).encode() + data + b"\xe9"
    if profiles := _read_or_refuse(api.read_topics, noise.damaged(chance, data, _TOPIC_WORDS)):
        with suppress(api.FilterdError):
            downstream.use_profiles(profiles)


def _check_qrels_and_run(chance):
    pairs = [(topic, f"d{number}") for topic in ("1", "02", "R3") for number in chance.sample(range(5), 3)]
    qrels, run = {}, {}
    for topic, doc_id in pairs:
        qrels.setdefault(topic, {})[doc_id] = chance.randint(-1, 2)
        run.setdefault(topic, {})[doc_id] = chance.choice([1.0, chance.uniform(-9, 9)])
    separator, line_end = chance.choice(" \t,;"), chance.choice(["\n", "\r\n", "\r"])
    judged = [separator.join([topic, "0", doc_id, str(qrels[topic][doc_id])]) for topic, doc_id in pairs]
    ranked = [separator.join([topic, "Q0", doc_id, "1", str(run[topic][doc_id]), "a"]) for topic, doc_id in pairs]
    matches = [json.dumps({"profile": topic, "doc_id": doc_id, "score": run[topic][doc_id]}) for topic, doc_id in pairs]
    qrels_file, run_file = (line_end.join(rows).encode() for rows in (judged, chance.choice([ranked, matches])))
    assert _read_or_refuse(api.read_qrels, qrels_file) == qrels
    assert _read_or_refuse(read_run, run_file) == run

    qrels = _read_or_refuse(api.read_qrels, noise.damaged(chance, qrels_file, _COLUMN_WORDS)) or qrels
    run = _read_or_refuse(read_run, noise.damaged(chance, run_file, _COLUMN_WORDS)) or run
    note(qrels, run)
    with suppress(api.FilterdError):
        assert all(map(math.isfinite, api.evaluate(qrels, run).overall.values()))


def _read_or_refuse(read, data):
    note(read.__name__, data)
    Path("file").write_bytes(data)
    try:
        return read("file")
    except api.FilterdError as error:
        assert str(error).startswith("file:"), error
        return None
