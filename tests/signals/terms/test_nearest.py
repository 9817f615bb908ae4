import numpy as np
import pytest
from msgspec.structs import replace

from filterd import api
from filterd.signals.terms.vectors import vectorise, weights_of
from filterd.text.tokens import tokenise
from tests.invented import about, matches_of, stories


def likeness(scoring, document, prototype):
    vectors = vectorise(tokenise([document, prototype]))
    weights = np.maximum(weights_of(vectors.terms, scoring.terms, scoring.weights), 0)
    cut = vectors.bounds[1]
    own = dict(zip(vectors.terms[:cut], vectors.values[:cut], strict=True))
    shared = np.array([own.get(term, 0) for term in vectors.terms[cut:]])
    return np.sum(weights[cut:] * shared * vectors.values[cut:]) / np.sqrt(
        np.sum(weights[cut:] * vectors.values[cut:] ** 2)
    )


@pytest.mark.parametrize("source", ["background", "labelled"])
def test_the_prototype_named_is_the_nearest_by_the_weighted_terms(source):
    examples, others, documents = about("grain", 6), stories(300), about("grain", 40, seed=3)
    model = api.train([api.Profile("grain", examples=examples)], **{source: others})
    scoring, by_id = model.profiles[0].scoring, {one.id: one for one in [*examples, *others, *documents]}
    matches = [match for match in matches_of(api.Engine(model), documents) if match.profile == "grain"]
    assert len(matches) > 10
    for match in matches:
        likenesses = {one.id: likeness(scoring, by_id[match.doc_id], by_id[one.id]) for one in scoring.prototypes}
        assert likenesses[match.why.prototype] > 0.97 * max(likenesses.values())  # a prototype keeps its best terms


@pytest.mark.parametrize("method", ["fused", "doucet"])
def test_a_story_is_nearest_to_the_example_that_it_retells(method):
    examples = [*about("grain", 1, seed=1), *about("rail", 1, seed=2), *about("tide", 1, seed=3)]
    engine = api.Engine(
        api.train([api.Profile("p", api.Settings(threshold=0), examples)], background=stories(400), method=method)
    )
    for example in examples:
        retold = [replace(one, text=f"{one.text} {example.text[:150]}") for one in about("grain", 20, seed=4)]
        assert [match.why.prototype for match in matches_of(engine, retold)] == [example.id] * 20
