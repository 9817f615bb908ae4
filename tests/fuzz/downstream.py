"""What must be possible with whatever a reader accepts."""

from datetime import timedelta
from functools import cache
from typing import get_args

import msgspec

from filterd import api
from filterd.profiles.profile import Method
from tests.invented import about, stories

SAMPLE = [*about("tide", 2, seed=3), api.Document("empty"), api.Document("short", "Wheat", "Tidal power, 地铁")]
SAMPLE.insert(0, api.Document("whole", "Norwegian tidal power", "A turbine in Norway, paid for by a lottery."))

_DESCRIPTION = "Tidal turbines in Norway, but not lotteries"


@cache
def model():
    """Return a small model with every method, concepts, a rule that holds on nearly everything, and a judgement."""
    profiles = [
        api.Profile(method, api.Settings(_DESCRIPTION, keywords=("tidal power",), method=method), about("tide", 2))
        for method in get_args(Method)
    ]
    profiles.append(api.Profile("alert", api.Settings(rule='NOT lottery OR a* OR meta.url:"a b"~1')))
    engine = api.Engine(api.train(profiles, background=stories(5)))
    engine.judge("fused", SAMPLE[0], True)
    return engine.export()


@cache
def _engine():
    return api.Engine(model())


def warm_up():
    _engine().warm_up()
    use_documents(SAMPLE)
    use_model(model())


def use_documents(documents):
    for document in documents:
        assert document.timestamp is None or document.timestamp.utcoffset() == timedelta(0), document.timestamp
    msgspec.msgpack.encode(documents)
    _replay(_engine(), documents)
    for document in documents[:1]:
        _explain(_engine(), ["fused", "alert"], document)


def use_model(loaded):
    engine = api.Engine(loaded)
    _replay(engine, SAMPLE)
    _explain(engine, [profile.name for profile in loaded.profiles[:5]], SAMPLE[0])


def use_profiles(profiles):
    trained = api.train(profiles)
    api.save_model(trained, "trained.model")
    assert api.load_model("trained.model") == trained
    use_model(trained)


def _replay(engine, documents):
    for matches, digests in api.replay(engine, [documents], digests=True):
        assert all(0 <= match.score <= 1 for match in matches), matches
        msgspec.json.encode([matches, digests])
        msgspec.msgpack.encode([matches, digests])


def _explain(engine, profiles, document):
    for profile in profiles:
        msgspec.json.encode(api.Explainer(engine, profile).explain(document))
