"""Floors under the quality on real text. They sit below the documented figures, to catch a break and not to tune by."""

import pytest

from benchmarks.corpora import adaptive_task, descriptions_of, training_qrels
from benchmarks.quality import delivered, mean_average_precision
from filterd import api


@pytest.mark.parametrize(("corpus", "least_map", "least_utility"), [("ohsumed", 0.66, 0.68), ("sogou-zh", 0.91, 0.85)])
def test_a_labelled_set(corpora, corpus, least_map, least_utility):
    model = api.train(labelled=api.read_documents(corpora / corpus / "train.jsonl.gz"))
    documents = list(api.read_documents(corpora / corpus / "test.jsonl.gz"))
    qrels = api.read_qrels(corpora / corpus / "qrels.txt")
    assert mean_average_precision(model, documents, qrels) > least_map
    assert delivered(model, documents, qrels)["T11SU"] > least_utility


def test_new_profiles_from_one_line_from_answers_and_from_three_examples_with_feedback(corpora, standard_encoder):
    task, lines = adaptive_task("reuters"), descriptions_of("reuters")
    model = api.train([api.Profile(name, api.Settings(line)) for name, line in lines.items()], background=task.known)
    assert mean_average_precision(model, task.stream, task.qrels) > 0.68
    assert delivered(model, task.stream, task.qrels)["T11SU"] > 0.55

    engine = api.Engine(model)
    assert len(list(api.answer_from(engine, training_qrels("reuters"), list(lines), questions=8))) == 8 * len(lines)
    assert delivered(engine.export(), task.stream, task.qrels)["T11SU"] > 0.63

    narrow = {name: grades for name, grades in task.qrels.items() if len(grades) < 100}  # the others take minutes
    examples = [one for one in task.examples if one.topics[0] in narrow]
    model = api.train(examples=examples, background=task.known, previous=model)
    assert delivered(model, task.stream, narrow, feedback=narrow)["T11SU"] > 0.55


def test_topics_alone(corpora):
    documents = list(api.read_documents(corpora / "cranfield" / "docs.jsonl.gz"))
    model = api.train(api.read_topics(corpora / "cranfield" / "topics.txt"), background=documents, encoder="none")
    assert mean_average_precision(model, documents, api.read_qrels(corpora / "cranfield" / "qrels.txt")) > 0.30
