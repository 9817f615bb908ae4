"""Find out why a document does or does not match a profile."""

from filterd import api

engine = api.Engine(api.train(api.load_profiles("profiles")))
story = api.Document("beer", "A new wheat beer", "It is brewed with barley from this year's harvest.")

explanation = api.Explainer(engine, "grain").explain(story)
print(f"matched: {explanation.matched}, because {explanation.reason}")
print(f"score {explanation.score:.2f}, threshold {explanation.threshold:.2f}")
for highlight in explanation.highlights:
    print(f"  {highlight.field} {highlight.start}-{highlight.end} {highlight.text}")

# Output:
# matched: False, because the rule does not hold
# score 0.64, threshold 0.33
#   title 6-11 wheat
#   text 18-24 barley
#   text 42-49 harvest
