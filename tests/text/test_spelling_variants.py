import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd import api
from filterd.text.characters import FORMAT_1_FOLDING
from filterd.text.tokens import tokenise_texts
from tests.invented import matches_of

SAME = [
    ["الامارات", "الإمارات", "الا\u0655مارات", "اَلْإِمَارَات", "ﺍﻹﻣﺎﺭﺍﺕ"],
    ["ايران", "ایران", "آیران"],
    ["كتاب", "کتاب", "كتــاب"],
    ["مدرسه", "مدرسة"],
    ["مستشفي", "مستشفى"],
    ["שלום", "שָׁלוֹם"],
    ['צה"ל', "צה״ל"],
    ["ג'ון", "ג׳ון"],
    ["самолет", "САМОЛЁТ", "самоле\u0308т", "само\u0301лет"],
    ["น้ำท่วม", "น้\u0e4dาท่วม", "น\u0e4d้าท่วม"],
    ["ນ້ຳ", "ນ້\u0ecdາ"],
]
PLAIN = ["wheat", "Café", "мой", "地铁", "น้า", "कि", "3.5", "🇺🇸"]


def codes(text, *folding):
    tokens = tokenise_texts([text], *folding)
    return tokens.codes.tolist(), tokens.stems.tolist(), tokens.magnitudes.tolist(), tokens.flags.tolist()


@given(st.lists(st.sampled_from([(one, same[0]) for same in SAME for one in same] + [(one, one) for one in PLAIN])))
def test_a_variant_gets_the_codes_that_its_plain_spelling_always_had(words):
    written, plain = (" ".join(word[side] for word in words) for side in (0, 1))
    assert codes(written)[:3] == codes(plain, FORMAT_1_FOLDING)[:3]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("мой", "мои"),
        ("น้ำ", "น้า"),
        ("محمد", "محمود"),
        ("🏴\U000e0067\U000e0062\U000e0073\U000e007f", "🏴\U000e0067\U000e0062\U000e0065\U000e007f"),
    ],
)
def test_other_words_stay_apart(one, other):
    assert codes(one)[0] != codes(other)[0]


def test_raised_capitals_are_no_part_of_a_word():
    assert codes("Acmeᵀᴹ")[0][0] == codes("Acme")[0][0]


def test_keywords_and_examples_know_the_variants():
    by_keyword = api.Profile("keyword", api.Settings(keywords=("أسعار النفط",)))
    by_example = api.Profile("example", examples=[api.Document("e", text="ارتفاع أسعار النفط")])
    found = matches_of(api.Engine(api.train([by_keyword, by_example])), [api.Document("1", "ارتفاع اسعار النفط")])
    assert len(found) == 2 and "اسعار" in " ".join(found[0].why.terms)
