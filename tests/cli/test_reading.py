import pytest

from filterd.cli.reading import parse_fields
from filterd.core.errors import FilterdError
from filterd.service.settings import load_settings


def test_a_key_may_hold_a_comma_or_an_equals_sign():
    assert parse_fields(["Summary, short=text", "a=b=title"]) == {"Summary, short": "text", "a=b": "title"}


@pytest.mark.parametrize("value", ["a=text, b=title", ["a=text", "b=title"], {"a": "text", "b": "title"}])
def test_the_setting_takes_several_pairs(value):
    assert load_settings({"field": value}, None, {}).aliases == {"a": "text", "b": "title"}


@pytest.mark.parametrize("read", [parse_fields, lambda values: load_settings({"field": values}, None, {})])
@pytest.mark.parametrize("value", ["text", "=text"])
def test_a_pair_without_a_key_is_refused(read, value):
    with pytest.raises(FilterdError, match=r"--field .*must have the form KEY=FIELD"):
        read([value])
