"""Make profiles of the topics in a TREC topic file."""

from pathlib import Path
from tempfile import TemporaryDirectory

from filterd import api

TOPICS = """
<top>
<num> Number: 051
<title> Night trains
<desc> Description: Plans for a night train or a sleeper service.
</top>
"""

with TemporaryDirectory() as folder:
    path = Path(folder, "topics.txt")
    path.write_text(TOPICS)
    profiles = api.read_topics(path)

engine = api.Engine(api.train(profiles))
for candidate in engine.match(api.read_documents("examples/stream.jsonl")):
    for match in candidate.matches:
        print(match.profile, match.doc_id, match.title)

# Output:
# 51 story-10 Second night train planned
