"""See how much a one-line profile would deliver, and teach it by answering its questions."""

from filterd import api

background = list(api.read_documents("examples/stream.jsonl"))
model = api.train([api.Profile("rail", api.Settings(description="Trains and railways"))], background=background)
print(f"at first: {api.expected_shares(model)['rail']:.0%}")

engine = api.Engine(model)
teacher = api.Teacher(engine, "rail")  # it asks about the background, unless it is given recent documents
print("asked about:", teacher.question().title)
teacher.answer(False)  # or True; None skips, and teacher.undo() takes it back

relevant = {"rail": {"story-3": 1, "story-10": 1, "story-16": 1}}
for answer in api.answer_from(engine, relevant, ["rail"], questions=3):
    print(answer.doc_id, answer.relevant)
print(f"taught: {api.expected_shares(engine.export())['rail']:.0%}")

# Output:
# at first: 22%
# asked about: Runners train for the spring marathon
# story-16 True
# story-10 True
# story-3 True
# taught: 17%
