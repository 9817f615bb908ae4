import string

import pytest

from filterd.profiles.likely_mistakes import likely_mistakes
from filterd.profiles.validation import MAX_KEYWORDS, ProfileErrors, profile_of
from filterd.rules.ruleset import RuleSet


@pytest.mark.parametrize(
    ("marked", "advice"),
    [
        ("a AND vaccin▸$", r"write \*"),
        ("Vaccin▸$3", r"write \*"),
        ('"heart attack▸$"', r"write \*"),
        ("bankrupt▸!", r"write \*"),
        ("wom▸#n", "list the spellings"),
        ("colo▸$r", "list the spellings"),
        ("stroke▸.mp. OR a", "field tags"),
        ("stroke▸.ti,ab.", "field tags"),
        ("▸Stroke/", "subject headings"),
    ],
)
def test_another_tool_s_rule_is_refused_with_the_way_to_write_it(marked, advice):
    with pytest.raises(ProfileErrors, match=f"position {marked.index('▸') + 1}: .*{advice}"):
        profile_of("p", {"rule": marked.replace("▸", "")})


def test_names_with_such_marks_are_allowed_and_so_is_a_stored_rule():
    profile_of(
        "p", {"rule": r'US$ OR C# OR #rust OR "Yahoo!" OR Yahoo\! OR wom\#n OR 5% OR a.com.tw OR "a.org/page#top"'}
    )
    RuleSet(["vaccin$"])


@pytest.mark.parametrize(
    ("keyword", "is_misread"),
    [
        *[
            (one, True)
            for one in (
                "vaccin$",
                "stroke.tw",
                "bankrupt!",
                "wom?n",
                "bio*",
                "*virus",
                "a AND b",
                "oats, rye",
                "stroke.mp.",
            )
        ],
        *[(one, True) for one in ("stroke[mh]", "TS=stroke", "TITLE-ABS-KEY(stroke)", "stroke/exp", "site:a.org")],
        *[(one, True) for one in ("oats or rye", "oats -beer", "+oats", '"a" "b"', "oats N3 rye", "(a OR b) price")],
        *[(one, False) for one in ("401(k)", "Disney+", "Tri-State", "a.org/b", "type 2 diabetes", "TCP/IP")],
        *[(one, False) for one in ("vaccin*", "oats OR rye", "Yahoo!", "1,000", "C#", "rock and roll")],
    ],
)
def test_another_tool_s_keyword_gets_a_warning(keyword, is_misread):
    assert bool([*likely_mistakes([profile_of("p", {"keywords": [keyword]})])]) == is_misread


@pytest.mark.parametrize(
    ("rule", "is_misread"),
    [
        ("stroke/exp OR a", True),
        ("stroke.tw", True),
        ('"stroke.tw" OR a.com.tw OR TCP/IP', False),
        ('a OR "bankrupt! filing"', True),
        ('"wom?n rights"', True),
        ('"Yahoo! mail" OR "a.php?id=1"', False),
    ],
)
def test_a_wildcard_in_a_phrase_or_a_doubtful_tag_gets_a_warning(rule, is_misread):
    assert bool([*likely_mistakes([profile_of("p", {"rule": rule})])]) == is_misread


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"keywords": [f"w{number}" for number in range(MAX_KEYWORDS + 1)]}, "the limit is 10,000"),
        ({"keywords": ["w " * 501]}, "longer than 1,000"),
        ({"rule": " OR ".join(f"{a}* NEAR/200 {b}*" for a in string.ascii_lowercase for b in "ab")}, "104 prefixes"),
    ],
    ids=range(3),
)
def test_what_would_slow_other_profiles_is_refused(keys, fault):
    with pytest.raises(ProfileErrors, match=fault):
        profile_of("p", keys)
