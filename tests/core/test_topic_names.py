from types import SimpleNamespace

import pytest

from filterd.core.errors import FilterdError
from filterd.profiles.validation import profile_of
from filterd.service.names import Names
from filterd.service.settings import load_settings
from filterd.service.tools.tailing import topics_to_tail


def settings(**flags):
    return load_settings(flags, None, {})


def test_the_longest_route_and_its_digests_can_be_followed():
    route = profile_of("p", {"route": "r" * 241}).settings.delivery.route
    digests = f"{route}.digests"
    topics = SimpleNamespace(names=Names(settings()), cluster=SimpleNamespace(partitions=lambda names: names))
    assert topics_to_tail(topics, [route]) == [route, digests]
    assert topics_to_tail(topics, [digests]) == [digests]
    assert settings(topics=digests).topics == (digests,)


def test_the_longest_prefix_leaves_room_for_every_topic():
    names = vars(Names(settings(prefix="p" * 228))).values()
    assert max(len(name) for name in names if isinstance(name, str)) == 249


@pytest.mark.parametrize("flag", [{"prefix": "p" * 229}, {"prefix": ""}, {"topics": "t" * 250}, {"topics": ".."}])
def test_a_name_that_kafka_would_refuse_is_refused(flag):
    with pytest.raises(FilterdError, match="letters, digits"):
        settings(**flag)
