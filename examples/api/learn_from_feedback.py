"""Teach a profile a document that it missed, keep the judgement in a model, and withdraw it."""

from filterd import api

engine = api.Engine(api.train(api.load_profiles("profiles")))
maize = next(document for document in api.read_documents("examples/stream.jsonl") if document.id == "story-13")
print("matches at first:", bool(engine.match([maize])))

engine.judge("grain", maize, relevant=True)
print("after the judgement:", bool(engine.match([maize])))

learned = engine.export()  # api.save_model would store it with its judgements
print("in a new engine:", bool(api.Engine(learned).match([maize])))

engine.withdraw("grain", maize.id)
print("after the withdrawal:", bool(engine.match([maize])))

# Output:
# matches at first: False
# after the judgement: True
# in a new engine: True
# after the withdrawal: False
