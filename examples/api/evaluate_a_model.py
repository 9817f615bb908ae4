"""Measure how well a model ranks (MAP) and how well it filters (T11SU)."""

from pathlib import Path
from tempfile import TemporaryDirectory

from filterd import api

with TemporaryDirectory() as folder:
    path = Path(folder, "qrels.txt")
    path.write_text("".join(f"grain 0 story-{number} 1\n" for number in (1, 7, 9, 12, 13)))
    qrels = api.read_qrels(path)

engine = api.Engine(api.train(api.load_profiles("profiles")))
documents = list(api.read_documents("examples/stream.jsonl"))

# A ranking has no threshold.
ranked = {profile: dict(best) for profile, best in api.rankings(engine, api.batches(documents))}
print(f"MAP {api.evaluate(qrels, ranked).overall['map']:.2f}")

# A filter is judged on what it delivers.
delivered: dict[str, dict[str, float]] = {}
for matches, _ in api.replay(engine, api.batches(documents)):
    for match in matches:
        delivered.setdefault(match.profile, {})[match.doc_id] = match.score
print(f"T11SU {api.evaluate(qrels, delivered).topics['grain']['T11SU']:.2f}")

# Output:
# MAP 1.00
# T11SU 0.87
