"""What the history's page says has changed."""

import random

from filterd.console.differences import differences


def test_the_pieces_of_a_text_give_both_of_its_versions():
    chance = random.Random(1)
    for _ in range(200):
        old, new = (
            " ".join(chance.choices(["zinc", "tin,", "(ore)", "鉱山", "\n"], k=chance.randrange(9))) for _ in "ab"
        )
        pieces = [piece for one in differences({"note": old}, {"note": new}) for piece in one.pieces]
        versions = ["".join(piece.text for piece in pieces if piece.fate != fate) for fate in ("added", "removed")]
        assert versions == ([old, new] if old != new else ["", ""])


def test_only_what_changed_is_shown():
    same = {"note": "Same", "watch": [[f"Firm {number}"] for number in range(5000)]}
    before = same | {"keywords": ["Bolt, Inc.", "tin"], "threshold": 0.5, "examples": ["a", "b"], "notify": []}
    after = same | {"keywords": ["tin", "ore"], "threshold": 0.25, "examples": ["b", "a"], "enabled": False}
    assert {one.key: (one.pieces, one.remark) for one in differences(before, after)} == {
        "enabled": ([("removed", "true"), ("added", "false")], ""),
        "keywords": ([("removed", "Bolt, Inc."), ("added", "ore")], ""),
        "threshold": ([("removed", "0.5"), ("added", "0.25")], ""),
        "examples": ([], "Only the order changed."),
    }
    (watch,) = differences(same, {"note": "Same", "watch": [["Acme", "Acme Corp"]]})
    assert (watch.pieces[-1], watch.remark) == (("added", "Acme / Acme Corp"), "In all, 1 added and 5,000 removed.")
