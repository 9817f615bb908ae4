"""A profile's file is refused by name, or can be trained, saved and matched."""

import json
from pathlib import Path

from filterd import api
from tests.fuzz import downstream, noise
from tests.fuzz.runner import note

# fmt: off
_DURATIONS = ["1h30m", "1s", "100w", "٣h", "36500d", 1, 1.5, 3e9]
_SHARES = [1, 0.5, 1e-300, 0.999999999]
_VALUES = {
    "examples": ["examples.jsonl", ["examples.jsonl", "examples.jsonl"]],
    "counterexamples": ["examples.jsonl"],
    "rule": ["tidal", 'NOT "wheat beer"~2', "meta.a:b*"],
    "always": ["tid* OR 地铁"],
    "method": ["fused", "visa-word", "visa-sentence", "doucet"],
    "phrase_matching": ["adj_baseline", "balanced", "no_inv", "dist_pen", "max_d"],
    "target_precision": _SHARES, "target_recall": _SHARES, "threshold": [0, *_SHARES],
    "half_life": _DURATIONS, "window": _DURATIONS, "cap_period": _DURATIONS,
    "route": ["desk.news"], "top_k": [1, 10_000], "cap": [1, 10**9], "duplicates": ["mark", "drop"],
}
_ODD_VALUES = [
    "nan", "inf", "-1", "0", "1e999", "true", "''", "[]", "[[]]", "{a = 1}", "1979-05-27", "07:32:00", "9" * 30,
    "0x" + "f" * 5000, '"\\u0000"', '"~nobody"', '"-"',
]
_TOML = ["[a]\n", "[[a]]\n", "a.", "'''", '"""', "\\u", *_ODD_VALUES, *"=[]{}\"'#,\n"]
# fmt: on


def check(chance):
    examples = [{"title": noise.text(chance, 3), "text": noise.text(chance)} for _ in range(chance.randint(1, 3))]
    Path("examples.jsonl").write_text("".join(json.dumps(example) + "\n" for example in examples))
    keys = {"description": noise.text(chance), "keywords": [noise.text(chance, 5) for _ in range(chance.randint(0, 3))]}
    keys |= {key: chance.choice(_VALUES[key]) for key in chance.sample(list(_VALUES), chance.randint(0, 5))}
    written = {key: json.dumps(value, ensure_ascii=False) for key, value in keys.items()}
    if chance.random() < 0.3:
        written[chance.choice(list(_VALUES))] = chance.choice(_ODD_VALUES)
    data = "".join(f"{key} = {value}\n" for key, value in written.items()).encode()
    if chance.random() < 0.4:
        data = noise.damaged(chance, data, _TOML)
    note(data, examples)
    Path("own.toml").write_bytes(data)
    try:
        downstream.use_profiles(api.load_profiles("own.toml", on_reject=lambda reject: None))
    except api.FilterdError as error:
        assert "own" in str(error), error
