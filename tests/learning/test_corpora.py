"""Floors under the quality on real text: within 0.02 of the documented figures. They are not to tune by."""

import pytest

from benchmarks.corpora import adaptive_task, descriptions_of, training_qrels
from benchmarks.quality import delivered, mean_average_precision
from filterd import api


@pytest.mark.parametrize(("corpus", "least_map", "least_utility"), [("ohsumed", 0.665, 0.69), ("sogou-zh", 0.91, 0.86)])
def test_a_labelled_set(corpora, corpus, least_map, least_utility):
    model = api.train(labelled=api.read_documents(corpora / corpus / "train.jsonl.gz"))
    documents = list(api.read_documents(corpora / corpus / "test.jsonl.gz"))
    qrels = api.read_qrels(corpora / corpus / "qrels.txt")
    assert mean_average_precision(model, documents, qrels) > least_map
    assert delivered(model, documents, qrels)["T11SU"] > least_utility


def one_line_model(corpus, task):
    profiles = [api.Profile(name, api.Settings(line)) for name, line in descriptions_of(corpus).items()]
    return api.train(profiles, background=task.known)


def test_narrow_and_broad_profiles_from_one_line_from_answers_and_from_three_examples(corpora, standard_encoder):
    narrow, broad = adaptive_task("reuters-narrow"), adaptive_task("reuters")
    model = one_line_model("reuters-narrow", narrow)
    assert delivered(model, narrow.stream, narrow.qrels)["T11SU"] > 0.515
    engine = api.Engine(model)
    assert list(api.answer_from(engine, training_qrels("reuters-narrow"), list(narrow.qrels)))
    assert delivered(engine.export(), narrow.stream, narrow.qrels)["T11SU"] > 0.545

    model = api.train(examples=narrow.examples, background=narrow.known, previous=model)
    assert delivered(model, narrow.stream, narrow.qrels)["T11SU"] > 0.38
    assert delivered(model, narrow.stream, narrow.qrels, feedback=narrow.qrels)["T11SU"] > 0.41

    lines = [api.Profile(name, api.Settings(line)) for name, line in descriptions_of("reuters").items()]
    model = api.train(lines, background=broad.known, previous=model)  # the background is the same
    assert mean_average_precision(model, broad.stream, broad.qrels) > 0.69
    assert delivered(model, broad.stream, broad.qrels)["T11SU"] > 0.605


def test_topics_alone(corpora, standard_encoder):
    documents = list(api.read_documents(corpora / "cranfield" / "docs.jsonl.gz"))
    model = api.train(api.read_topics(corpora / "cranfield" / "topics.txt"), background=documents)
    assert mean_average_precision(model, documents, api.read_qrels(corpora / "cranfield" / "qrels.txt")) > 0.342
