"""See what an edit of a profile would have gained and lost on past documents."""

from filterd import api

old = api.train([api.Profile("ferries", api.Settings(rule="ferry"))])
new = api.train([api.Profile("ferries", api.Settings(rule="ferr* AND (cancel* OR strike)"))])

findings = api.backtest(new, api.batches(api.read_documents("examples/stream.jsonl")), against=old)
for result in findings.profiles:
    print(f"{result.name}: {result.matches} matches, {result.change.gained} gained, {result.change.lost} lost")
    for sample in result.change.best_lost:
        print("  lost:", sample.title)

# Output:
# ferries: 2 matches, 0 gained, 1 lost
#   lost: Ferry terminal gets a new café
