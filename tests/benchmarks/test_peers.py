"""A broken peer would flatter filterd, and one that saw the stream's labels would wrong it."""

import math
import random

import numpy as np
import pytest
from scipy import sparse

from benchmarks.corpora import Task
from benchmarks.peers import bm25, features
from benchmarks.peers.adaptive import Logistic, Rocchio
from benchmarks.peers.labelled import StockSvm, TunedSvm
from benchmarks.peers.reranker import Reranker
from benchmarks.peers.scores import measures_of_scores
from filterd.api import Document
from tests.invented import TOPICS, story


@pytest.fixture(scope="module")
def task():
    chance = random.Random(0)
    stories = [story(at, [topic for topic in TOPICS if chance.random() < 0.03], chance, 12) for at in range(1600)]
    known, stream = stories[:1000], stories[1000:]
    examples = [story(-1, [topic], chance, 12) for topic in TOPICS for _ in range(3)]
    qrels = {topic: {one.id: 1 for one in stream if topic in one.topics} for topic in TOPICS}
    return Task(known, examples, [Document(one.id, one.title, one.text) for one in stream], qrels)


@pytest.mark.parametrize(
    ("peer", "least_utility"), [(StockSvm(), 0.9), (TunedSvm(), 0.9), (Logistic(), 0.5), (Rocchio(), 0.5)], ids=repr
)
def test_a_peer_finds_plain_topics(task, peer, least_utility):
    assert peer.measure(task)["T11SU"] > least_utility


@pytest.mark.parametrize("peer", [Logistic(), Rocchio(first_share=0.2)], ids=repr)
def test_an_adaptive_peer_learns_the_judgements_of_what_it_delivers_and_no_others(peer):
    chance = np.random.default_rng(0)
    rows = sparse.csr_matrix(chance.random((803, 20)) ** 8)
    examples, background, stream = rows[:3], rows[3:303], rows[303:]
    relevant = stream.toarray()[:, 0] > 0.1
    delivered = peer.deliveries(examples, background, stream, relevant)
    assert delivered == sorted(set(delivered))
    seen = np.isin(np.arange(len(relevant)), delivered)
    assert peer.deliveries(examples, background, stream, relevant ^ ~seen) == delivered
    assert peer.deliveries(examples, background, stream, relevant ^ seen) != delivered


def test_map_is_of_the_whole_ranking_and_utility_of_what_passes_the_threshold():
    task = Task([], [], [Document(name) for name in "abc"], {"topic": {"a": 1, "c": 1}})
    measures = measures_of_scores(task, {"topic": np.array([1.0, -1.0, -2.0])}, threshold=0)
    assert (measures["map"], measures["T11U"]) == (pytest.approx((1 + 2 / 3) / 2), 2)


def documents(*texts):
    return [Document(str(at), text=text) for at, text in enumerate(texts)]


def singular(word):
    return word.removesuffix("s")


def test_bm25_follows_its_formula_with_the_statistics_of_the_background():
    background = documents("oil oil price", "the price", "price price")
    ranker = bm25.Bm25({"known": "oils", "new": "gencorp"}, background, singular)
    scores = ranker.scores(documents("oil and oils fell", "gencorp bid", ""))
    assert scores["known"] == pytest.approx([math.log(1 + 2.5 / 1.5) * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 1.5)), 0, 0])
    assert scores["new"] == pytest.approx([0, math.log(1 + 3.5 / 0.5), 0])


def test_the_reranker_reads_only_what_stands_out_from_the_background_and_delivers_what_it_approves():
    background = documents(*["oil price"] * 10, *["wheat price"] * 90)
    stream = documents("norway oil output", "norway oil spill", "oil price", "wheat output")
    read = []

    def logit(line, passage):
        read.append((line, passage.strip()))
        return 2.5 if "output" in passage else 1.5

    peer = Reranker({"topic": "Norway's oil"}, background, logit, singular)
    measures = peer.measure(Task(background, [], stream, {"topic": {"0": 1, "2": 1}}))
    assert read == [("Norway's oil", "norway oil output"), ("Norway's oil", "norway oil spill")]
    assert (measures["precision"], measures["recall"]) == (1, 0.5)
    alone = [peer.logits([document])["topic"][0] for document in stream]
    assert alone == peer.logits(stream)["topic"].tolist() == [2.5, 1.5, -np.inf, -np.inf]


def test_terms():
    assert features.words(Document("", "Tidal", "潮汐能")) == ["tidal", "潮", "汐", "能", "潮汐", "汐能"]
    terms = features.words_prefixes_and_pairs(Document("", "Oil", "Exports fell"))
    assert terms == ["oil", "oil", "oil", "exports", "fell", "expor*", "exports fell"]
