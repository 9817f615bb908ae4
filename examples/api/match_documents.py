"""Match a batch of documents against every profile, and get one profile's score for each document."""

from filterd import api

engine = api.Engine(api.train(api.load_profiles("profiles")))
documents = list(api.read_documents("examples/stream.jsonl"))[:3]

for candidate in engine.match(documents):
    print(documents[candidate.position].title)
    for match in candidate.matches:
        print(f"  {match.profile} {match.score:.2f} {match.why.terms}")

# With thousands of profiles, take the same results a bounded list at a time.
print("documents matched:", sum(len(step) for step in engine.match_in_steps(documents)))

print(f"threshold of rail: {engine.threshold('rail'):.2f}")
for document, score in zip(documents, engine.scores(documents, "rail"), strict=True):
    print(f"  {document.id} {score:.2f}")

# Output:
# Rain lifts hopes for the wheat harvest
#   grain 0.88 ['wheat', 'harvest', 'grain', 'stocks', 'tonnes']
# Storm closes the mountain railway
#   rail 0.50 ['railway', 'trains', 'station', 'line', 'passengers']
# documents matched: 2
# threshold of rail: 0.33
#   story-1 0.00
#   story-2 0.00
#   story-3 0.50
