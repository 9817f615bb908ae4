"""Get the matches and digests that the daemon would publish, with near-duplicates marked and caps applied."""

from filterd import api

grain = [profile for profile in api.load_profiles("profiles") if profile.name == "grain"]
engine = api.Engine(api.train(grain))
batches = api.batches(api.read_documents("examples/stream.jsonl"))

for matches, digests in api.replay(engine, batches, digests=True):
    for match in matches:
        print("match", match.doc_id, f"(duplicate of {match.duplicate_of})" if match.duplicate_of else "(new)")
    for digest in digests:
        print(f"digest from {digest.window_start:%H:%M}", [result.doc_id for result in digest.results])

# Output:
# match story-1 (new)
# match story-7 (new)
# match story-9 (duplicate of story-1)
# match story-12 (new)
# digest from 08:00 ['story-9', 'story-7']
# digest from 09:00 ['story-12']
