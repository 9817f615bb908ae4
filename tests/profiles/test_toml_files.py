import pytest

from filterd.core.records import Delivery
from filterd.documents.decoding import Decoder
from filterd.profiles.profile import Aim, Profile, Settings
from filterd.profiles.toml_files import load_profiles
from filterd.profiles.validation import ProfileErrors

EVERY_KEY = """
description = "Grain"
keywords = ["wheat", " export subsidy ", "wheat"]
examples = ["grain.jsonl", "more"]
counterexamples = "more/a.txt"
rule = 'NOT "wheat beer"'
always = "embargo"
method = "doucet"
phrase_matching = "no_inv"
target_recall = 0.9
half_life = "30d"
route = "desk.grain"
top_k = 3
window = "15m"
cap = 20
cap_period = 60
duplicates = "drop"
"""


def load(folder, files, on_reject=pytest.fail):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_profiles(folder, Decoder(), on_reject)


@pytest.mark.parametrize("text", [EVERY_KEY, "\ufeff" + EVERY_KEY.replace("\n", "\r\n\r\n")])
def test_every_key(tmp_path, text):
    (grain,) = load(tmp_path, {"grain.toml": text, "grain.jsonl": '{"text": "wheat"}', "more/a.txt": "rye"})
    assert grain.settings == Settings(
        description="Grain",
        keywords=("wheat", "export subsidy"),
        rule='NOT "wheat beer"',
        always="embargo",
        method="doucet",
        phrase_matching="no_inv",
        aim=Aim("recall", 0.9),
        half_life=30 * 86400,
        delivery=Delivery("desk.grain", 3, 900, 20, 60, True),
    )
    assert [document.text for document in grain.examples] == ["wheat", "rye"]
    assert [document.text for document in grain.counterexamples] == ["rye"]


def test_names_defaults_and_what_is_no_profile(tmp_path):
    profiles = load(tmp_path, {"b.v2.TOML": "", "cafe\u0301.toml": "", "._b.toml": b"\xff", "notes.txt": "x"})
    assert profiles == [Profile("b.v2"), Profile("café")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('Keyword = ["a"]', "unknown key 'Keyword'; did you mean keywords?"),
        ("[grain]", "unknown key 'grain'; the keys are description"),
        ('keywords = "a, b"', "keywords: expected a list of strings"),
        ("\ndescription = “a”", "line 2, column 15); TOML needs straight quotes"),
        ("rule = '(a AND'", "rule: position"),
        ("always = ''", "always: position"),
        ('method = "svm"', "one of fused, visa-word"),
        ("top_k = 0", "top_k: expected a whole number from 1"),
        ("threshold = nan", "threshold: expected a number from 0 to 1"),
        ("target_precision = 90", "above 0 and up to 1"),
        ("target_precision = 0.9\ntarget_recall = 0.9", "keep one"),
        ('window = "soon"', "window: 'soon' is not a duration"),
        ("window = 0", "shorter than a second"),
        ('cap_period = "1h"', "without cap"),
        *[(f'route = "{route}"', "cannot be a Kafka topic") for route in ("a b", "", "..", "é", "__x", "x" * 242)],
        ('examples = "gone.jsonl"', "gone.jsonl: No such file"),
        ('examples = "empty.jsonl"', "holds no readable documents"),
        (b'description = "caf\xe9"', ":1: the text is not UTF-8"),
        ("top_k = 1".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(ProfileErrors) as raised:
        load(tmp_path, {"p.toml": text, "empty.jsonl": ""})
    (fault,) = raised.value.faults
    assert fault.startswith(f"{tmp_path / 'p.toml'}:") and cause in fault


def test_all_faults_of_all_files_are_reported(tmp_path):
    with pytest.raises(ProfileErrors, match="4 faults"):
        load(tmp_path, {"a.toml": "x = 1\ntop_k = 0", "b.toml": "", "c.toml": "rule = '('\nroute = '!'"})


def test_a_bad_example_is_reported_once_and_the_profiles_load(tmp_path):
    rejects = []
    files = {"a.toml": "examples = 'x.jsonl'", "b.toml": "examples = 'x.jsonl'", "x.jsonl": '{"text": "a"}\n{\n'}
    assert [len(profile.examples) for profile in load(tmp_path, files, rejects.append)] == [1, 1]
    assert len(rejects) == 1 and "x.jsonl:2" in rejects[0]
