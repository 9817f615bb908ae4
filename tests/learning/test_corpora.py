"""Floors under the quality on real text. They sit below the documented figures, to catch a break and not to tune by."""

import pytest

from benchmarks.quality import delivered, mean_average_precision
from filterd import api


@pytest.mark.parametrize(("corpus", "least_map", "least_utility"), [("ohsumed", 0.66, 0.68), ("sogou-zh", 0.91, 0.85)])
def test_a_labelled_set(corpora, corpus, least_map, least_utility):
    model = api.train(labelled=api.read_documents(corpora / corpus / "train.jsonl.gz"))
    documents = list(api.read_documents(corpora / corpus / "test.jsonl.gz"))
    qrels = api.read_qrels(corpora / corpus / "qrels.txt")
    assert mean_average_precision(model, documents, qrels) > least_map
    assert delivered(model, documents, qrels)["T11SU"] > least_utility


def test_three_examples_and_feedback(corpora):
    seeds, background, documents = (
        list(api.read_documents(corpora / "reuters" / f"{part}.jsonl.gz")) for part in ("seeds", "background", "test")
    )
    model, qrels = (
        api.train(examples=seeds, background=background),
        api.read_qrels(corpora / "reuters" / "qrels-adaptive.txt"),
    )
    assert delivered(model, documents, qrels, feedback=qrels)["T11SU"] > 0.56


def test_topics_alone(corpora):
    documents = list(api.read_documents(corpora / "cranfield" / "docs.jsonl.gz"))
    model = api.train(api.read_topics(corpora / "cranfield" / "topics.txt"), background=documents)
    assert mean_average_precision(model, documents, api.read_qrels(corpora / "cranfield" / "qrels.txt")) > 0.30
