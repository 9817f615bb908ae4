"""Random text, and damage to well-formed input."""

import sys
from itertools import pairwise

# fmt: off
_PIECES = [
    "a", "I", "Mr", "the", "Wheat", "tidal", "power", "1987", "3", "5", "sixteenletterlong", "U", "S", "C",
    "é", "É", "ß", "İ", "ﬁ", "ɛ", "ḁ", "ǅ", "Ж", "й", "Σ", "ᾳ", "中", "国", "㐀", "𠀀", "が", "ｶﾞ", "한", "ᄒ",
    "ก", "ำ", "कि", "ب", "ﷺ", "שׁ", "５", "٣", "²", "₂", "𝐀", "😀", "≠", "€", "™", "\U0010ffff",
    *".,!?…。！\"')”-&+#%/[@",
]
_BLANKS = [*"    \n\t\r\0\xa0\u1680\u3000\u2028\u200b", ". ", "\n\n", " " * 61]
_JOINERS = [*"\xad\u200d\u061c\ufe0f\U000e0100\u0301\u0303\u0323\u0345\u05b0\u093c\u1161\u1ab0\u20d7\u3099\U0001d165"]
_ODD_BYTES = [
    b"\0", b"\xff", b"\xc3", b"\xed\xa0\x80", b"\xef\xbb\xbf", b"\r", b"\r\n", b"\n", b"\t", b" ", b"\x1a", b"\x0c",
    b'"', b"\\", b",", b"0", b"-", b"9" * 20, *(character.encode() for character in "ſİıK²٣\x85\u2028"),
]
# fmt: on


def character(chance):
    """Return any character but a surrogate, most often from the parts of Unicode that are densely assigned."""
    point = chance.randrange(chance.choice([0x80, 0x800, 0x3400, 0x10000, 0x20000, sys.maxunicode + 1]))
    return "\ufffd" if 0xD800 <= point < 0xE000 else chr(point)


def pieces(chance, count):
    return [
        chance.choice(kind) if kind else character(chance)
        for kind in chance.choices([_PIECES, _BLANKS, _JOINERS, None], [10, 5, 4, 1], k=count)
    ]


def text(chance, longest=30):
    return "".join(pieces(chance, chance.randint(0, longest)))


def soup(chance, words, longest):
    """Join a format's own words in no order, with a little other text."""
    return "".join(
        chance.choice(words) if chance.random() < 0.9 else text(chance, 2) for _ in range(chance.randint(0, longest))
    )


def damaged(chance, data, words=(), most_repeats=20_000):
    """Edit bytes a few times. Repeating a piece very often shows deep recursion, and work that is not linear."""
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        at = chance.randint(0, len(data))
        end = at + chance.choice([1, 1, 2, 5, 20])
        word = chance.choice(words).encode() if words and chance.random() < 0.7 else chance.choice(_ODD_BYTES)
        match chance.choices(["insert", "replace", "delete", "byte", "copy", "cut", "repeat"], [8, 4, 4, 3, 3, 1, 1]):
            case ["insert"]:
                data[at:at] = word
            case ["replace"]:
                data[at:end] = word
            case ["delete"]:
                del data[at:end]
            case ["byte"]:
                data[at : at + 1] = chance.randbytes(1)
            case ["copy"]:
                data[at:at] = data[chance.randint(0, len(data)) :][:60]
            case ["cut"]:
                del data[at:]
            case ["repeat"]:
                data[at:at] = chance.choice([word, data[at:end]]) * chance.choice([3, 70, most_repeats])
    return bytes(data)


def damaged_text(chance, written, words=()):
    return damaged(chance, written.encode(), words).decode(errors="replace")


def cut(chance, items):
    """Cut a sequence into blocks at random places."""
    places = sorted(set(chance.choices(range(len(items) + 1), k=chance.choice([1, 5, 200]))) | {0, len(items)})
    return [items[start:end] for start, end in pairwise(places)]
